"""What the batch job, serving and evaluation ask of every model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from dwpz.models.inputs import Content, LogSummary, People, Settings
from dwpz.models.results import Explanation, Fits, Holdout, Lists
from dwpz.numerics.rows import Rows

# A finished step's result, by the step's name. Results load on first use.
Shared = Callable[[str], Any]


@dataclass(frozen=True)
class Parent:
    """The run that an incremental fit builds on."""

    shared: Shared
    summary: LogSummary
    items: np.ndarray  # (items,) int64: each of tonight's items' position in that run, or -1
    panel_rows: np.ndarray  # (panel,) int64: each of tonight's panel users' row in that run's panel, or -1


@dataclass(frozen=True)
class Context:
    """What a recommender and its steps may read. Nothing in it grows with the number of users."""

    summary: LogSummary
    item_keys: np.ndarray  # (items,) uint64: a hash of the id, for seeded draws
    content: Content
    settings: Settings
    config: Any  # an instance of the model's Config
    shared: Shared
    load_panel: Callable[[], People]
    parent: Parent | None = None  # given to the steps of an incremental fit, never to a Recommender

    @cached_property
    def panel(self) -> People:
        """Every user of a log that has at most `config.panel_events` events, or else a random sample of that size.

        It holds the users with the lowest keys, in order of key, so its first rows are a random sample too.
        Shared parameters are learned on it, and other users' weights are weights of its members.
        """
        return self.load_panel()


@dataclass(frozen=True)
class Step:
    """One resumable task that prepares shared arrays from the panel, the items and earlier steps."""

    name: str
    compute: Callable[[Context], Any]
    result: type  # a frozen dataclass of declared arrays, JSON values, and tuples or dataclasses of these
    needs: tuple[str, ...] = ()
    scratch: bool = False  # only other steps read it, so it is removed once they have finished
    by_sharing: bool = False  # its result depends on settings.sharing, so an evaluation's ablations redo it


@dataclass(frozen=True)
class Reduction:
    """A step that reads every user: a task for each partition, then a tree that adds up what they return.

    The tree's shape depends on the data alone. What `map` and `combine` return must be bounded by the items.
    """

    name: str
    map: Callable[[Context, People], Any]
    combine: Callable[[Context, Sequence[Any]], Any]
    finish: Callable[[Context, Any], Any]  # from the combination of all to the result
    result: type
    needs: tuple[str, ...] = ()
    scratch: bool = False
    by_sharing: bool = False


class Recommender(Protocol):
    """A person's results never depend on who else is in the call. Methods may run on several threads at once."""

    # Checked when a run is loaded. Raise it whenever stored arrays change their names, shapes or meaning.
    version: ClassVar[int]
    # A frozen dataclass of JSON values and such dataclasses, all with defaults. One of them is `panel_events`.
    Config: ClassVar[type]

    def __init__(self, context: Context) -> None: ...

    @staticmethod
    def steps(summary: LogSummary, settings: Settings, config: Any, incremental: bool) -> Sequence[Step | Reduction]:
        """The steps that must finish before the model is made, each after those that it needs."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One for each bandwidth."""

    @property
    def holdout(self) -> Holdout:
        """Accuracy on the model's own validation split."""

    def fit(self, people: People) -> Fits: ...

    def fallback(self, people: People) -> Fits:
        """Fits that take no optimising, for those whose own failed."""

    def predict(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        """p_like for each entry of `asked` (people by items, in any order), or NaN where there are no ratings."""

    def score(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        """For each entry of `asked`, the score that the item has or would have in that person's list."""

    def rank(
        self, people: People, fits: Fits, top: int, allowed: np.ndarray | None, barred: Rows, among: Rows | None = None
    ) -> Lists:
        """Each person's best items among `allowed` (a mask of items), leaving out their row of `barred`.

        The caller bars what people have had. `among` gives each person's candidates, in place of the model's own
        search. A list is short only when too few items qualify.
        """

    def explain(self, person: People, fits: Fits, item: int) -> Explanation: ...

    def similar(self, items: np.ndarray, top: int, allowed: np.ndarray | None) -> Rows:
        """These items by the catalogue: each one's most similar others, best first, with a similarity up to 1."""
