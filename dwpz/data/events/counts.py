"""Figures about events that add up over users and over days, so that an append recounts only what it touches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dwpz.data.events.rows import EventRows, hashed

DAY = 86_400.0


@dataclass(frozen=True)
class Counts:
    events: int = 0
    baskets: int = 0  # a session that runs past midnight counts on both days
    content: int = 0  # the sum of the events' fingerprints

    @staticmethod
    def of(rows: EventRows, fingerprints: np.ndarray) -> Counts:
        if rows.baskets.any():
            moments = np.where(rows.baskets == 0, rows.times, np.floor(rows.times / DAY))
            baskets = len(rows) - _repeated(hashed(rows.users, moments, rows.baskets))
        else:
            baskets = int(np.count_nonzero(~rows.repeats(["users", "times"])))
        return Counts(len(rows), baskets, int(fingerprints.sum()))

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.events + other.events, self.baskets + other.baskets, (self.content + other.content) % 2**64)

    def __sub__(self, other: Counts) -> Counts:
        return self + Counts(-other.events, -other.baskets, -other.content)


def shared(these: np.ndarray, those: np.ndarray) -> int:
    """How many hashes the two have in common, counting each as often as both have it."""
    (first, first_counts), (second, second_counts) = (np.unique(side, return_counts=True) for side in (these, those))
    _, here, there = np.intersect1d(first, second, assume_unique=True, return_indices=True)
    return int(np.minimum(first_counts[here], second_counts[there]).sum())


def _repeated(hashes: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))
