"""The questions that a published run answers. None needs a cluster."""

from __future__ import annotations

import inspect
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

import numpy as np
import polars as pl

from dwpz.data.ids import text_array
from dwpz.data.queries.filters import Filters, Rules
from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.export import write_table
from dwpz.serving.explain import reasons_for
from dwpz.serving.lists import list_table
from dwpz.serving.memory import KeptRun
from dwpz.serving.pairs import pair_table
from dwpz.serving.people import Audience, find_item, find_user, refuse_forgotten
from dwpz.serving.reasons import Reasons
from dwpz.serving.similar import similar_table
from dwpz.serving.tables import with_titles
from dwpz.serving.weights import weight_table
from dwpz.store.runs import Run, from_published
from dwpz.store.store import Location, Store

if TYPE_CHECKING:
    from dwpz.data.queries.filters import ItemList
    from dwpz.data.queries.history import Scale
    from dwpz.io.formats.tables import Source

log = logging.getLogger(__name__)

Id = str | int
Output = str | os.PathLike[str] | None
Options = ParamSpec("Options")
Answer = TypeVar("Answer")


class Recommender:
    """Answers from one run. Its methods may be called from several threads."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __repr__(self) -> str:
        return f"<dwpz run {self.run} of {self._run.store.location}>"

    @property
    def run(self) -> str:
        """The run's id."""
        return self._run.plan.run

    def recommend(
        self,
        user: Id | Iterable[Id] | None = None,
        *,
        history: Source | None = None,
        scale: Scale | None = None,
        top: int = 10,
        allow: ItemList | None = None,
        deny: ItemList | None = None,
        exclude: Source | None = None,
        where: str | Sequence[str] = (),
        repeats: bool | None = None,
        titles: bool = False,
        output: Output = None,
    ) -> pl.DataFrame:
        """The best items for some users, for the owners of a `history`, or else for every user.

        `scale` is the lowest and highest rating of the history, if it is not on the store's scale. `allow` and `deny`
        list items, `exclude` lists pairs of user and item, and `where` holds conditions such as "genres=Comedy".
        `repeats` lets seen items be recommended again. Columns: user, rank, item, score, p_like, basis, run.
        """
        self._refuse_grouped("recommend")
        _check_top(top)
        rules = self._rules(Filters(allow, deny, exclude, where, repeats))
        audience = self._audience(user, history, scale)
        items = len(self._run.ids.items) if rules.allowed is None else int(rules.allowed.sum())
        remedy = "Lower --top, name the users, or have a job's workers write a partitioned export."
        limits.refuse_above(limits.ANSWER_ROWS, len(audience.ids) * min(top, items), "rows", "The answer", remedy)
        table = list_table(self._run, audience, top, rules)
        return self._deliver(table, "item" if titles else None, output)

    def predict(self, pairs: Source, *, titles: bool = False, output: Output = None) -> pl.DataFrame:
        """The chance of a like for each pair of user and item, in order; or a grouped table's class probabilities."""
        if self._run.plan.feedback == "classes":
            from dwpz.serving.grouped import predict_rows

            return self._deliver(predict_rows(self._run, pairs), None, output)
        from dwpz.data.queries.pairs import read_pairs

        return self._deliver(pair_table(self._run, read_pairs(pairs)), "item" if titles else None, output)

    def weights(
        self, user: Id | None = None, *, source: Id | None = None, top: int | None = None, output: Output = None
    ) -> pl.DataFrame:
        """Whose data helps `user`, whom `source` helps, or else every listed weight.

        Columns: user, source, weight, rest_weight (the user's weight for each source that is not listed), run.
        """
        _check_top(top)
        helped, helper = (None if name is None else find_user(self._run, str(name)) for name in (user, source))
        return self._deliver(weight_table(self._run, helped, helper, top), None, output)

    def explain(self, user: Id, item: Id, *, top: int = 5) -> Reasons | pl.DataFrame:
        """One prediction in parts, naming the `top` largest of each kind. A grouped table's comes as a table."""
        _check_top(top)
        if self._run.plan.feedback == "classes":
            from dwpz.serving.grouped import explain_row

            return explain_row(self._run, str(user), str(item), top)
        place = find_item(self._run, str(item))
        return reasons_for(self._run, self._named([user]), place, top)

    def similar(
        self,
        item: Id,
        *,
        top: int = 10,
        allow: ItemList | None = None,
        deny: ItemList | None = None,
        where: str | Sequence[str] = (),
        titles: bool = False,
        output: Output = None,
    ) -> pl.DataFrame:
        """The items nearest to this one under the model's kernel. Columns: item, rank, similar, similarity, run."""
        self._refuse_grouped("similar")
        _check_top(top)
        allowed = self._rules(Filters(allow, deny, where=where)).allowed
        table = similar_table(self._run, find_item(self._run, str(item)), top, allowed)
        return self._deliver(table, "similar" if titles else None, output)

    def _rules(self, filters: Filters) -> Rules:
        return filters.resolve(self._run.ids, self._run.snapshot.columns if filters.where else ())

    def _audience(self, user: Id | Iterable[Id] | None, history: Source | None, scale: Scale | None) -> Audience:
        if history is not None:
            if user is not None:
                raise InputError("Give a user or a history, not both.")
            from dwpz.data.queries.history import read_history

            given = read_history(history, self._run.snapshot, scale)
            return Audience.of_histories(self._run, given.users, given.ratings)
        if scale is not None:
            raise InputError("A scale describes a history. Give a history too, or leave the scale out.")
        if user is None:
            return Audience.of_users(self._run, np.arange(len(self._run.ids.users)))
        return self._named(user if isinstance(user, Iterable) and not isinstance(user, str) else [user])

    def _named(self, users: Iterable[Id]) -> Audience:
        ids = text_array(list(dict.fromkeys(map(str, users))))
        refuse_forgotten(self._run, ids)
        audience = Audience.of_ids(self._run, ids)
        if len(unknown := ids[audience.users < 0]):
            log.warning("Unknown users get the crowd's answer: %s.", ", ".join(map(repr, unknown[:5].tolist())))
        return audience

    def _deliver(self, table: pl.DataFrame, titled: str | None, output: Output) -> pl.DataFrame:
        if titled:
            table = with_titles(self._run, table, titled)
        if output is not None:
            write_table(table, output)
        return table

    def _refuse_grouped(self, command: str) -> None:
        if self._run.plan.feedback == "classes":
            raise InputError(
                f"`{command}` does not apply to {self._run.store.location}: it holds a grouped table, with no items to "
                "rank. Use `predict` for class probabilities, or `weights` to see which sets help each other."
            )


def _check_top(top: int | None) -> None:
    if top is not None and (not isinstance(top, int | np.integer) or top < 1):
        raise InputError(f"top is {top!r}. Give a whole number of at least 1.")


def load(store: Location) -> Recommender:
    """Keep the published run in memory. Load again to serve a newer one."""
    run = from_published(Store.open(store), KeptRun)
    if run.plan.feedback != "classes":
        run.warm_up()
    return Recommender(run)


def _on_a_store(
    method: Callable[Concatenate[Recommender, Options], Answer],
) -> Callable[Concatenate[Location, Options], Answer]:
    """The method as a function of a store, reading only what the one question needs."""

    @wraps(method)
    def function(store: Location, *args: Options.args, **kwargs: Options.kwargs) -> Answer:
        return from_published(Store.open(store), lambda run: method(Recommender(run), *args, **kwargs))

    signature = inspect.signature(method)
    first, *others = signature.parameters.values()
    function.__dict__["__signature__"] = signature.replace(parameters=[first.replace(name="store"), *others])
    function.__qualname__ = method.__name__
    return function


recommend = _on_a_store(Recommender.recommend)
predict = _on_a_store(Recommender.predict)
weights = _on_a_store(Recommender.weights)
explain = _on_a_store(Recommender.explain)
similar = _on_a_store(Recommender.similar)
