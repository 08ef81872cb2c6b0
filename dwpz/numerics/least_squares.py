"""One small ridge regression for each row of a sparse matrix: half a sweep of alternating least squares."""

import numpy as np

from dwpz.numerics.algebra import RowArrays, arrays_of
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank, tiled, untiled

_RUN = 128  # entries whose inputs fit in the first-level cache


@kernel
def _add_products(gram: np.ndarray, inputs: np.ndarray, columns: np.ndarray, rank: int) -> None:
    """gram += inputs[columns].T @ inputs[columns], two rows at a time, which stay in registers."""
    flat, width = inputs.flat, inputs.shape[1] * LANES
    for tile in range(inputs.shape[1]):
        for a in range(0, rank, 2):
            one, two = load(gram, a, tile), load(gram, a + 1, tile)
            for column in columns:
                vector, cell = load(inputs, column, tile), np.uint64(column * width + a)
                one = multiply_add(broadcast(flat[cell]), vector, one)
                two = multiply_add(broadcast(flat[cell + np.uint64(1)]), vector, two)
            store(gram, a, tile, one)
            store(gram, a + 1, tile, two)


@kernel
def _invert(gram: np.ndarray, identity: np.ndarray, multiples: np.ndarray) -> None:
    """Gauss-Jordan in place. A positive definite matrix needs no exchange of rows."""
    rank = len(multiples)
    for pivot in range(rank):
        for a in range(rank):
            multiples[a] = gram[a, pivot // LANES, pivot % LANES]
        for tile in range(gram.shape[1]):
            here = load(identity, pivot, tile)
            elsewhere = broadcast(1.0) - here
            scaled = multiply_add(load(gram, pivot, tile), elsewhere, here) * broadcast(1.0 / multiples[pivot])
            for a in range(rank):
                store(gram, a, tile, multiply_add(broadcast(-multiples[a]), scaled, load(gram, a, tile) * elsewhere))
            store(gram, pivot, tile, scaled)


@kernel
def _solve(
    targets: RowArrays,
    inputs: tuple[np.ndarray, np.ndarray],
    results: tuple[np.ndarray, np.ndarray],
    room: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """The results come in holding each row's penalty times its prior mean, and its penalty."""
    (starts, columns, values), (means, variances), (solutions, diagonals) = targets, inputs, results
    gram, identity, moment, multiples = room
    rank, tiles = len(multiples), means.shape[1]
    for row in range(len(solutions)):
        for tile in range(tiles):
            total, diagonal = load(solutions, row, tile), load(diagonals, row, tile)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total = multiply_add(broadcast(values[entry]), load(means, columns[entry], tile), total)
                diagonal = diagonal + load(variances, columns[entry], tile)
            store(moment, 0, tile, total)
            for a in range(len(gram)):
                store(gram, a, tile, load(identity, a, tile) * diagonal)
        for first in range(starts[row], starts[row + 1], _RUN):
            _add_products(gram, means, columns[first : min(first + _RUN, starts[row + 1])], rank)
        _invert(gram, identity, multiples)
        for a in range(rank):
            total = broadcast(0.0)
            for tile in range(tiles):
                total = multiply_add(load(gram, a, tile), load(moment, 0, tile), total)
            solutions[row, a // LANES, a % LANES] = lane_sum(total)
            diagonals[row, a // LANES, a % LANES] = gram[a, a // LANES, a % LANES]


def solve_rows(
    targets: Rows, means: np.ndarray, variances: np.ndarray, prior: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress each row's values y on the inputs X = means[its columns], which have these variances:

        A = X.T @ X + diag(variances[its columns].sum(axis=0) + penalty)
        solution = inverse(A) @ (X.T @ y + penalty * prior[row])

    Returns the solutions and the diagonals of inverse(A), both (rows, rank).
    """
    rank = prior.shape[1]
    results = tiled(prior * penalty), tiled(np.ones_like(prior) * penalty)
    identity = tiled(np.eye(rank + rank % 2, rank))
    room = blank(*identity.shape[:2]), identity, blank(1, identity.shape[1]), np.empty(rank, np.float32)
    _solve(arrays_of(targets), (tiled(means), tiled(variances)), results, room)
    return untiled(results[0], rank), untiled(results[1], rank)
