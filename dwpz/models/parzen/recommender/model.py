"""`paper` as the batch job, fold-in and evaluation see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwpz.errors import InputError
from dwpz.models.base import Context, Step
from dwpz.models.inputs import LogSummary, People, Settings
from dwpz.models.parzen.engine import Parzen
from dwpz.models.parzen.recommender.classes import LIKE
from dwpz.models.parzen.recommender.crowd import Classifiers, Crowd, gather_crowd
from dwpz.models.parzen.recommender.fitting import optimise, unfitted
from dwpz.models.parzen.recommender.reach import Audience, Reaches, count_audience
from dwpz.models.parzen.recommender.space import Space, locate_items
from dwpz.models.parzen.recommender.start import Start, learn_start, log_parameters
from dwpz.models.results import Explanation, Fits, Holdout, LikeParts, Lists
from dwpz.models.selection import best_of, most_similar
from dwpz.numerics.rows import Rows

CANDIDATES = 300  # beyond the length of the list


@dataclass(frozen=True)
class PaperConfig:
    panel_events: int = 2_500_000


class Paper:
    version = 1
    Config = PaperConfig

    def __init__(self, context: Context) -> None:
        self._context = context
        self._space: Space = context.shared("space")
        self._start: Start = context.shared("start")
        self._classifiers = Classifiers(context)

    @staticmethod
    def steps(summary: LogSummary, settings: Settings, config: PaperConfig, incremental: bool) -> Sequence[Step]:
        if summary.feedback != "ratings":
            raise InputError(
                "The paper model learns from each user's best and worst ratings, and this store holds no ratings. "
                "Use --model hybrid."
            )
        return (
            Step("space", locate_items, Space),
            Step("audience", count_audience, Audience),
            Step("crowd", gather_crowd, Crowd, needs=("space",)),
            Step("start", learn_start, Start, needs=("space", "crowd")),
        )

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._space.names

    @property
    def holdout(self) -> Holdout:
        return Holdout.empty()

    @cached_property
    def _reaches(self) -> Reaches:
        return Reaches(self._context)

    def fit(self, people: People) -> Fits:
        classified = self._classifiers.classified(people)
        fits = unfitted(people, classified.histories, self._start, len(self._context.panel.histories))
        weights = optimise(self._classifiers, classified, fits, self._start, self._context.settings.sharing)
        return replace(fits, weights=weights)

    def fallback(self, people: People) -> Fits:
        classes = self._classifiers.classified(people).histories
        return unfitted(people, classes, self._start, len(self._context.panel.histories))

    def _fitted(self, classified: People, fits: Fits, person: int) -> tuple[Parzen, np.ndarray]:
        span = fits.weights.span(person)
        engine = self._classifiers.parzen(self._classifiers.target(classified, person, fits.weights.columns[span]))
        return engine, log_parameters(fits.bandwidths[person], fits.weights.values[span], fits.rest_weight[person])

    def _p_like(self, engine: Parzen, parameters: np.ndarray, items: np.ndarray) -> np.ndarray:
        return engine.predict(parameters, self._space.features[items])[:, LIKE].astype(np.float32)

    def predict(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        classified, p_like = self._classifiers.classified(people), np.empty(len(asked.columns), np.float32)
        for person in np.flatnonzero(asked.lengths).tolist():
            span = asked.span(person)
            p_like[span] = self._p_like(*self._fitted(classified, fits, person), asked.columns[span])
        return p_like

    def score(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        reach = [reach.of(asked.columns[asked.span(person)]) for person, reach in enumerate(self._reaches.of(people))]
        return (self.predict(people, fits, asked) * np.concatenate([[], *reach])).astype(np.float32)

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
        classified, width = self._classifiers.classified(people), len(self._space.features)
        open_items = np.ones(width, bool) if allowed is None else allowed.copy()
        popular = self._reaches.audience.by_popularity
        popular, count = popular[open_items[popular]], top + CANDIDATES
        lists = [(np.zeros(0), np.zeros(0), np.zeros(0, np.float32))]
        for person, reach in enumerate(self._reaches.of(people)):
            closed = barred.columns[barred.span(person)]
            closed = closed[open_items[closed]]
            open_items[closed] = False
            candidates = reach.best(count, open_items, popular[: count + len(closed)])
            open_items[closed] = True
            lists.append(self._best(*self._fitted(classified, fits, person), candidates, reach.of(candidates), top))
        items, scores, p_like = map(np.concatenate, zip(*lists, strict=True))
        lengths = np.array([len(row[0]) for row in lists[1:]], np.int64)
        return Lists(Rows.from_lengths(lengths, items, scores, width), p_like, np.full(len(items), -1, np.int32))

    def _best(
        self, engine: Parzen, parameters: np.ndarray, candidates: np.ndarray, reach: np.ndarray, top: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Items, scores and p_like. No score exceeds its reach, so the first few candidates rule out most others."""
        p_like = self._p_like(engine, parameters, candidates[: 2 * top])
        if 0 < len(p_like) < len(candidates):
            to_beat = np.sort(p_like * reach[: len(p_like)])[-top]
            hopeful = candidates[len(p_like) : np.count_nonzero(reach > to_beat)]
            p_like = np.concatenate([p_like, self._p_like(engine, parameters, hopeful)])
        scores = p_like * reach[: len(p_like)]
        order = np.argsort(-scores, kind="stable")[:top]
        return candidates[order], scores[order], p_like[order]

    def explain(self, person: People, fits: Fits, item: int) -> Explanation:
        classified = self._classifiers.classified(person)
        engine, parameters = self._fitted(classified, fits, 0)
        shares = engine.shares(parameters, self._space.features[item])
        own = np.zeros(len(person.histories.columns))
        own[np.searchsorted(person.histories.columns, classified.histories.columns)] = shares.own[:, LIKE]
        asked = np.array([item])
        like = LikeParts(
            prior=float(shares.prior[LIKE]),
            own_items=person.histories.columns,
            own=own,
            sources=fits.weights.columns,
            others=shares.listed[:, LIKE],
            rest=float(shares.rest[LIKE]),
            own_evidence=shares.mass * float(shares.own.sum()),
            others_evidence=shares.mass * float(shares.listed.sum() + shares.rest.sum()),
        )
        factors = {
            "p_like": float(self._p_like(engine, parameters, asked)[0]),
            "reach": float(next(self._reaches.of(person)).of(asked)[0]),
        }
        return Explanation(like, factors, ())

    def similar(self, items: np.ndarray, top: int, allowed: np.ndarray | None) -> Rows:
        return most_similar(self._kernel, items, top, allowed, len(self._space.features))

    def _kernel(self, item: int) -> np.ndarray:
        offsets = (self._space.features - self._space.features[item]) / self._start.bandwidths
        return np.exp(-0.5 * (offsets**2).sum(axis=1))
