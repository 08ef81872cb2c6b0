"""The Parzen sums that correct the start, their squared error, and its minimisation for each person.

    correction(x) = own gain   * sum_j K(x, x_j) (r_j + overrule (t_j - t_x)) / (sum_j K(x, x_j) + own pull)
                  + crowd gain * sum_z w_z r_zx / (sum_z w_z + CROWD_PULL)

r are residuals of the start and t its taste term: with overrule at 1, enough near ratings replace that term.
The second sum is the paper's, with a kernel so narrow that only the item itself counts.
Unlisted users add their weight and no residual: the start has already taken their average.

A person's parameters are one float64 vector: log sharpness for each block, log weight for each source, then the rest.
"""

import math

import numpy as np

from dwpz.models.hybrid.distances import (
    FIRST_CELL,
    FIRST_QUERY,
    FIRST_ROW,
    FIRST_TILE,
    PERSON,
    QUERIES,
    SOURCES,
    TILES,
    Table,
)
from dwpz.numerics.exp import fast_exp
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.lbfgs import advance, restart, steps_taken, workspace
from dwpz.numerics.tiles import blank

CROWD_PULL = 15.0
BROAD = 0.3  # the second kernel's share of the sharpness
REST_WEIGHT, OWN_PULL, OWN_GAIN, CROWD_GAIN, OVERRULE = range(
    -5, 0
)  # the last parameters; the first two are logarithms
# Columns of the sums at each query, and how many there are.
OWN_SUM, OWN_SHIFT, OWN_MASS, BROAD_SUM, BROAD_MASS = range(5)
CROWD_SUM, LISTED_MASS, REST_MASS, LISTED_COUNT, CORRECTION, SUMS = range(5, 11)
_TOLERANCE = 2e-3


@kernel
def _evaluate(
    table: Table,
    at: int,
    parameters: np.ndarray,
    targets: np.ndarray,
    sums: np.ndarray,
    gradient: np.ndarray,
    room: np.ndarray,
) -> float:
    """Write one piece's sums. Given targets, return half the squared error and write its gradient."""
    pieces, own, distances, crowd, unlisted, tastes = table
    blocks, tiles = distances.shape[1], pieces[at, TILES]
    # Rows of room[0]: one for the sources, then the sharpness of each block, its slope, and the kernel at each tile.
    sharpness, moments, kernels = 1, 1 + blocks, 1 + 2 * blocks
    for slot in range(SOURCES):
        room[0, 0, slot] = parameters[blocks + slot]
    weights, by_weight = fast_exp(load(room, 0, 0)), broadcast(0.0)
    for block in range(blocks):
        store(room, 0, sharpness + block, broadcast(-math.exp(parameters[block])))
        store(room, 0, moments + block, broadcast(0.0))
    rest, pull = math.exp(parameters[REST_WEIGHT]), math.exp(parameters[OWN_PULL])
    loss = gradient[REST_WEIGHT] = gradient[OWN_PULL] = gradient[OWN_GAIN] = gradient[CROWD_GAIN] = 0.0
    gradient[OVERRULE] = 0.0

    for query in range(pieces[at, QUERIES]):
        cell, row = pieces[at, FIRST_CELL] + query * tiles, pieces[at, FIRST_ROW] + query
        entry = pieces[at, FIRST_QUERY] + query
        total = shifted = mass = broad_total = broad_mass = broadcast(0.0)
        for tile in range(tiles):
            exponent, residuals = broadcast(0.0), load(own, pieces[at, FIRST_TILE] + tile, 0)
            for block in range(blocks):
                exponent = multiply_add(load(room, 0, sharpness + block), load(distances, cell + tile, block), exponent)
            near = fast_exp(exponent)
            store(room, 0, kernels + tile, near)
            total, mass = multiply_add(near, residuals, total), mass + near
            shifted = multiply_add(near, load(own, pieces[at, FIRST_TILE] + tile, 1), shifted)
            if len(targets) == 0:
                far = fast_exp(exponent * broadcast(BROAD))
                broad_total, broad_mass = multiply_add(far, residuals, broad_total), broad_mass + far
        said, present = load(crowd, row, 0), load(crowd, row, 1)
        own_sum, own_mass = lane_sum(total), lane_sum(mass)
        crowd_sum, listed_mass = lane_sum(weights * said), lane_sum(weights * present)
        own_share, crowd_share = 1.0 / (own_mass + pull), 1.0 / (listed_mass + rest * unlisted[row] + CROWD_PULL)
        shift, overrule = lane_sum(shifted) - own_mass * tastes[row], parameters[OVERRULE]
        own_mean, crowd_mean = (own_sum + overrule * shift) * own_share, crowd_sum * crowd_share
        correction = parameters[OWN_GAIN] * own_mean + parameters[CROWD_GAIN] * crowd_mean
        if len(targets) == 0:
            sums[entry, OWN_SUM], sums[entry, OWN_MASS] = own_sum, own_mass
            sums[entry, BROAD_SUM], sums[entry, BROAD_MASS] = lane_sum(broad_total), lane_sum(broad_mass)
            sums[entry, CROWD_SUM], sums[entry, LISTED_MASS] = crowd_sum, listed_mass
            sums[entry, REST_MASS], sums[entry, LISTED_COUNT] = rest * unlisted[row], lane_sum(present)
            sums[entry, CORRECTION], sums[entry, OWN_SHIFT] = correction, shift
            continue

        error = correction - targets[entry]
        loss += 0.5 * error * error
        by_own, by_crowd = error * parameters[OWN_GAIN] * own_share, error * parameters[CROWD_GAIN] * crowd_share
        gradient[OWN_GAIN] += error * own_mean
        gradient[CROWD_GAIN] += error * crowd_mean
        gradient[OVERRULE] += by_own * shift
        gradient[OWN_PULL] -= by_own * own_mean * pull
        gradient[REST_WEIGHT] -= by_crowd * crowd_mean * rest * unlisted[row]
        for tile in range(tiles):
            above = load(own, pieces[at, FIRST_TILE] + tile, 0) - broadcast(own_mean + overrule * tastes[row])
            above = multiply_add(broadcast(overrule), load(own, pieces[at, FIRST_TILE] + tile, 1), above)
            slope = load(room, 0, kernels + tile) * above * broadcast(by_own)
            for block in range(blocks):
                moment = multiply_add(slope, load(distances, cell + tile, block), load(room, 0, moments + block))
                store(room, 0, moments + block, moment)
        by_weight = multiply_add(said - broadcast(crowd_mean) * present, broadcast(by_crowd), by_weight)

    for block in range(blocks):
        gradient[block] = room[0, sharpness + block, 0] * lane_sum(load(room, 0, moments + block))
    store(room, 0, 0, weights * by_weight)
    for slot in range(SOURCES):
        gradient[blocks + slot] = room[0, 0, slot]
    return loss


@kernel
def _visit(
    table: Table,
    parameters: np.ndarray,
    targets: np.ndarray,
    sums: np.ndarray,
    gradients: np.ndarray,
    losses: np.ndarray,
    steps: np.ndarray,
    freedom: np.ndarray,
    precision: float,
    most_steps: int,
    vectors: np.ndarray,
    work: np.ndarray,
    room: np.ndarray,
) -> None:
    """Evaluate each piece at its person's parameters or, given steps, move those to the posterior's mode."""
    mean, position = vectors[0], vectors[1]  # the position is in the prior's standard deviations from its mean
    for at in range(len(table.pieces)):
        person = table.pieces[at, PERSON]
        point, gradient = parameters[person], gradients[at]
        for i in range(len(point)):
            mean[i], position[i] = point[i], 0.0
        restart(work)
        going = True
        while going:
            losses[at] = _evaluate(table, at, point, targets, sums, gradient, room)
            if most_steps == 0:
                break
            value = precision * losses[at]
            for i in range(len(point)):
                value += 0.5 * position[i] * position[i]
                gradient[i] = precision * freedom[i] * gradient[i] + position[i]
            going = advance(work, position, value, gradient, most_steps, _TOLERANCE)
            steps[person] = steps_taken(work)
            for i in range(len(point)):
                point[i] = mean[i] + freedom[i] * position[i]


_NO_TARGETS, _NO_SUMS, _NO_STEPS = np.zeros(0, np.float32), np.zeros((0, SUMS), np.float32), np.zeros(0, np.int32)


def _run(
    table: Table,
    parameters: np.ndarray,
    targets: np.ndarray = _NO_TARGETS,
    sums: np.ndarray = _NO_SUMS,
    search: tuple[np.ndarray, np.ndarray, float, int] = (_NO_STEPS, np.zeros(0), 1.0, 0),
) -> tuple[np.ndarray, np.ndarray]:
    size, pieces = parameters.shape[1], table.pieces
    gradients, losses = np.empty((len(pieces), size)), np.empty(len(pieces))
    room = blank(1, 1 + 2 * table.distances.shape[1] + int(pieces[:, TILES].max()))
    _visit(table, parameters, targets, sums, gradients, losses, *search, np.empty((2, size)), workspace(size), room)
    return losses, gradients


def write_sums(table: Table, parameters: np.ndarray, sums: np.ndarray) -> None:
    """`parameters` has a row for each person, and `sums` (float32) one for each query of all tables."""
    _run(table, parameters, sums=sums)


def errors(table: Table, parameters: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each piece, half the squared error of the correction, and its gradient by the person's parameters."""
    return _run(table, parameters, targets)


def personalise(
    table: Table, parameters: np.ndarray, targets: np.ndarray, freedom: np.ndarray, noise: float, steps: np.ndarray
) -> None:
    """Optimise each person's parameters in place, under a Gaussian prior of deviations `freedom` about where they are.

    Each person has one piece. Writes the steps that they took.
    """
    # A looser prior lets the mode lie further away.
    _run(table, parameters, targets, search=(steps, freedom, 1 / noise, 3 + int(10 * freedom.max())))
