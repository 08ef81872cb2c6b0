"""The leave-one-out log loss of the corrected base model, on the engine's kernel sums."""

import math
from typing import NamedTuple

import numpy as np

from dwpz.models.parzen.density import Field, classify, pull_back
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import broadcast, load, multiply_add, store


class LeftOutRows(NamedTuple):
    """Sorted by target."""

    points: np.ndarray  # (queries, inputs) float32
    sets: np.ndarray  # (targets,) int64: the set that each row of the log weights is for
    targets: np.ndarray  # (queries,) int64: one of those rows
    hidden: np.ndarray  # (queries, 2) int64: the range of points that are left out with each
    labels: np.ndarray  # (queries,) int64
    base: np.ndarray  # (queries, classes) float64: log probabilities
    weights: np.ndarray  # (queries,) float64


class LossGradients(NamedTuple):
    """Derivatives of the loss, all zero to begin with, and room to work."""

    by_blend: np.ndarray  # (3,) by the logarithms of the prior mass, the gain and the trust
    by_weight: np.ndarray  # like the log weights
    losses: np.ndarray  # (queries,) each one's own, unweighted
    moments: np.ndarray  # (1, inputs, LANES) float32, as `pull_back` leaves them
    by_mass: np.ndarray  # like the field's mass
    prior: np.ndarray  # (2 classes,) float32
    work: np.ndarray  # (3, 2 classes) float64


@kernel
def _score(field: Field, queries: LeftOutRows, q: int, blend: np.ndarray, slopes: LossGradients) -> float:
    mass, gain, trust = blend[0], blend[1], blend[2]
    sums, by_sum, odds = slopes.work[0], slopes.work[1], slopes.work[2]
    classes, largest, norm = len(sums) // 2, -math.inf, 0.0
    total, shift = classify(field, np.int64(0), queries.points[q], slopes.prior, sums)
    for c in range(classes):
        odds[c] = trust * queries.base[q, c] + gain * math.log(sums[c] / sums[classes + c])
        largest = odds[c] if odds[c] > largest else largest
    for c in range(classes):
        norm += math.exp(odds[c] - largest)
    norm = largest + math.log(norm)
    for c in range(classes):
        error = queries.weights[q] * (math.exp(odds[c] - norm) - (1.0 if c == queries.labels[q] else 0.0))
        by_sum[c], by_sum[classes + c] = gain * error / (sums[c] * total), -gain * error / (sums[classes + c] * total)
        slopes.by_blend[0] += (by_sum[c] + by_sum[classes + c]) * mass * math.exp(shift)
        slopes.by_blend[1] += error * (odds[c] - trust * queries.base[q, c])
        slopes.by_blend[2] += error * trust * queries.base[q, c]
    pull_back(field, queries.points[q], by_sum, slopes.by_mass, slopes.moments)
    return norm - odds[queries.labels[q]]


@kernel
def _credit(field: Field, sources: np.ndarray, by_mass: np.ndarray, by_weight: np.ndarray) -> None:
    """Move the derivatives by each point's masses to the log weight of its source."""
    for tile in range(len(by_mass)):
        credit = broadcast(0.0)
        for c in range(by_mass.shape[1]):
            credit = multiply_add(load(by_mass, tile, c), load(field.mass, tile, c), credit)
            store(by_mass, tile, c, broadcast(0.0))
        store(field.kernels, tile, 0, credit)
    credits = field.kernels.flat
    for point in range(len(sources)):
        by_weight[sources[point]] += credits[point]


@kernel
def sweep(
    field: Field,
    sources: np.ndarray,
    log_weights: np.ndarray,
    queries: LeftOutRows,
    blend: np.ndarray,
    slopes: LossGradients,
) -> None:
    """Fill `slopes`. `sources` gives each point's column of the (targets, sources) log weights."""
    barrier, targets = field.barrier.flat, queries.targets
    for q in range(len(targets)):
        weights = log_weights[targets[q]]
        if q == 0 or targets[q] != targets[q - 1]:
            for point in range(len(sources)):
                barrier[point] = -weights[sources[point]]
        for point in range(queries.hidden[q, 0], queries.hidden[q, 1]):
            barrier[point] = math.inf
        slopes.losses[q] = _score(field, queries, q, blend, slopes)
        for point in range(queries.hidden[q, 0], queries.hidden[q, 1]):
            barrier[point] = -weights[sources[point]]
        if q == len(targets) - 1 or targets[q] != targets[q + 1]:
            _credit(field, sources, slopes.by_mass, slopes.by_weight[targets[q]])
