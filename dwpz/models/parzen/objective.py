"""One target's leave-one-out loss, which is minus its soft accuracy, with its gradient and minimisation.

The parameters are one float64 vector: log bandwidths, then the log weight of each listed set, then that of the rest.
A log weight of -inf is w = 0.
"""

import math
from typing import NamedTuple

import numpy as np

from dwpz.models.parzen.density import Field, classify, pull_back
from dwpz.models.parzen.search import ModeSearch, begin, improve
from dwpz.models.parzen.sources import Sources, weigh, weigh_back
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, lane_sum, load, store


class LeftOut(NamedTuple):
    """The own points that are left out in turn, and room for the results."""

    groups: np.ndarray  # (own,) int64: a point is left out with all others of its group
    scored: np.ndarray  # (queries,) int64: which own points
    queries: np.ndarray  # (queries, features) float32
    labels: np.ndarray  # (queries, classes) float32
    no_prior: np.ndarray  # (classes,) float32 zeros: the paper has no prior mass
    probabilities: np.ndarray  # (queries, classes) float64
    slopes: np.ndarray  # (classes,) float64
    by_mass: np.ndarray  # like the field's mass
    moments: np.ndarray  # (1, features, LANES) float32


@kernel
def pool(field: Field, sources: Sources, parameters: np.ndarray) -> None:
    """Set the field to these parameters. Sets share points, so their weights are summed per point first."""
    mass, features = field.mass, len(field.sharpness)
    for f in range(features):
        field.sharpness[f] = 0.5 * math.exp(-2.0 * parameters[f])
    weigh(sources, parameters[features:], mass)
    for tile in range(len(mass)):
        held = broadcast(0.0)
        for c in range(mass.shape[1]):
            held = held + load(mass, tile, c)
        store(field.barrier, tile, 0, held)
        for lane in range(LANES):
            field.barrier[tile, 0, lane] = 0.0 if field.barrier[tile, 0, lane] > 0.0 else math.inf


@kernel
def leave_out(field: Field, left_out: LeftOut, first: int, differentiate: bool) -> float:
    """The summed loss of the scored points, each predicted without its group, from the tiles from `first` on."""
    groups, scored, queries, labels, no_prior, probabilities, slopes, by_mass, moments = left_out
    barrier, value = field.barrier.flat, 0.0
    own = (len(field.barrier) - (len(groups) + LANES - 1) // LANES) * LANES
    for q in range(len(scored)):
        group = groups[scored[q]]
        for point in range(len(groups)):
            barrier[own + point] = math.inf if groups[point] == group else 0.0
        total, _ = classify(field, first, queries[q], no_prior, probabilities[q])
        accuracy = 0.0
        for c in range(len(slopes)):
            accuracy += labels[q, c] * probabilities[q, c]
        value -= accuracy
        if differentiate and total > 0.0:
            for c in range(len(slopes)):
                slopes[c] = (accuracy - labels[q, c]) / total
            pull_back(field, queries[q], slopes, by_mass, moments)
    for point in range(len(groups)):
        barrier[own + point] = 0.0
    return value


@kernel
def evaluate(field: Field, sources: Sources, left_out: LeftOut, parameters: np.ndarray, gradient: np.ndarray) -> float:
    """The leave-one-out loss. Writes its derivative by each parameter to `gradient`."""
    features, by_mass = len(field.sharpness), left_out.by_mass.flat
    pool(field, sources, parameters)
    for cell in range(left_out.by_mass.size):
        by_mass[cell] = 0.0
    for f in range(features):
        store(left_out.moments, 0, f, broadcast(0.0))
    value = leave_out(field, left_out, np.int64(0), np.bool_(True))

    for f in range(features):
        gradient[f] = 2.0 * field.sharpness[f] * lane_sum(load(left_out.moments, 0, f))
    weigh_back(sources, parameters[features:], left_out.by_mass, gradient[features:])
    return value


@kernel
def find_mode(
    field: Field, sources: Sources, left_out: LeftOut, search: ModeSearch, steps: int, tolerance: float
) -> None:
    """Leave the best parameters in `search.parameters`."""
    begin(search)
    going = steps > 0
    while going:
        going = improve(
            search, evaluate(field, sources, left_out, search.parameters, search.gradient), steps, tolerance
        )
