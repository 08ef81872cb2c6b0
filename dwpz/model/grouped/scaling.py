"""Puts features of any unit and skew on common scales. A gap becomes 0, the middle of each."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from dwpz.model.grouped.labelled import Labelled, chunks

_KNOTS = 64
_SAMPLE = 50_000
_WIDEST = 6.0  # standard deviations: a wild value counts as this far out


@dataclass(frozen=True)
class Scaling:
    knots: np.ndarray  # (features, _KNOTS) ascending quantiles
    ranks: np.ndarray  # (features, _KNOTS) the share of rows below each knot, counting ties as half
    centre: np.ndarray  # (features,)
    spread: np.ndarray  # (features,) infinite for a constant
    graded: np.ndarray  # (features,) bool: has more than two values
    gap_rate: np.ndarray  # (features,)

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Standard deviations from the mean."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = np.clip((values - self.centre) / self.spread, -_WIDEST, _WIDEST)
        return np.where(np.isnan(scores), 0, scores).astype(np.float32)

    def rank(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1."""
        ranks = np.empty(values.shape[::-1], np.float32)
        for feature, column in enumerate(values.T):
            ranks[feature] = np.interp(column, self.knots[feature], self.ranks[feature])
        return np.where(np.isnan(ranks), np.float32(0.5), ranks).T

    def normal(self, values: np.ndarray) -> np.ndarray:
        """Where each rank falls in a standard normal distribution. A two-valued feature keeps its standard score."""
        return np.where(self.graded, ndtri(self.rank(values)), self.standard(values))

    def normal_rows(self, data: Labelled) -> np.ndarray:
        return np.concatenate([self.normal(data.values(part)) for part in chunks(np.arange(len(data)))])


def _describe(column: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float, bool]:
    known = np.sort(column[~np.isnan(column)])
    if not len(known) or known[0] == known[-1]:
        return np.zeros(_KNOTS), np.full(_KNOTS, 0.5), 0.0, np.inf, False
    # Knots are closer together in the tails, where normal scores change fastest.
    shares = (1 - np.cos(np.linspace(0, np.pi, _KNOTS))) / 2
    knots = known[np.rint(shares * (len(known) - 1)).astype(np.int64)]
    ranks = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / (2 * len(known))
    graded = np.count_nonzero(np.diff(known)) > 1
    if not graded:  # by its range, or a rare category would look far from everything
        return knots, ranks, known.mean(), known[-1] / 2 - known[0] / 2, False
    low, high = (knots[3], knots[-4]) if knots[3] < knots[-4] else (known[0], known[-1])
    unit = max(abs(low), abs(high))  # keeps the squares of huge values finite
    tamed = np.clip(known, low, high) / unit
    return knots, ranks, tamed.mean() * unit, tamed.std() * unit, True


def learn_scaling(data: Labelled) -> Scaling:
    values = data.values(np.arange(0, len(data), -(-len(data) // _SAMPLE)))
    parts = zip(*map(_describe, values.T), strict=True)
    knots, ranks, centre, spread, graded = map(np.array, parts)
    return Scaling(knots, ranks, centre, spread, graded, np.isnan(values).mean(axis=0))
