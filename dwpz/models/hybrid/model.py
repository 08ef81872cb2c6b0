"""`hybrid`, as the batch job, fold-in and evaluation see it. Lists are by audience, times the chance of a like."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.rating.model import RatingModel
from dwpz.models.inputs import LogSummary, People, Settings
from dwpz.models.results import Explanation, Fits, Holdout, Lists
from dwpz.models.selection import best_of, most_similar
from dwpz.numerics.algebra import column_counts, times, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import lowest
from dwpz.numerics.subspace import leading_directions, random_directions


@dataclass(frozen=True)
class Audiences:
    counts: Annotated[np.ndarray, Array("items", "int64", "How many of the panel have had each item.")]
    vectors: Annotated[np.ndarray, Array("items, rank", "float32", "Who has had each item, as a unit vector.")]
    users: int


def _audiences(context: Context) -> Audiences:
    had = context.panel.histories
    had, guess = had.with_values(np.ones(len(had.values))), random_directions(context.item_keys, 8, 0)
    return Audiences(column_counts(had), unit(leading_directions(had, guess, 3)), len(had))


class Hybrid:
    version = 2
    Config = HybridConfig

    def __init__(self, context: Context) -> None:
        self._audiences: Audiences = context.shared("audiences")
        self._rating = RatingModel(context) if context.summary.feedback == "ratings" else None

    @staticmethod
    def steps(
        summary: LogSummary, settings: Settings, config: HybridConfig, incremental: bool
    ) -> Sequence[Step | Reduction]:
        rating = RatingModel.steps(summary, settings, config, incremental) if summary.feedback == "ratings" else []
        return [*rating, Step("audiences", _audiences, Audiences)]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._rating.feature_names if self._rating else ()

    @property
    def holdout(self) -> Holdout:
        return self._rating.holdout if self._rating else Holdout.empty()

    def fit(self, people: People) -> Fits:
        return self._rating.fit(people) if self._rating else self.fallback(people)

    def fallback(self, people: People) -> Fits:
        if self._rating:
            return self._rating.fallback(people)
        zeros, weights = np.zeros(len(people), np.float32), Rows.empty(len(people), self._audiences.users)
        flags = (people.events.lengths < 2).astype(np.uint8)
        return Fits(zeros[:, None][:, :0], weights, zeros, flags, zeros, zeros, zeros.astype(np.int32))

    def predict(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        return self._rating.predict(people, fits, asked) if self._rating else np.full_like(asked.values, np.nan)

    def _reach(self, people: People) -> np.ndarray:
        had, (counts, vectors) = people.histories, (self._audiences.counts, self._audiences.vectors)
        near = unit(times(had.with_values(np.ones(len(had.values))), vectors)).astype(float) @ vectors.T
        return (np.exp(3 * near - 3) * (counts + 1) / (self._audiences.users + 2)).astype(np.float32)

    def score(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        return self._reach(people)[asked.owners, asked.columns] * np.nan_to_num(
            self.predict(people, fits, asked), nan=1
        )

    def rank(
        self, people: People, fits: Fits, top: int, allowed: np.ndarray | None, barred: Rows, among: Rows | None = None
    ) -> Lists:
        if among is None:
            reach = self._reach(people) * (1 if allowed is None else allowed)
            reach[barred.owners, barred.columns] = 0
            among = Rows.from_entries(*np.nonzero(reach), -reach[reach > 0], reach.shape)
            among = among.keep(lowest(among, top + 60))
        scores = among.with_values(self.score(people, fits, among))
        return best_of(scores, self.predict(people, fits, among), top, allowed, barred)

    def explain(self, person: People, fits: Fits, item: int) -> Explanation:
        asked = Rows.from_lengths(np.ones(1, np.int64), np.array([item]), np.zeros(1), person.events.width)
        factors = {"reach": float(self._reach(person)[0, item])}
        if not self._rating:
            return Explanation(None, factors, ())
        factors["chance of liking"] = float(self.predict(person, fits, asked)[0])
        return Explanation(self._rating.explain(person, fits, item), factors, ())

    def similar(self, items: np.ndarray, top: int, allowed: np.ndarray | None) -> Rows:
        vectors = self._audiences.vectors
        return most_similar(
            lambda item: (vectors @ vectors[item]).clip(-1, 1) / 2 + 0.5, items, top, allowed, len(vectors)
        )
