"""Truncated SVDs that place items in a space where a kernel can reach past the entries of the tables."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.counts import column_sums, scale_rows
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.exp import fast_exp
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import singular_vectors
from dwpz.numerics.tiles import blank, tiled

_EVENTS_A_DIMENSION = 3000
SHARPNESS = (4.0, 12.0)  # of the kernels exp(sharpness * (cosine - 1))


@dataclass(frozen=True)
class ItemVectors:
    vectors: Annotated[np.ndarray, Array("items, dimensions", "float32", "Unit vectors, or zeros without events.")]
    lengths: Annotated[np.ndarray, Array("items", "float32", "The length that each vector had.")]

    @property
    def directions(self) -> np.ndarray:
        return self.vectors * self.lengths[:, None]


def rank_for(events: int, items: int, most: int, config: RetrievalConfig) -> int:
    wanted = min(most, max(events // _EVENTS_A_DIMENSION, 64), items // 24, config.factor_entries // max(items, 1))
    return LANES * max(wanted // LANES, 1)


def factorize(matrix: Rows, guess: np.ndarray, rounds: int) -> ItemVectors:
    """The leading right singular vectors of the matrix, with its rows and columns scaled as in a graph Laplacian."""
    smoothing = 2 * matrix.values.sum() / max(len(matrix.values), 1) + 1e-6
    by_row, by_column = (row_sums(matrix, matrix.values) + 1e-6) ** -0.5, (column_sums(matrix) + smoothing) ** -0.5
    matrix = scale_rows(matrix.with_values(matrix.values * by_column[matrix.columns]), by_row)
    directions = singular_vectors(matrix, guess, rounds)
    lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions))
    return ItemVectors(directions / np.maximum(lengths, np.float32(1e-12))[:, None], lengths)


@kernel
def _cosines(
    starts: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    asked_starts: np.ndarray,
    asked: np.ndarray,
    vectors: np.ndarray,
    profiles: np.ndarray,
    out: np.ndarray,
) -> None:
    for person in range(len(starts) - 1):
        for window in range(len(out)):
            squares = broadcast(0.0)
            for tile in range(vectors.shape[1]):
                store(profiles, window, tile, broadcast(0.0))
            for entry in range(starts[person], starts[person + 1]):
                weight = weights[window, entry]
                for tile in range(vectors.shape[1] if weight != 0 else 0):
                    total = multiply_add(
                        broadcast(weight), load(vectors, items[entry], tile), load(profiles, window, tile)
                    )
                    store(profiles, window, tile, total)
            for tile in range(vectors.shape[1]):
                squares = multiply_add(load(profiles, window, tile), load(profiles, window, tile), squares)
            scale = np.float32(1 / np.sqrt(lane_sum(squares) + 1e-20))
            for entry in range(asked_starts[person], asked_starts[person + 1]):
                total = broadcast(0.0)
                for tile in range(vectors.shape[1]):
                    total = multiply_add(load(profiles, window, tile), load(vectors, asked[entry], tile), total)
                out[window, entry] = scale * lane_sum(total)


def cosines(own: Rows, weights: np.ndarray, asked: Rows, vectors: np.ndarray) -> np.ndarray:
    """(windows, asked entries): the cosine between an item and each weighted sum of the person's own items."""
    out, profiles = (
        np.empty((len(weights), len(asked.columns)), np.float32),
        blank(len(weights), vectors.shape[1] // LANES),
    )
    _cosines(own.starts, own.columns, weights, asked.starts, asked.columns, tiled(vectors), profiles, out)
    return out


@kernel
def _masses(
    starts: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    asked_starts: np.ndarray,
    asked: np.ndarray,
    vectors: np.ndarray,
    points: np.ndarray,
    out: np.ndarray,
) -> None:
    """`points` has room for a tile of own items: a row for each dimension, then one for their weights."""
    rank, one = vectors.shape[1], broadcast(1.0)
    for person in range(len(starts) - 1):
        for first in range(starts[person], starts[person + 1], LANES):
            store(points, 0, rank, broadcast(0.0))
            for lane in range(LANES if first + LANES < starts[person + 1] else starts[person + 1] - first):
                points[0, rank, lane] = weights[first + lane]
                for dimension in range(rank):
                    points[0, dimension, lane] = vectors[items[first + lane], dimension]
            for entry in range(asked_starts[person], asked_starts[person + 1]):
                even, odd, item = broadcast(0.0), broadcast(0.0), np.uint32(asked[entry])
                for half in range(np.uint64(rank // 2)):
                    at = np.uint64(half + half)
                    even = multiply_add(broadcast(vectors[item, at]), load(points, 0, at), even)
                    at += np.uint64(1)
                    odd = multiply_add(broadcast(vectors[item, at]), load(points, 0, at), odd)
                for width in range(2):
                    heights = fast_exp(broadcast(SHARPNESS[width]) * (even + odd - one))
                    out[width, entry] += lane_sum(heights * load(points, 0, rank))


def kernel_masses(own: Rows, asked: Rows, vectors: np.ndarray) -> np.ndarray:
    """(sharpnesses, asked entries): the Parzen sum over the person's own items, weighted by their values."""
    out, points = np.zeros((len(SHARPNESS), len(asked.columns)), np.float32), blank(1, vectors.shape[1] + 1)
    _masses(own.starts, own.columns, own.values, asked.starts, asked.columns, vectors, points, out)
    return out
