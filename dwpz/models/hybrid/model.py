"""`hybrid`, as the batch job, serving and evaluation see it: a ranker for lists, and a rating model for p_like."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.ranking.candidates import best_entries, best_rows
from dwpz.models.hybrid.ranking.ranker import Ranker, Scored, batches
from dwpz.models.hybrid.ranking.reasons import list_reasons
from dwpz.models.hybrid.ranking.steps import list_steps
from dwpz.models.hybrid.retrieval.histories import Timeline
from dwpz.models.hybrid.retrieval.search import locate
from dwpz.models.hybrid.retrieval.similar import similarities
from dwpz.models.hybrid.retrieval.steps import FINAL
from dwpz.models.hybrid.retrieval.views import HistoryView
from dwpz.models.inputs import LogSummary, People, Settings
from dwpz.models.records import concatenate, take
from dwpz.models.results import Explanation, Fits, Flag, Holdout, Lists
from dwpz.numerics.rows import Rows

if TYPE_CHECKING:
    from dwpz.models.hybrid.rating.model import RatingModel


def _rating_model() -> "type[RatingModel]":
    from dwpz.models.hybrid.rating.model import RatingModel  # deferred: a log without ratings never needs it

    return RatingModel


def _distinct(asked: Rows) -> tuple[Rows, np.ndarray]:
    """The same rows without repeated items, and where each entry went."""
    pairs, places = np.unique(asked.pair_keys, return_inverse=True)
    owners, items = np.divmod(pairs, asked.width)
    return Rows.from_lengths(np.bincount(owners, minlength=len(asked)), items, 0 * items, asked.width), places


def _reading_cost(people: People) -> np.ndarray:
    """What reading each history takes, in candidates' worth."""
    return people.events.lengths // 2 + 16


class Hybrid:
    version = 2
    Config = HybridConfig

    def __init__(self, context: Context) -> None:
        self._context, self._rated = context, context.summary.feedback == "ratings"

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker.of(self._context, FINAL, Timeline.of(self._context))

    @cached_property
    def _rating(self) -> "RatingModel":
        return _rating_model()(self._context)

    @staticmethod
    def steps(
        summary: LogSummary, settings: Settings, config: HybridConfig, incremental: bool
    ) -> Sequence[Step | Reduction]:
        rating = _rating_model().steps(summary, settings, config, incremental) if summary.feedback == "ratings" else []
        return [*rating, *list_steps(summary, settings, config, incremental)]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._rating.feature_names if self._rated else ("time",)

    @property
    def holdout(self) -> Holdout:
        lists: Holdout = self._context.shared("lists-holdout")
        measured = {name: getattr(lists, name) for name in ("ndcg", "baseline_ndcg", "candidate_recall")}
        return replace(self._rating.holdout, **measured) if self._rated else lists

    def fit(self, people: People) -> Fits:
        fits = self._list_fits(people, optimise=True)
        return replace(self._rating.fit(people), list_weights=fits.weights) if self._rated else fits

    def fallback(self, people: People) -> Fits:
        fits = self._list_fits(people, optimise=False)
        return replace(self._rating.fallback(people), list_weights=fits.weights) if self._rated else fits

    def _list_fits(self, people: People, optimise: bool) -> Fits:
        fitted = [self._ranker.fit(people.take(rows), optimise) for rows in batches(_reading_cost(people))]
        sharing, few, nothing = (
            self._context.settings.sharing,
            people.events.lengths < 2,
            np.zeros(len(people), np.float32),
        )
        steps = self._context.config.retrieval.neighbour_steps * (optimise and sharing == "learned")
        return Fits(
            bandwidths=np.concatenate([one.bandwidths for one in fitted])[:, None],
            weights=Rows.stack([one.weights for one in fitted]),
            rest_weight=nothing + (sharing == "pooled"),
            flags=(few * Flag.FEW_RATINGS).astype(np.uint8),
            accuracy=nothing,
            gain=nothing,
            steps=(steps * ~few).astype(np.int32),
        )

    def _read(self, people: People, fits: Fits) -> HistoryView:
        if self._rated:  # the stored bandwidths are the rating model's, and this one is quick to fit again
            return self._ranker.read(people, fits.list_weights)
        return self._ranker.read(people, fits.weights, fits.bandwidths[:, 0])

    def _dislike_penalty(self, p_like: np.ndarray) -> np.ndarray:
        """Keeps an item that the user would probably dislike from leading a list, however likely they are to try it."""
        return np.minimum(p_like / np.float32(self._context.config.ranking.dislike_below), 1)

    def _liking(self, p_like: np.ndarray) -> np.ndarray:
        return np.nan_to_num(p_like * self._dislike_penalty(p_like), nan=1)

    def predict(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        if self._rated:
            return self._rating.predict(people, fits, asked)
        return np.full(len(asked.columns), np.nan, np.float32)

    def score(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        (distinct, places), chances = _distinct(asked), []
        for rows in batches(distinct.lengths + _reading_cost(people)):
            view = self._read(people.take(rows), take(fits, rows))
            chances.append(self._ranker.score(view, distinct.take(rows)).chances.values)
        return (np.concatenate(chances) * self._liking(self.predict(people, fits, distinct)))[places]

    def rank(
        self, people: People, fits: Fits, top: int, allowed: np.ndarray | None, barred: Rows, among: Rows | None = None
    ) -> Lists:
        ranker, parts = self._ranker, []
        if among is not None:
            among = _distinct(among)[0]
            among = among.keep((locate(barred, among) < 0) & (True if allowed is None else allowed[among.columns]))
        sizes = ranker.candidate_count(top, allowed) if among is None else among.lengths
        for rows in batches(sizes + _reading_cost(people)):
            some, fitted = people.take(rows), take(fits, rows)
            view = self._read(some, fitted)
            asked = ranker.candidates(view, top, allowed, barred.take(rows)) if among is None else among.take(rows)
            parts.append(self._best(some, fitted, ranker.score(view, asked), top))
        return concatenate(parts)

    def _best(self, people: People, fits: Fits, scored: Scored, top: int) -> Lists:
        """p_like can only lower a score, so it is not needed for a chance that is below the list's last score."""
        scored = scored.best(scored.chances.width if self._rated else top)
        chances, p_like = scored.chances, np.full(len(scored.because), np.nan, np.float32)
        if not self._rated:
            return Lists(chances, p_like, scored.because)
        first = np.arange(len(p_like)) - chances.starts[chances.owners] < top + top // 2
        p_like[first] = self.predict(people, fits, chances.keep(first))
        leaders = best_rows(chances.with_values(chances.values * self._liking(p_like)).keep(first), top)
        rivals = ~first & (chances.values >= np.append(leaders.values, 0)[leaders.starts[1:] - 1][chances.owners])
        p_like[rivals] = self.predict(people, fits, chances.keep(rivals))
        known = first | rivals
        scores = chances.with_values(chances.values * self._liking(p_like)).keep(known)
        best = best_entries(scores, top)
        return Lists(best_rows(scores, top), p_like[known][best], scored.because[known][best])

    def explain(self, person: People, fits: Fits, item: int) -> Explanation:
        asked = Rows.from_lengths(np.ones(1, np.int64), np.array([item]), np.zeros(1), person.events.width)
        view = self._read(person, fits)
        factors = {"chance of being next": float(self._ranker.score(view, asked).chances.values[0])}
        if self._rated:
            p_like = self.predict(person, fits, asked)
            factors["chance of liking"] = float(p_like[0])
            if (penalty := float(self._dislike_penalty(p_like)[0])) < 1:
                factors["penalty for a likely dislike"] = penalty
        like = self._rating.explain(person, fits, item) if self._rated else None
        return Explanation(like, factors, list_reasons(self._ranker, view, item))

    def similar(self, items: np.ndarray, top: int, allowed: np.ndarray | None) -> Rows:
        count, retriever = self._ranker.candidate_count(top, allowed), self._ranker.retriever
        parts = (
            similarities(retriever, items[rows], count, allowed) for rows in batches(np.full(len(items), count // 8))
        )
        return Rows.stack([best_rows(part, top) for part in parts])
