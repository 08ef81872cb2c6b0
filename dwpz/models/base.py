"""What the batch job, fold-in and evaluation ask of every model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from dwpz.models.inputs import Content, Dataset, People, Settings
from dwpz.models.results import Explanation, Fits, Holdout, Lists
from dwpz.numerics.rows import Rows

# A finished step's result, by the step's name. Results load on first use.
Shared = Callable[[str], Any]


@dataclass(frozen=True)
class Parent:
    """The run that an incremental fit builds on."""

    shared: Shared
    users: np.ndarray  # (users,) int64: each of tonight's users' position in that run, or -1
    items: np.ndarray  # (items,) int64


@dataclass(frozen=True)
class Context:
    data: Dataset
    content: Content
    settings: Settings
    shared: Shared
    parent: Parent | None = None  # given to the steps of an incremental fit, never to a Model


@dataclass(frozen=True)
class Step:
    """One resumable task that prepares shared arrays."""

    name: str
    compute: Callable[[Context], Any]
    result: type  # a frozen dataclass of arrays, JSON values, and tuples or dataclasses of these
    needs: tuple[str, ...] = ()
    scratch: bool = False  # only other steps read it, so it is removed once they have finished


class Model(Protocol):
    """A person's results never depend on who else is in the call. Methods may run on several threads at once."""

    def __init__(self, context: Context) -> None: ...

    @staticmethod
    def steps(data: Dataset, settings: Settings, incremental: bool) -> Sequence[Step]:
        """The steps that must finish before the model is made, each after those that it needs."""

    @staticmethod
    def cost(ratings: np.ndarray) -> np.ndarray:
        """The relative time to fit and rank users with these numbers of ratings."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One for each bandwidth."""

    @property
    def holdout(self) -> Holdout | None: ...

    def fit(self, people: People) -> Fits: ...

    def fallback(self, people: People) -> Fits:
        """Fits that take no optimising, for those whose own failed."""

    def predict(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        """p_like for each entry of `asked` (people by items, in any order). An empty history gets the crowd's."""

    def rank(self, people: People, fits: Fits, top: int, allowed: np.ndarray | None, barred: Rows) -> Lists:
        """Each person's best items among `allowed` (a mask of items), leaving out their row of `barred`.

        The caller bars seen items. A list is short only when too few items qualify.
        """

    def explain(self, person: People, fits: Fits, item: int) -> Explanation: ...

    def similar(self, item: int) -> np.ndarray:
        """(items,) the shared kernel between this item and every item, from 0 to 1."""
