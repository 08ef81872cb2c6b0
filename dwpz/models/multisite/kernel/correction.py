"""The Parzen sums that correct the base model.

    p(c | x)  ~  base(c | x) ** trust  *  ((observed(c, x) + mass) / (expected(c, x) + mass)) ** gain

`observed` is the paper's weighted kernel sum over the rows of class c. `expected` is the same sum over all rows, each
counting the probability that its own set's base model gave to c, so a source's class rates cancel. To the engine these
are twice as many classes, and a source's weight is a barrier: a distance added to each of its points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import softmax

from dwpz.models.labelled.rows import LabelledRows, firsts_of
from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.models.multisite.kernel.sweep import LeftOutRows, LossGradients, sweep
from dwpz.models.parzen.density import Field, classify_all
from dwpz.numerics.declarations import Array
from dwpz.numerics.optimize import minimize
from dwpz.numerics.tiles import blank, fill, tile_count

_TOLERANCE = 3e-4  # the share of the loss that a step must gain
_FURTHEST = 6.0  # prior standard deviations: keeps every sum within float32


@dataclass(frozen=True)
class KernelParameters:
    log_bandwidths: np.ndarray  # (inputs,)
    log_weights: np.ndarray  # (targets, sources)
    log_blend: np.ndarray  # (3,) mass, gain and trust


@dataclass(frozen=True)
class KernelRows:
    """What the kernel sums over. Each set's rows lie together."""

    points: Annotated[np.ndarray, Array("rows, inputs", "float32", "A sample of the rows, as normal scores.")]
    masses: Annotated[np.ndarray, Array("rows, 2 x classes", "float32", "What was observed, then what was expected.")]
    sets: Annotated[np.ndarray, Array("rows", "int64", "Each row's set.")]

    def with_own(self, target: int, points: np.ndarray, masses: np.ndarray) -> "KernelRows":
        """These rows come first, in place of those that the target has here."""
        others = self.sets != target
        sets = np.r_[np.full(len(points), target), self.sets[others]]
        return KernelRows(np.vstack([points, self.points[others]]), np.vstack([masses, self.masses[others]]), sets)


@dataclass(frozen=True)
class ScoredRows:
    """Labelled rows, with what the base model says of each when its unit is left out."""

    data: LabelledRows
    scaled: ScaledInputs
    base: np.ndarray  # (rows, classes) log probabilities

    def kernel_rows(self, rows: np.ndarray, stands_for: np.ndarray) -> KernelRows:
        expected = np.exp(np.maximum(self.base[rows], -20))  # clear of subnormal numbers
        masses = np.hstack([self.data.one_hot(rows), expected]) * (stands_for * self.data.weights[rows])[:, None]
        return KernelRows(self.scaled.take(rows).normal(), masses.astype(np.float32), self.data.sets[rows])

    def queries(self, rows: np.ndarray, most: int, summed: np.ndarray) -> LeftOutRows:
        """A sample of `rows`, each to be predicted without its unit, by sums that begin with the rows `summed`."""
        data = self.data
        rows, weights = data.evidence_sample(most, "queries", rows)
        hidden = [np.searchsorted(data.units[summed], data.units[rows], side) for side in ("left", "right")]
        sets, targets = np.unique(data.sets[rows], return_inverse=True)
        points = self.scaled.take(rows).normal()
        return LeftOutRows(points, sets, targets, np.column_stack(hidden), data.labels[rows], self.base[rows], weights)


class Correction:
    """Kernel rows, laid out for the engine. It is never written to, so threads may share it."""

    def __init__(self, rows: KernelRows) -> None:
        self._firsts, tiles = firsts_of(rows.sets), tile_count(len(rows.sets))
        self.sets = rows.sets[self._firsts]  # one for each column of the log weights
        self._sources = np.repeat(np.arange(len(self.sets)), np.diff(self._firsts, append=len(rows.sets)))
        self._points, self._mass = blank(tiles, rows.points.shape[1]), blank(tiles, rows.masses.shape[1])
        fill(self._points, rows.points)
        fill(self._mass, rows.masses)

    def _field(self, kernel: KernelParameters) -> Field:
        barrier, tiles = blank(len(self._points), 1), len(self._points)
        barrier[:] = np.inf
        barrier.reshape(-1)[: len(self._sources)] = -kernel.log_weights[0, self._sources]
        sharpness = (0.5 * np.exp(-2 * kernel.log_bandwidths)).astype(np.float32)
        return Field(self._points, self._mass, barrier, sharpness, blank(tiles, 1))

    def loss(self, kernel: KernelParameters, queries: LeftOutRows) -> tuple[np.ndarray, KernelParameters]:
        """Each query's leave-one-out log loss, and the derivative of their weighted sum by each part of the kernel."""
        field, blend, (tiles, height, _) = self._field(kernel), np.exp(kernel.log_blend), self._mass.shape
        room = blank(1, len(field.sharpness)), blank(tiles, height), np.full(height, blend[0], np.float32)
        results = np.zeros(3), np.zeros(kernel.log_weights.shape), np.zeros(len(queries.labels))
        slopes = LossGradients(*results, *room, np.empty((3, height)))
        sweep(field, self._sources, np.ascontiguousarray(kernel.log_weights), queries, blend, slopes)
        by_bandwidth = 2.0 * field.sharpness * slopes.moments[0].sum(axis=1, dtype=np.float64)
        return slopes.losses, KernelParameters(by_bandwidth, slopes.by_weight, slopes.by_blend)

    def _sums(self, field: Field, mass: float, points: np.ndarray) -> np.ndarray:
        """(points, 2 classes) observed, then expected, each with the prior mass."""
        height = self._mass.shape[1]
        out, priors = np.empty((len(points), height + 1)), np.full((len(points), height), mass, np.float32)
        classify_all(field, 0, np.array(points, np.float32, order="C"), priors, out)
        return out[:, :-1] * np.exp(out[:, -1:])

    def predict(self, kernel: KernelParameters, points: np.ndarray, base: np.ndarray) -> np.ndarray:
        mass, gain, trust = np.exp(kernel.log_blend)
        observed, expected = np.hsplit(self._sums(self._field(kernel), mass, points), 2)
        return softmax(trust * base + gain * np.log(observed / expected), axis=1)

    def parts(self, kernel: KernelParameters, point: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At one point: what each of `sets` adds to the trusted base model's probabilities, and its kernel mass."""
        field, (mass, gain, trust) = self._field(kernel), np.exp(kernel.log_blend)
        sums = self._sums(field, mass, point[None])[0]
        amounts = (field.kernels * self._mass).transpose(0, 2, 1).reshape(-1, len(sums))[: len(self._sources)]
        by_set = np.add.reduceat(amounts, self._firsts, dtype=np.float64)
        by_set *= max(sums.sum() - mass * len(sums), 0) / (by_set.sum() or 1)  # the engine scales its kernels
        observed, expected = np.hsplit(by_set, 2)

        # ratio ** gain - 1 is split among the sets as ratio - 1 is, and the probabilities are linear in it.
        excess = (observed - expected) / (expected.sum(axis=0) + mass)
        total, base = excess.sum(axis=0), softmax(trust * base)
        lift = np.expm1(gain * np.log1p(total))
        lifts = excess * np.divide(lift, total, out=np.full(len(total), gain), where=total != 0)
        return base * (lifts - (lifts @ base)[:, None]) / (1 + lift @ base), observed.sum(axis=1)


def most_probable(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], mean: np.ndarray, deviations: np.ndarray, most_steps: int
) -> np.ndarray:
    """The parameters that minimise a loss under a Gaussian prior."""

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(mean + deviations * position.clip(-_FURTHEST, _FURTHEST))
        return value + position @ position / 2, deviations * gradient * (np.abs(position) < _FURTHEST) + position

    position, _ = minimize(objective, np.zeros(len(mean)), most_steps, _TOLERANCE)
    return mean + deviations * position.clip(-_FURTHEST, _FURTHEST)
