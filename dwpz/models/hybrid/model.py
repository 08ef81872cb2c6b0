"""`hybrid`, as the batch job, fold-in and evaluation see it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dwpz.models.base import Context, Step
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.fits import fit_people, parameters_of, unfitted
from dwpz.models.hybrid.lessons import Lessons
from dwpz.models.hybrid.network import logistic
from dwpz.models.hybrid.parzen import Parameters
from dwpz.models.hybrid.profiles import Profiles
from dwpz.models.hybrid.ranking import Ranker
from dwpz.models.hybrid.reasons import explain
from dwpz.models.hybrid.steps import assemble, plan_steps
from dwpz.models.inputs import LogSummary, People, Settings
from dwpz.models.records import concatenate, take
from dwpz.models.results import Explanation, Fits, Holdout, Lists
from dwpz.models.selection import best_of, most_similar
from dwpz.numerics.keys import find
from dwpz.numerics.rows import Rows

_PAIRS_AT_ONCE = 50_000  # bounds the memory that ranking takes


def _batches(count: int, size: int) -> Iterator[np.ndarray]:
    for first in range(0, max(count, 1), size):
        yield np.arange(first, min(first + size, count))


class Hybrid:
    version = 1
    Config = HybridConfig

    def __init__(self, context: Context) -> None:
        self._lessons: Lessons = context.shared("lessons")
        self._parzen = assemble(context, context.shared("start"), context.shared("crowd"))
        self._like_at = context.settings.like_at
        self._ranker = Ranker(self._parzen, context.shared("links"), context.shared("catalogue").kin, self._like_at)

    @staticmethod
    def steps(summary: LogSummary, settings: Settings, config: HybridConfig, incremental: bool) -> Sequence[Step]:
        return plan_steps(summary.events, incremental)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._parzen.space.names

    @property
    def holdout(self) -> Holdout:
        return self._lessons.holdout

    def _restored(self, people: People, fits: Fits) -> tuple[Profiles, Parameters]:
        return self._parzen.profiler.of(people), parameters_of(fits, self._lessons.shared)

    def fit(self, people: People) -> Fits:
        return fit_people(self._ranker, self._parzen.profiler.of(people), self._lessons.shared)

    def fallback(self, people: People) -> Fits:
        return unfitted(people.histories, self._parzen.profiler.start.users, self._lessons.shared, self._like_at)

    def predict(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        if self._like_at is None:
            return np.full(len(asked.columns), np.nan, np.float32)
        pairs, places = np.unique(asked.pair_keys, return_inverse=True)
        owners, items = np.divmod(pairs, asked.width)
        distinct = Rows.from_lengths(
            np.bincount(owners, minlength=len(asked)), items, np.zeros(len(items)), asked.width
        )
        reading = self._ranker.read(*self._restored(people, fits), self._lessons.shared, distinct)
        return logistic(self._lessons.blend(reading.context, reading.signals))[places]

    def score(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        scores = np.empty(len(asked.columns), np.float32)
        for person in np.flatnonzero(asked.lengths):
            row, items, allowed = np.array([person]), asked.columns[asked.span(person)], np.zeros(asked.width, bool)
            allowed[items] = True
            found = self.rank(people.take(row), take(fits, row), len(items), allowed, Rows.empty(1, asked.width)).scores
            scores[asked.span(person)] = found.values[find(found.columns, items)]
        return scores

    def rank(
        self, people: People, fits: Fits, top: int, allowed: np.ndarray | None, barred: Rows, among: Rows | None = None
    ) -> Lists:
        if among is not None:
            return best_of(
                among.with_values(self.score(people, fits, among)),
                self.predict(people, fits, among),
                top,
                allowed,
                barred,
            )
        lessons, parts = self._lessons, []
        for rows in _batches(len(people), max(1, _PAIRS_AT_ONCE // self._ranker.proposer.room(top, allowed))):
            profiles, parameters = self._restored(people.take(rows), take(fits, rows))
            found = self._ranker.propose(profiles, top, allowed, barred.take(rows))
            judged = self._ranker.judge(profiles, parameters, lessons.shared, lessons.blend, found)
            parts.append(judged.best(lessons.meeting, top))
        lists = concatenate(parts)
        return lists if self._like_at is not None else replace(lists, p_like=np.full_like(lists.p_like, np.nan))

    def explain(self, person: People, fits: Fits, item: int) -> Explanation:
        return explain(self._ranker, self._lessons, *self._restored(person, fits), item)

    def similar(self, items: np.ndarray, top: int, allowed: np.ndarray | None) -> Rows:
        return most_similar(self._kernel, items, top, allowed, len(self._parzen.space.coordinates))

    def _kernel(self, item: int) -> np.ndarray:
        shared = self._lessons.shared
        stretch = shared.cold_stretch if self._parzen.profiler.start.counts[item] == 0 else 1
        return self._parzen.space.kernel(item, np.exp(shared.log_sharpness) * stretch)
