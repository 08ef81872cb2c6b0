"""Reads the model at each person's candidates, and keeps the best."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.blend import Reading, read
from dwpz.models.hybrid.candidates import AGAIN, Candidates, Proposer
from dwpz.models.hybrid.links import Links, strengths
from dwpz.models.hybrid.meeting import describe
from dwpz.models.hybrid.network import Network, log_logistic, logistic
from dwpz.models.hybrid.parzen import Parameters, Parzen, Shared
from dwpz.models.hybrid.profiles import Profiles
from dwpz.models.results import Lists
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class Judged:
    """Candidates, with all that their score is made from."""

    candidates: Candidates
    logits: np.ndarray  # (entries,) of a like
    described: tuple[np.ndarray, np.ndarray]  # for the meeting network

    def meeting(self, network: Network) -> np.ndarray:
        """An item that was met before counts once more for each time."""
        again = self.candidates.evidence[:, AGAIN]
        return np.exp(network(*self.described)) * np.where(again > 0, 1 + np.exp(2 * again - 1), np.float32(1))

    def best(self, network: Network, top: int) -> Lists:
        items, p_like = self.candidates.items, logistic(self.logits)
        scores = self.meeting(network) * np.exp(log_logistic(self.logits))
        owners = items.owners
        order = np.lexsort((-scores, owners))
        order = order[np.arange(len(order)) - items.starts[owners] < top]
        lengths = np.minimum(items.lengths, top)
        return Lists(
            Rows.from_lengths(lengths, items.columns[order], scores[order], items.width),
            p_like[order],
            np.full(len(order), -1, np.int32),
        )


class Ranker:
    def __init__(self, parzen: Parzen, links: Links, kin: Rows, like_at: float | None) -> None:
        self.parzen, self.like_at = parzen, like_at
        self.proposer = Proposer(parzen.profiler.start, links, kin)

    @property
    def threshold(self) -> float:
        """Every click is a like."""
        return -np.inf if self.like_at is None else self.like_at

    def read(self, profiles: Profiles, parameters: Parameters, shared: Shared, asked: Rows) -> Reading:
        sums = self.parzen.sums(profiles, parameters, shared, asked)
        return read(self.parzen, profiles, shared, asked, sums, self.threshold)

    def propose(self, profiles: Profiles, top: int, allowed: np.ndarray | None, barred: Rows) -> Candidates:
        return self.proposer.propose(profiles, strengths(profiles.people.histories, self.like_at), top, allowed, barred)

    def judge(
        self, profiles: Profiles, parameters: Parameters, shared: Shared, blend: Network, found: Candidates
    ) -> Judged:
        reading = self.read(profiles, parameters, shared, found.items)
        logits = blend(reading.context, reading.signals)
        return Judged(found, logits, describe(self.parzen.profiler.start, profiles, found, reading, logits))
