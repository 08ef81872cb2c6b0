"""Puts features of any unit and skew on common scales. A gap becomes 0, the middle of each."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from dwpz.models.multisite.labelled import Labelled
from dwpz.numerics.jit import kernel

_KNOTS = 64  # a power of two, for the search
_SAMPLE = 50_000
_WIDEST = 6.0  # standard deviations: a wild value counts as this far out


@dataclass(frozen=True)
class Scaled:
    """Each is (rows, features)."""

    standard: np.ndarray  # float32: standard deviations from the mean
    ranks: np.ndarray  # float32: from -1 to 1
    normal: np.ndarray  # float32: the rank's place in a normal distribution, or `standard` for a two-valued feature
    gaps: np.ndarray  # bool

    def take(self, rows: np.ndarray | slice) -> "Scaled":
        return Scaled(self.standard[rows], self.ranks[rows], self.normal[rows], self.gaps[rows])


@dataclass(frozen=True)
class Scaling:
    knots: np.ndarray  # (features, _KNOTS) ascending quantiles
    ranks: np.ndarray  # (features, _KNOTS) the share of rows below each knot, counting ties as half
    centre: np.ndarray  # (features,)
    spread: np.ndarray  # (features,) infinite for a constant
    graded: np.ndarray  # (features,) bool: has more than two values
    gap_rate: np.ndarray  # (features,)

    def apply(self, table: np.ndarray, rows: np.ndarray | None = None) -> Scaled:
        """Scale these rows of the table, or all of them."""
        rows = np.arange(len(table)) if rows is None else rows.astype(np.int64)
        shape = len(rows), len(self.knots)
        scores, gaps = np.zeros((3, *shape), np.float32), np.zeros(shape, bool)
        curves = np.stack([self.knots, 2 * self.ranks - 1, ndtri(self.ranks)], axis=1)
        lines = np.column_stack([self.centre, self.spread, self.graded])
        _scale(np.require(table, np.float64, ["C", "W"]), rows, curves, lines, scores, gaps)
        return Scaled(scores[0], scores[1], scores[2], gaps)


@kernel
def _scale(
    table: np.ndarray, rows: np.ndarray, curves: np.ndarray, lines: np.ndarray, scores: np.ndarray, gaps: np.ndarray
) -> None:
    for place in range(len(rows)):
        for f in range(table.shape[1]):
            value = table[rows[place], f]
            gaps[place, f] = math.isnan(value)
            if gaps[place, f] or lines[f, 1] == math.inf:
                continue
            low, step = 0, _KNOTS // 2
            while step:
                low += step * (curves[f, 0, low + step] <= value)
                step //= 2
            high = min(low + 1, _KNOTS - 1)
            width = curves[f, 0, high] - curves[f, 0, low]
            share = max((value - curves[f, 0, low]) / width, 0.0) if 0.0 < width < math.inf else 0.0
            rank = curves[f, 1, low] + share * (curves[f, 1, high] - curves[f, 1, low])
            normal = curves[f, 2, low] + share * (curves[f, 2, high] - curves[f, 2, low])
            standard = min(max((value - lines[f, 0]) / lines[f, 1], -_WIDEST), _WIDEST)
            scores[0, place, f], scores[1, place, f] = standard, rank
            scores[2, place, f] = normal if lines[f, 2] else standard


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
    values = data.table[data.positions[:: -(-len(data) // _SAMPLE)]]
    parts = zip(*map(_describe, values.T), strict=True)
    knots, ranks, centre, spread, graded = map(np.array, parts)
    return Scaling(knots, ranks, centre, spread, graded, np.isnan(values).mean(axis=0))
