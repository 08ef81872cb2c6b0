"""`paper` as the batch job, fold-in and evaluation see it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dwpz.errors import InputError
from dwpz.models.base import Context, Reduction, Step
from dwpz.models.inputs import LogSummary, People, Settings
from dwpz.models.parzen.engine import Parzen
from dwpz.models.parzen.recommender.classes import LIKE
from dwpz.models.parzen.recommender.classifiers import PanelClasses, UserClasses, UserClassifiers, classify_panel
from dwpz.models.parzen.recommender.config import PaperConfig
from dwpz.models.parzen.recommender.fitting import optimise, unfitted
from dwpz.models.parzen.recommender.reach import REACH_STEPS, Reaches
from dwpz.models.parzen.recommender.shared import SharedParameters, learn_shared, log_parameters
from dwpz.models.parzen.recommender.space import ItemCoordinates, locate_items
from dwpz.models.results import Explanation, Fits, Holdout, LikeParts, ListReason, Lists
from dwpz.models.selection import best_of
from dwpz.numerics.rows import Rows


class Paper:
    version = 2
    Config = PaperConfig

    def __init__(self, context: Context) -> None:
        self._context = context
        self._space: ItemCoordinates = context.shared("space")
        self._shared: SharedParameters = context.shared("parameters")
        self._classifiers = UserClassifiers(context)

    @staticmethod
    def steps(
        summary: LogSummary, settings: Settings, config: PaperConfig, incremental: bool
    ) -> Sequence[Step | Reduction]:
        if summary.feedback != "ratings":
            raise InputError(
                "The paper model learns from each user's best and worst ratings, and this store holds no ratings. "
                "Use --model hybrid."
            )
        return (
            Step("space", locate_items, ItemCoordinates),
            Step("classes", classify_panel, PanelClasses, needs=("space",)),
            Step("parameters", learn_shared, SharedParameters, needs=("space", "classes"), by_sharing=True),
            *REACH_STEPS,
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
        fits = unfitted(people, classified, self._shared, self._classifiers.panel_users)
        weights = optimise(self._classifiers, classified, fits, self._shared, self._context.settings.sharing)
        return replace(fits, weights=weights)

    def fallback(self, people: People) -> Fits:
        return unfitted(people, self._classifiers.classified(people), self._shared, self._classifiers.panel_users)

    def _fitted(self, classified: UserClasses, fits: Fits, person: int) -> tuple[Parzen, np.ndarray]:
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
        popular = self._reaches.most_popular
        popular, count = popular[open_items[popular]], top + self._context.config.candidates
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
        own[np.searchsorted(person.histories.columns, classified.classes.columns)] = shares.own[:, LIKE]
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
        p_like, reach = float(self._p_like(engine, parameters, asked)[0]), next(self._reaches.of(person))
        chance = float(reach.of(asked)[0])
        popularity = reach.popularity[item]
        ratios = (
            (popularity / reach.popularity.mean(), "many people have rated it", "few people have rated it"),
            (
                chance / popularity,
                "people who rate the same items often rate it",
                "people who rate the same items rarely rate it",
            ),
            (2 * p_like, "the user would probably like it", "the user would probably dislike it"),
        )
        reasons = [
            ListReason(up if ratio > 1 else down, math.log(max(ratio, 1e-9)))
            for ratio, up, down in ratios
            if ratio != 1
        ]
        reasons.sort(key=lambda reason: -reason.effect)
        return Explanation(like, {"p_like": p_like, "reach": chance}, tuple(reasons))

    def similar(self, items: np.ndarray, top: int, allowed: np.ndarray | None) -> Rows:
        """By the shared kernel."""
        from scipy.spatial import KDTree  # deferred: nothing else needs it

        points = self._space.features / self._shared.bandwidths
        others = np.arange(len(points)) if allowed is None else np.flatnonzero(allowed)
        if not len(others) or not len(items):
            return Rows.empty(len(items), len(points))
        distances, found = KDTree(points[others]).query(points[items], range(1, min(top + 1, len(others)) + 1))
        kept = others[found] != items[:, None]
        kept &= np.cumsum(kept, axis=1) <= top
        return Rows.from_lengths(
            kept.sum(axis=1), others[found[kept]], np.exp(-0.5 * distances[kept] ** 2), len(points)
        )
