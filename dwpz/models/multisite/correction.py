"""The Parzen sums that correct the start.

    p(c | x)  ~  start(c | x) ** trust  *  ((observed(c, x) + mass) / (expected(c, x) + mass)) ** gain

`observed` is the paper's weighted kernel sum over the rows of class c. `expected` is the same sum over all rows, each
counting the probability that its own set's start gave to c, so a source's base rate cancels. To the engine these are
twice as many classes, and a source's weight is a barrier: a distance added to each of its points.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dwpz.models.multisite.labelled import Labelled, firsts_of
from dwpz.models.multisite.sweep import Queries, Slopes, sweep
from dwpz.models.parzen.density import Field, classify_all
from dwpz.numerics.lbfgs import advance, steps_taken, workspace
from dwpz.numerics.tiles import blank, fill, tile_count

_TOLERANCE = 3e-4  # the share of the loss that a step must gain
_FURTHEST = 6.0  # prior standard deviations: keeps every sum within float32


@dataclass(frozen=True)
class Kernel:
    log_bandwidths: np.ndarray  # (features,)
    log_weights: np.ndarray  # (targets, sources)
    log_blend: np.ndarray  # (3,) mass, gain and trust


@dataclass(frozen=True)
class Evidence:
    """What the kernel sums over, for every labelled row."""

    data: Labelled
    points: np.ndarray  # (rows, features) float32
    starts: np.ndarray  # (rows, classes) float32: log probabilities under the row's own set's start


class Cloud:
    """Some rows, laid out for the engine. It is never written to, so threads may share it."""

    def __init__(self, evidence: Evidence, rows: np.ndarray, weights: np.ndarray) -> None:
        data, tiles = evidence.data, tile_count(len(rows))
        self.data, self._evidence, self._units = data, evidence, data.units[rows]
        self.sets, self._sources = np.unique(data.sets[rows], return_inverse=True)
        self._points, self._mass = blank(tiles, evidence.points.shape[1]), blank(tiles, 2 * data.classes)
        fill(self._points, evidence.points[rows])
        expected = np.exp(np.maximum(evidence.starts[rows], -20))  # clear of subnormal numbers
        worth = weights.astype(np.float32) * data.shares[rows]
        fill(self._mass, np.hstack([data.one_hot(rows), expected]) * worth[:, None])

    def _field(self, kernel: Kernel) -> Field:
        barrier, tiles = blank(len(self._points), 1), len(self._points)
        barrier[:] = np.inf
        barrier.reshape(-1)[: len(self._sources)] = -kernel.log_weights[0, self._sources]
        sharpness = (0.5 * np.exp(-2 * kernel.log_bandwidths)).astype(np.float32)
        return Field(self._points, self._mass, barrier, sharpness, blank(tiles, 1))

    def queries(self, rows: np.ndarray, most: int) -> Queries:
        """A sample of these labelled rows, each to be predicted without its unit. Each set among them is a target."""
        data = self.data
        rows, weights = data.sample(rows, most, "queries")
        hidden = np.column_stack([np.searchsorted(self._units, data.units[rows], side) for side in ("left", "right")])
        points, starts = self._evidence.points[rows], self._evidence.starts[rows].astype(np.float64)
        sets, targets = np.unique(data.sets[rows], return_inverse=True)
        weights = weights / weights.min() * data.shares[rows]
        return Queries(points, sets, targets, hidden, data.labels[rows], starts, weights)

    def loss(self, kernel: Kernel, queries: Queries) -> tuple[np.ndarray, Kernel]:
        """Each query's leave-one-out log loss, and the derivative of their weighted sum by each part of the kernel."""
        field, blend, (tiles, height, _) = self._field(kernel), np.exp(kernel.log_blend), self._mass.shape
        room = blank(1, len(field.sharpness)), blank(tiles, height), np.full(height, blend[0], np.float32)
        results = np.zeros(3), np.zeros(kernel.log_weights.shape), np.zeros(len(queries.labels))
        slopes = Slopes(*results, *room, np.empty((3, height)))
        sweep(field, self._sources, np.ascontiguousarray(kernel.log_weights), queries, blend, slopes)
        by_bandwidth = 2.0 * field.sharpness * slopes.moments[0].sum(axis=1, dtype=np.float64)
        return slopes.losses, Kernel(by_bandwidth, slopes.by_weight, slopes.by_blend)

    def _sums(self, field: Field, mass: float, points: np.ndarray) -> np.ndarray:
        """(points, 2 classes) observed, then expected, each with the prior mass."""
        height = self._mass.shape[1]
        out, priors = np.empty((len(points), height + 1)), np.full((len(points), height), mass, np.float32)
        classify_all(field, 0, np.array(points, np.float32, order="C"), priors, out)
        return out[:, :-1] * np.exp(out[:, -1:])

    def predict(self, kernel: Kernel, points: np.ndarray, starts: np.ndarray) -> np.ndarray:
        mass, gain, trust = np.exp(kernel.log_blend)
        observed, expected = np.hsplit(self._sums(self._field(kernel), mass, points), 2)
        return softmax(trust * starts + gain * np.log(observed / expected), axis=1)

    def parts(self, kernel: Kernel, point: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At one point: the start's probabilities, what each of `sets` adds to them, and each one's kernel mass."""
        field, (mass, gain, trust) = self._field(kernel), np.exp(kernel.log_blend)
        sums = self._sums(field, mass, point[None])[0]
        amounts = (field.kernels * self._mass).transpose(0, 2, 1).reshape(-1, len(sums))[: len(self._sources)]
        by_set = np.add.reduceat(amounts, firsts_of(self._sources), dtype=np.float64)
        by_set *= max(sums.sum() - mass * len(sums), 0) / (by_set.sum() or 1)  # the engine scales its kernels
        observed, expected = np.hsplit(by_set, 2)

        # ratio ** gain - 1 is split among the sets as ratio - 1 is, and the probabilities are linear in it.
        excess = (observed - expected) / (expected.sum(axis=0) + mass)
        total, start = excess.sum(axis=0), softmax(trust * start)
        lift = np.expm1(gain * np.log1p(total))
        lifts = excess * np.divide(lift, total, out=np.full(len(total), gain), where=total != 0)
        return start, start * (lifts - (lifts @ start)[:, None]) / (1 + lift @ start), observed.sum(axis=1)


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], mean: np.ndarray, spread: np.ndarray, most_steps: int
) -> tuple[np.ndarray, int]:
    """The parameters that minimise a loss under a Gaussian prior, and the steps taken."""
    position, work, going = np.zeros(len(mean)), workspace(len(mean)), True
    while going:
        value, gradient = loss(mean + spread * np.clip(position, -_FURTHEST, _FURTHEST))
        gradient = spread * gradient * (np.abs(position) < _FURTHEST) + position
        going = advance(work, position, value + position @ position / 2, gradient, most_steps, _TOLERANCE)
    return mean + spread * np.clip(position, -_FURTHEST, _FURTHEST), steps_taken(work)
