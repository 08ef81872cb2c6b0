"""Scores people's candidates with the trained networks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.ranking.candidates import CandidateGenerator, best_entries, join_rows
from dwpz.models.hybrid.ranking.features.pairs import Describer, Description
from dwpz.models.hybrid.ranking.network import Network
from dwpz.models.hybrid.ranking.training import linear_network
from dwpz.models.hybrid.retrieval.histories import Timeline
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.retriever import Preferences, Retriever
from dwpz.models.hybrid.retrieval.views import HistoryView, view_of
from dwpz.models.inputs import People
from dwpz.numerics.rows import Rows, starts_of

_ENTRIES_AT_ONCE = 40_000  # candidates and events: few enough for their features to stay in the processor's cache
_CONTENT_ALONE = Mixture(np.full((2, 2), 0.02, np.float32), ("content, all", "content, latest"))


def batches(costs: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of people, of which there is at least one."""
    yield from np.split(np.arange(len(costs)), np.flatnonzero(np.diff(starts_of(costs)[:-1] // _ENTRIES_AT_ONCE)) + 1)


@dataclass(frozen=True)
class Scored:
    chances: Rows  # people by items: the chance that the item is their next
    because: np.ndarray  # (entries,) int32: the own item that did most for each, or -1

    def best(self, count: int) -> "Scored":
        chances, best = self.chances, best_entries(self.chances, count)
        lengths = np.minimum(chances.lengths, count)
        return Scored(
            Rows.from_lengths(lengths, chances.columns[best], chances.values[best], chances.width), self.because[best]
        )


class Ranker:
    def __init__(self, retriever: Retriever, mixture: Mixture, discovery: Network, repeats: Network) -> None:
        self.retriever, self.mixture, self.discovery, self.repeats = retriever, mixture, discovery, repeats
        self._generator, self.describe = CandidateGenerator(retriever, mixture), Describer(retriever, mixture)
        # A catalogue full of items that nobody has had does not have that many more new releases.
        scarcity = (mixture.new_items + 1) / (retriever.cold.sum() + 1)
        self._new_item_offset = np.float32(np.log(min(scarcity, max(scarcity / 4, 1), mixture.new_item_boost)))

    @staticmethod
    def of(context: Context, prefix: str, timeline: Timeline) -> "Ranker":
        """On the tables of the steps whose names begin with `prefix`."""
        retriever = Retriever(context, prefix, timeline)
        if context.settings.sharing == "own":  # nothing that was learned from other users
            discovery = linear_network({"mixture, chance": 1, "content, overlap all": 4})
            return Ranker(retriever, _CONTENT_ALONE, discovery, linear_network({"habit, share": 1}))
        return Ranker(retriever, *(context.shared(f"lists-{name}") for name in ("mixture", "discovery", "repeats")))

    def fit(self, people: People, optimise: bool = True) -> Preferences:
        return self.retriever.fit(people, self.retriever.reader(people.events), optimise)

    def read(self, people: People, neighbours: Rows | None = None, bandwidths: np.ndarray | None = None) -> HistoryView:
        """What is not given is fitted."""
        retriever, histories = self.retriever, self.retriever.reader(people.events)
        if neighbours is None:
            return view_of(retriever, people, histories, retriever.fit(people, histories), self.mixture)
        bandwidths = retriever.bandwidths(histories) if bandwidths is None else bandwidths
        return view_of(retriever, people, histories, Preferences(neighbours, bandwidths), self.mixture)

    def candidate_count(self, top: int, allowed: np.ndarray | None) -> int:
        """The same for any list of up to a hundred items, so that a shorter list is the head of a longer one."""
        config = self.retriever.config
        return max(config.candidates if allowed is None else config.filtered_candidates, top + top // 4)

    def candidates(self, view: HistoryView, top: int, allowed: np.ndarray | None, barred: Rows) -> Rows:
        unseen = self._generator.unseen(view, allowed, barred, self.candidate_count(top, allowed))
        had = self._generator.own(view, allowed, barred, max(self.retriever.config.own_candidates, top))
        return join_rows(unseen, had) if len(had.columns) else unseen

    def logits(self, described: Description) -> np.ndarray:
        logits = self.discovery(described.features, len(described.started))
        logits += self._new_item_offset * described.features.get("popularity, new", 0)
        logits = np.where(described.started, logits, described.features["mixture, chance"])
        logits[described.own] = self.repeats(described.repeats, len(described.own))
        return logits

    def score(self, view: HistoryView, asked: Rows) -> Scored:
        described = self.describe(view, asked)
        best, because = np.zeros(len(asked.columns), np.float32), np.full(len(asked.columns), -1, np.int32)
        for terms, items in described.sums.strongest.values():
            because, best = np.where(terms > best, items, because), np.maximum(terms, best)
        because[described.own] = np.where(described.repeats["habit, taste"] < 0, -1, asked.columns[described.own])
        odds = np.exp(np.clip(self.logits(described), -60, 10))
        return Scored(asked.with_values(odds / (1 + odds)), because)
