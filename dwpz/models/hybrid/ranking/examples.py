"""Turns validation queries into the examples that the networks are trained on."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.ranking.candidates import CandidateGenerator, join_rows
from dwpz.models.hybrid.ranking.config import RankingConfig
from dwpz.models.hybrid.ranking.features.pairs import Describer
from dwpz.models.hybrid.ranking.features.scales import Features
from dwpz.models.hybrid.ranking.queries import ListQueries
from dwpz.models.hybrid.ranking.training import CandidateGroups
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.models.hybrid.retrieval.search import locate
from dwpz.models.hybrid.retrieval.views import view_of
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

_EMPTY_KEPT = 0.2  # of the groups that hold no answer, which teach only the level of the scores
_OUTSIDE_DRAWS, _OUTSIDE_ANSWERS = 16, 6


@dataclass(frozen=True)
class TrainingSet:
    discovery: CandidateGroups  # items that are new to their user
    repeats: CandidateGroups  # their own items


@dataclass(frozen=True)
class _Groups:
    """One group for each query, which may be empty."""

    items: Rows  # the values are offsets
    weights: np.ndarray


class ExampleMaker:
    def __init__(
        self, retriever: Retriever, mixture: Mixture, asked: np.ndarray, config: RankingConfig, seed: tuple[int, ...]
    ) -> None:
        self._retriever, self._mixture, self._config = retriever, mixture, config
        self._asked = asked
        self._generator, self._describer = CandidateGenerator(retriever, mixture), Describer(retriever, mixture)
        self._random, shares = np.random.default_rng(seed), retriever.shares(mixture)[1].astype(np.float64) ** 0.6
        self._proposal = 0.8 * shares / shares.sum() + 0.2 * (retriever.cold + 1e-3) / (retriever.cold + 1e-3).sum()
        self._proposal = self._proposal * (asked + 1e-9) / (self._proposal @ (asked + 1e-9))

    def _sampled(self, found: Rows, answers: Rows) -> _Groups:
        """Every answer, and the other candidates by their first-stage score."""
        hit, scores = locate(answers, found) >= 0, np.maximum(found.values, 1e-12)
        chances = (self._config.negatives * scores / row_sums(found, scores)[found.owners]).clip(0.1, 1)
        answered = row_sums(found, hit) > 0
        weights = np.where(answered, 1, (self._random.random(len(found)) < _EMPTY_KEPT) / _EMPTY_KEPT)
        chances = np.where(hit, 1, chances * np.where(answered, 1, 0.5)[found.owners])
        kept = (self._random.random(len(hit)) < chances) & (weights > 0)[found.owners]
        return _Groups(found.with_values(-np.log(chances)).keep(kept), weights)

    def _outside(self, taken: Rows, answers: Rows) -> _Groups:
        """Missed answers and random items, so that scores hold for what a filter or a caller may ask about."""
        count, width, config = len(taken), taken.width, self._config
        chosen = self._random.random(count) < config.outside_share
        missed = answers.keep(locate(taken, answers) < 0)
        drawn = self._random.choice(width, chosen.sum() * _OUTSIDE_DRAWS, p=self._proposal)
        pairs = np.unique(np.repeat(np.flatnonzero(chosen), _OUTSIDE_DRAWS) * width + drawn)
        offsets = -np.log(-np.expm1(-_OUTSIDE_DRAWS * self._proposal[pairs % width]))
        others = Rows.from_lengths(np.bincount(pairs // width, minlength=count), pairs % width, offsets, width)
        others = others.keep((locate(taken, others) < 0) & (locate(missed, others) < 0))
        missed = missed.with_values(0 * missed.values).keep(chosen[missed.owners])
        return _Groups(join_rows(missed, others), chosen * config.outside_weight)

    def __call__(self, queries: ListQueries) -> TrainingSet:
        retriever, people, answers, sizes = self._retriever, queries.people, queries.answers, self._retriever.config
        histories = retriever.reader(people.events)
        view = view_of(retriever, people, histories, retriever.fit(people, histories), self._mixture)
        unseen = self._generator.unseen(view, self._asked, queries.barred, sizes.candidates)
        had = self._generator.own(view, None, people.barred(repeats=True), sizes.own_candidates)
        had = (
            had
            if retriever.popularity["repeats"].any() or people.events.consumed.min(initial=1) == 0
            else had.keep(had.values < 0)
        )
        taken = join_rows(join_rows(unseen, histories.items), queries.barred)
        groups = self._sampled(unseen, answers), self._outside(taken, answers), self._sampled(had, answers)
        asked = join_rows(join_rows(groups[0].items, groups[1].items), groups[2].items)
        described, totals = self._describer(view, asked), row_sums(answers, answers.values)
        labels = np.append(answers.values / totals[answers.owners], np.float32(0))[locate(answers, asked)]
        # NDCG counts a user with many answers for more than one with a single answer, but not in proportion.
        lengths, weights = (
            np.array([one.items.lengths for one in groups]).T,
            np.array([one.weights for one in groups]).T,
        )
        weights = (weights * np.sqrt(totals)[:, None]).astype(np.float32)

        def examples(features: Features, rows: np.ndarray, of: np.ndarray, kinds: slice) -> CandidateGroups:
            table, filled = np.array(list(features.values()), np.float32), lengths[:, kinds] > 0
            parts = labels[of], asked.values[of], lengths[:, kinds][filled], weights[:, kinds][filled]
            return CandidateGroups(tuple(features), table.T[rows].astype(np.float16), *parts)

        new = np.delete(np.arange(len(labels)), described.own)
        return TrainingSet(
            examples(described.features, new, new, slice(2)),
            examples(described.repeats, np.arange(len(described.own)), described.own, slice(2, 3)),
        )
