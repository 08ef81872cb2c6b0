"""The Parzen sums that correct the base model, their squared error, and its minimisation for each person.

    correction(x) = own gain * sum_j K(x, x_j) (r_j + taste override (t_j - t_x)) / (sum_j K(x, x_j) + own shrinkage)
                  + neighbour gain * sum_z w_z r_zx / (sum_z w_z + NEIGHBOUR_SHRINKAGE)

r are residuals of the base model and t its taste term: with the override at 1, enough near ratings replace that term.
The second sum is the paper's, with a kernel so narrow that only the item itself counts.
Unlisted users add their weight and no residual: the base model has already taken their average.

A person's parameters are a float64 vector: each block's log sharpness, each source's log weight, then five more.
"""

import math
from typing import NamedTuple

import numpy as np

from dwpz.models.hybrid.rating.kernel.distances import DistanceTable
from dwpz.models.parzen.search import ModeSearch, begin, improve, mode_search
from dwpz.numerics.exp import fast_exp
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.lbfgs import steps_taken
from dwpz.numerics.tiles import blank

NEIGHBOUR_SHRINKAGE = 15.0
BROAD = 0.3  # the second kernel's share of the sharpness
REST_LOG_WEIGHT, OWN_LOG_SHRINKAGE, OWN_GAIN, NEIGHBOUR_GAIN, TASTE_OVERRIDE = range(-5, 0)
_OWN = ("own_sum", "own_shift", "own_mass", "own_bias", "broad_sum", "broad_mass")
_OTHERS = ("neighbour_sum", "neighbour_mass", "neighbour_count", "rest_mass")
SUMS = np.dtype([(name, np.float32) for name in (*_OWN, *_OTHERS, "correction")])  # at one query
_TOLERANCE = 2e-3


class _Room(NamedTuple):
    """Working memory for one piece."""

    sharpness: np.ndarray  # (1, blocks, LANES), negated
    moments: np.ndarray  # the same shape
    kernels: np.ndarray  # (cells, 1, LANES)
    weights: np.ndarray  # (2, source tiles, LANES): the weights, then the loss's slope by each
    sums: np.ndarray  # (queries,) SUMS


def _room(table: DistanceTable) -> _Room:
    blocks, queries = table.distances.shape[1], table.pieces["queries"]
    kernels = blank(int((queries * table.pieces["tiles"]).max()), 1, zeroed=False)
    return _Room(
        blank(1, blocks), blank(1, blocks), kernels, blank(2, table.said.shape[1]), np.empty(queries.max(), SUMS)
    )


@kernel
def _forward(table: DistanceTable, at: int, parameters: np.ndarray, room: _Room, sums: np.ndarray, broad: bool) -> None:
    """Write the sums at one piece's queries. Those that only the blend reads are left out unless `broad` is set."""
    pieces, own, distances, said, present, unlisted, tastes = table
    sharpness, _, kernels, weights, _ = room
    piece, blocks, zero = pieces[at], distances.shape[1], broadcast(0.0)
    for block in range(blocks):
        store(sharpness, 0, block, broadcast(-math.exp(parameters[block])))
    for slot in range(len(parameters) + REST_LOG_WEIGHT - blocks):
        weights[0, slot // LANES, slot % LANES] = fast_exp(parameters[blocks + slot])
    rest_weight, shrinkage = math.exp(parameters[REST_LOG_WEIGHT]), math.exp(parameters[OWN_LOG_SHRINKAGE])
    for query in range(piece.queries):
        cell, row, out = query * piece.tiles, piece.first_row + query, sums[query]
        total = shifted = mass = biases = broad_total = broad_mass = zero
        for tile in range(piece.tiles):
            exponent, residuals = zero, load(own, piece.first_tile + tile, 0)
            for block in range(blocks):
                distance = load(distances, piece.first_cell + cell + tile, block)
                exponent = multiply_add(load(sharpness, 0, block), distance, exponent)
            near = fast_exp(exponent)
            store(kernels, cell + tile, 0, near)
            total, mass = multiply_add(near, residuals, total), mass + near
            shifted = multiply_add(near, load(own, piece.first_tile + tile, 1), shifted)
            if broad:
                biases = multiply_add(near, load(own, piece.first_tile + tile, 2), biases)
                far = fast_exp(exponent * broadcast(BROAD))
                broad_total, broad_mass = multiply_add(far, residuals, broad_total), broad_mass + far
        out.own_sum, out.own_mass = lane_sum(total), lane_sum(mass)
        out.own_shift = lane_sum(shifted) - out.own_mass * tastes[row]
        total = mass = count = zero
        for tile in range(said.shape[1]):
            total = multiply_add(load(weights, 0, tile), load(said, row, tile), total)
            mass = multiply_add(load(weights, 0, tile), load(present, row, tile), mass)
            count = count + load(present, row, tile)
        out.neighbour_sum, out.neighbour_mass = lane_sum(total), lane_sum(mass)
        out.rest_mass = rest_weight * unlisted[row]
        if broad:
            out.broad_sum, out.broad_mass = lane_sum(broad_total), lane_sum(broad_mass)
            out.own_bias, out.neighbour_count = lane_sum(biases), lane_sum(count)
        own_mean = (out.own_sum + parameters[TASTE_OVERRIDE] * out.own_shift) / (out.own_mass + shrinkage)
        their_mean = out.neighbour_sum / (out.neighbour_mass + out.rest_mass + NEIGHBOUR_SHRINKAGE)
        out.correction = parameters[OWN_GAIN] * own_mean + parameters[NEIGHBOUR_GAIN] * their_mean


@kernel
def _error(
    table: DistanceTable, at: int, parameters: np.ndarray, targets: np.ndarray, room: _Room, gradient: np.ndarray
) -> float:
    """Half the squared error of one piece's corrections. Writes its gradient."""
    pieces, own, distances, said, present, _, tastes = table
    sharpness, moments, kernels, weights, sums = room
    _forward(table, at, parameters, room, sums, np.bool_(False))
    piece, blocks, loss = pieces[at], distances.shape[1], 0.0
    shrinkage, override = math.exp(parameters[OWN_LOG_SHRINKAGE]), parameters[TASTE_OVERRIDE]
    for block in range(blocks):
        store(moments, 0, block, broadcast(0.0))
    for tile in range(said.shape[1]):
        store(weights, 1, tile, broadcast(0.0))
    for place in range(REST_LOG_WEIGHT, 0):
        gradient[place] = 0.0
    for query in range(piece.queries):
        cell, row, found = query * piece.tiles, piece.first_row + query, sums[query]
        own_share = 1.0 / (found.own_mass + shrinkage)
        their_share = 1.0 / (found.neighbour_mass + found.rest_mass + NEIGHBOUR_SHRINKAGE)
        own_mean, their_mean = (
            (found.own_sum + override * found.own_shift) * own_share,
            found.neighbour_sum * their_share,
        )
        error = np.float64(found.correction) - targets[piece.first_query + query]
        loss += 0.5 * error * error
        by_own, by_theirs = error * parameters[OWN_GAIN] * own_share, error * parameters[NEIGHBOUR_GAIN] * their_share
        gradient[OWN_GAIN] += error * own_mean
        gradient[NEIGHBOUR_GAIN] += error * their_mean
        gradient[TASTE_OVERRIDE] += by_own * found.own_shift
        gradient[OWN_LOG_SHRINKAGE] -= by_own * own_mean * shrinkage
        gradient[REST_LOG_WEIGHT] -= by_theirs * their_mean * found.rest_mass
        for tile in range(piece.tiles):
            above = load(own, piece.first_tile + tile, 0) - broadcast(own_mean + override * tastes[row])
            above = multiply_add(broadcast(override), load(own, piece.first_tile + tile, 1), above)
            slope = load(kernels, cell + tile, 0) * above * broadcast(by_own)
            for block in range(blocks):
                distance = load(distances, piece.first_cell + cell + tile, block)
                store(moments, 0, block, multiply_add(slope, distance, load(moments, 0, block)))
        for tile in range(said.shape[1]):
            above = load(said, row, tile) - broadcast(their_mean) * load(present, row, tile)
            store(weights, 1, tile, multiply_add(above, broadcast(by_theirs), load(weights, 1, tile)))
    for block in range(blocks):
        gradient[block] = sharpness[0, block, 0] * lane_sum(load(moments, 0, block))
    for slot in range(len(parameters) + REST_LOG_WEIGHT - blocks):
        gradient[blocks + slot] = weights[0, slot // LANES, slot % LANES] * weights[1, slot // LANES, slot % LANES]
    return loss


@kernel
def _all_sums(table: DistanceTable, parameters: np.ndarray, room: _Room, sums: np.ndarray) -> None:
    for at in range(len(table.pieces)):
        piece = table.pieces[at]
        _forward(table, at, parameters[piece.person], room, sums[piece.first_query :], np.bool_(True))


def write_sums(table: DistanceTable, parameters: np.ndarray, sums: np.ndarray) -> None:
    """`parameters` has a row for each person, and `sums` an entry for each query of all tables."""
    _all_sums(table, parameters, _room(table), sums)


@kernel
def _all_errors(
    table: DistanceTable, parameters: np.ndarray, targets: np.ndarray, room: _Room, gradients: np.ndarray
) -> float:
    loss = 0.0
    for at in range(len(table.pieces)):
        loss += _error(table, at, parameters[table.pieces[at].person], targets, room, gradients[at])
    return loss


def errors(table: DistanceTable, parameters: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Half the squared error of the corrections, and for each piece its gradient by the person's parameters."""
    gradients = np.empty((len(table.pieces), parameters.shape[1]))
    return _all_errors(table, parameters, targets, _room(table), gradients), gradients


@kernel
def _all_modes(
    table: DistanceTable,
    parameters: np.ndarray,
    targets: np.ndarray,
    room: _Room,
    search: ModeSearch,
    limits: tuple[float, int],
    steps: np.ndarray,
) -> None:
    noise, most_steps = limits
    for at in range(len(table.pieces)):
        person, going = table.pieces[at].person, True
        for i in range(len(search.mean)):
            search.mean[i] = parameters[person, i]
        begin(search)
        while going:
            loss = _error(table, at, search.parameters, targets, room, search.gradient) / noise
            for i in range(len(search.mean)):
                search.gradient[i] /= noise
            going = improve(search, loss, most_steps, _TOLERANCE)
        for i in range(len(search.mean)):
            parameters[person, i] = search.parameters[i]
        steps[person] = steps_taken(search.work)


def personalise(
    table: DistanceTable,
    parameters: np.ndarray,
    targets: np.ndarray,
    deviations: np.ndarray,
    noise: float,
    steps: np.ndarray,
) -> None:
    """Optimise each person's parameters in place, under a Gaussian prior about where they are.

    Each person has one piece. Writes the steps that they took.
    """
    most_steps = 3 + int(10 * deviations.max())  # a looser prior lets the mode lie further away
    search = mode_search(parameters[0], deviations)
    _all_modes(table, parameters, targets, _room(table), search, (float(noise), most_steps), steps)
