"""The batch job in memory, for a notebook."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from dwpz.errors import InputError
from dwpz.estimators.id_types import IdType, as_given, is_pandas
from dwpz.io.locations import Location
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.pipeline.fit.api import fit
from dwpz.pipeline.ingest.api import ingest
from dwpz.serving.api import Answers, load
from dwpz.serving.explanations.reasons import Reasons
from dwpz.store.backends.files import LOCK, Files
from dwpz.store.backends.memory import Memory
from dwpz.store.lock import writing
from dwpz.store.log import EventLog
from dwpz.store.records.zarr_files import METADATA
from dwpz.store.store import POINTER, Store

logger = logging.getLogger(__name__)

_ID_COLUMNS = {"user": ("user", "source"), "item": ("item", "similar", "because")}


@dataclass(eq=False)
class Recommender:
    """Fits and answers in memory, with the same code and results as `dwpz.ingest` and `dwpz.fit` on a store.

    Answers are pandas frames if the events were one, and polars frames otherwise. Their ids have the types that the
    events' ids had.

    Parameters
    ----------
    model, like_at, extremes, sharing, top, repeats, seed, config
        As for `dwpz.fit`.

    Examples
    --------
    >>> import polars as pl
    >>> events, items = pl.read_csv("shop/events.csv"), pl.read_csv("shop/items.csv")
    >>> lists = dwpz.Recommender().fit(events, items).recommend([1, 2], top=5)
    >>> lists.join(items, on="item").height
    10
    """

    model: ModelName = Settings.model
    like_at: float | None = None
    extremes: float = Settings.extremes
    sharing: Sharing = Settings.sharing
    top: int = Settings.top
    repeats: bool = Settings.repeats
    seed: int = Settings.seed
    config: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or self.model not in ("hybrid", "paper"):
            raise InputError(
                "A Recommender's model is 'hybrid' or 'paper'. Give data to dwpz.Recommender().fit(events, items), "
                "or open a store with dwpz.load(store)."
            )
        self._memory: Memory | None = None

    def fit(self, events: Any, items: Any = None, users: Any = None, **options: Any) -> Self:
        """Learn from a log, in place of whatever was learned before.

        Parameters
        ----------
        events : pandas or polars frame, SciPy sparse matrix, or path
            A row for each event, with columns as in a file. A matrix is users by items, and its ids are positions.
        items, users : frame or path, optional
            Tables that describe the items, and the users.
        **options
            How to read the tables, as for `dwpz.ingest`, such as `user_column` or `events={"view": 0.1}`.
            A matrix's entries are the column "value": give it as `rating_column` or as `count_column`.

        Returns
        -------
        Recommender
            Itself.
        """
        if hasattr(events, "tocsr"):
            events = _entries(events)
            options = (
                options if options.keys() & {"rating_column", "count_column"} else options | _role(events["value"])
            )
        events, memory = events.collect() if isinstance(events, pl.LazyFrame) else events, Memory()
        ingested = ingest(events, items, users=users, store=memory.location, **options)
        settings = {name: getattr(self, name) for name in self.__dataclass_fields__}
        fit(memory.location, **settings, force=True)
        roles = EventLog(Store(memory.location), ingested.snapshot).schema.roles
        given = {role: _column(events, roles[role]) for role in _ID_COLUMNS}
        self._types = {role: IdType.of(column) for role, column in given.items() if column is not None}
        self._is_pandas = is_pandas(events)
        self._open(memory)
        return self

    def recommend(self, users: Any = None, top: int = 10, **options: Any) -> Any:
        """Lists for one user, several, the owners of a `history`, or everyone. Options are `dwpz.recommend`'s."""
        return self._ask("recommend", options.pop("user", users), top=top, **options)

    def predict(self, pairs: Any, **options: Any) -> Any:
        """The chance of a like, or the score, for each row of a frame of users and items. See `dwpz.predict`."""
        return self._ask("predict", pairs, **options)

    def similar(self, item: Any = None, **options: Any) -> Any:
        """The items most like one or several or, with `together=True`, bought with them. See `dwpz.similar`."""
        return self._ask("similar", item, **options)

    def audience(self, item: Any = None, **options: Any) -> Any:
        """The users who are likeliest to take up one item or several. See `dwpz.audience`."""
        return self._ask("audience", item, **options)

    def weights(self, user: Any = None, **options: Any) -> Any:
        """Whose data helps whom. See `dwpz.weights`."""
        return self._ask("weights", user, **options)

    def explain(self, user: Any = None, item: Any = None, **options: Any) -> Reasons:
        """What counts for one item in one person's list. See `dwpz.explain`."""
        return self._ask("explain", user, item, **options)

    def evaluate(self, protocol: Any = None, **options: Any) -> dict[str, Any]:
        """Hide some of the events, refit on the rest, and score that beside baselines. See `dwpz.evaluate`."""
        from dwpz.pipeline.evaluate.api import evaluate

        return evaluate(self._fitted().location, protocol, **options)

    def save(self, store: Location) -> None:
        """Write the data and the fitted run as a new store, which every command can use and append to.

        Parameters
        ----------
        store : path or URL
            A new or empty folder.
        """
        files, saved = _contents(self._fitted()), Store.create(store)
        pointer = {name: files.pop(name) for name in [f"{POINTER}/{METADATA}"]}
        with writing(saved):
            if saved.has(POINTER):
                raise InputError(f"{saved.location} already holds data, which saving would replace. Give a new folder.")
            saved.files.put(files)
            saved.files.flush("")
            saved.files.put(pointer, durable=True)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_memory": self._memory and _contents(self._memory), "_answers": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_memory"]:
            (memory := Memory()).put(state["_memory"])
            self._open(memory)

    def _open(self, memory: Memory) -> None:
        self._answers: Answers = load(memory.location)
        self._memory = memory

    def _fitted(self) -> Memory:
        if self._memory is None:
            raise InputError("This Recommender has not been fitted. Call its fit(events) first.")
        return self._memory

    def _ask(self, question: str, *arguments: Any, **options: Any) -> Any:
        self._fitted()
        answer = getattr(self._answers, question)(*arguments, **options)
        if not isinstance(answer, pl.DataFrame):
            return answer
        types = {name: kind for role, kind in self._types.items() for name in _ID_COLUMNS[role]}
        return as_given(answer, types, self._is_pandas)


def _entries(matrix: Any) -> pl.DataFrame:
    matrix = matrix.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    users, items = (places.astype(np.int64) for places in (matrix.tocoo().row, matrix.indices))
    return pl.DataFrame({"user": users, "item": items, "value": matrix.data.astype(np.float64)})


def _role(values: pl.Series) -> dict[str, str]:
    """Ratings are on a short scale or go below 0. Among counts, the lowest is the commonest."""
    levels, counts = np.unique(values.to_numpy(), return_counts=True)
    if len(levels) < 2:
        return {"count_column": "value"}
    are_ratings = levels[0] < 0 or (levels[-1] <= 10 and len(levels) <= 20 and counts.argmax() > 0)
    taken, other = ("rating", "count") if are_ratings else ("count", "rating")
    logger.warning("Taking the matrix's entries as %ss. If they are %ss, add %s_column='value'.", taken, other, other)
    return {f"{taken}_column": "value"}


def _column(events: Any, name: str) -> Any:
    """The frame's column, or its level of the index, that ingest knew by this name."""
    if is_pandas(events):
        events = events.reset_index() if name in events.index.names and name not in events.columns else events
    elif not isinstance(events, pl.DataFrame):
        return None
    return next((events[column] for column in events.columns if str(column).strip() == name), None)


def _contents(files: Files) -> dict[str, Any]:
    paths = [path for path in files.sizes("") if path != LOCK]
    return dict(zip(paths, files.get(paths), strict=True))
