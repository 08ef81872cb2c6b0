"""One target's leave-one-out loss, its gradient and its minimisation.

The parameters are one float64 vector: log bandwidths, then the log weight of each listed set, then that of the rest.
A log weight of -inf is w = 0.
"""

import math
from typing import NamedTuple

import numpy as np

from dwpz.models.parzen.density import Field, classify, pull_back
from dwpz.models.parzen.losses import point_loss
from dwpz.models.parzen.sources import Sources, weigh, weigh_back
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, lane_sum, load, store
from dwpz.numerics.lbfgs import advance

# The optimiser keeps free parameters within this of their prior mean, so float32 neither overflows nor loses a class.
_FURTHEST = 12.0


class Trial(NamedTuple):
    """The own points that are left out in turn, and room for the results."""

    groups: np.ndarray  # (own,) int64: a point is left out with all others of its group
    scored: np.ndarray  # (queries,) int64: which own points
    queries: np.ndarray  # (queries, features) float32
    labels: np.ndarray  # (queries, classes) float32
    priors: np.ndarray  # (queries, classes) float32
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
def leave_out(field: Field, trial: Trial, first: int, loss: int, differentiate: bool) -> float:
    """The summed loss of the scored points, each predicted without its group, from the tiles from `first` on."""
    groups, scored, queries, labels, priors, probabilities, slopes, by_mass, moments = trial
    barrier, value = field.barrier.flat, 0.0
    own = (len(field.barrier) - (len(groups) + LANES - 1) // LANES) * LANES
    for q in range(len(scored)):
        group = groups[scored[q]]
        for point in range(len(groups)):
            barrier[own + point] = math.inf if groups[point] == group else 0.0
        total, _ = classify(field, first, queries[q], priors[q], probabilities[q])
        value += point_loss(loss, labels[q], probabilities[q], slopes)
        if differentiate and total > 0.0:
            mean = 0.0
            for c in range(len(slopes)):
                mean += slopes[c] * probabilities[q, c]
            for c in range(len(slopes)):
                slopes[c] = (slopes[c] - mean) / total
            pull_back(field, queries[q], slopes, by_mass, moments)
    for point in range(len(groups)):
        barrier[own + point] = 0.0
    return value


@kernel
def evaluate(
    field: Field, sources: Sources, trial: Trial, loss: int, parameters: np.ndarray, gradient: np.ndarray
) -> float:
    """The leave-one-out loss. Writes its derivative by each parameter to `gradient`."""
    features, by_mass = len(field.sharpness), trial.by_mass.flat
    pool(field, sources, parameters)
    for cell in range(trial.by_mass.size):
        by_mass[cell] = 0.0
    for f in range(features):
        store(trial.moments, 0, f, broadcast(0.0))
    value = leave_out(field, trial, np.int64(0), loss, np.bool_(True))

    for f in range(features):
        gradient[f] = 2.0 * field.sharpness[f] * lane_sum(load(trial.moments, 0, f))
    weigh_back(sources, parameters[features:], trial.by_mass, gradient[features:])
    return value


class Search(NamedTuple):
    """The optimiser moves `position`, in units of `scale` from the prior's mean. All are (parameters,) float64."""

    mean: np.ndarray
    scale: np.ndarray
    stiffness: np.ndarray  # the prior's strength in those units
    position: np.ndarray
    parameters: np.ndarray
    gradient: np.ndarray


@kernel
def minimise(
    field: Field, sources: Sources, trial: Trial, loss: int, search: Search, work: np.ndarray, steps: int, tol: float
) -> None:
    """Leave the best parameters in `search.parameters`."""
    mean, scale, stiffness, position, parameters, gradient = search
    going = steps > 0
    while True:
        for i in range(len(mean)):
            move = scale[i] * position[i]
            parameters[i] = mean[i] + (move if abs(move) < _FURTHEST else math.copysign(_FURTHEST, move))
        if not going:
            return
        value = evaluate(field, sources, trial, loss, parameters, gradient)
        for i in range(len(mean)):
            value += 0.5 * stiffness[i] * position[i] * position[i]
            slope = scale[i] * gradient[i] if abs(scale[i] * position[i]) < _FURTHEST else 0.0
            gradient[i] = slope + stiffness[i] * position[i]
        going = advance(work, position, value, gradient, steps, tol)
