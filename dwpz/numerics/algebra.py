"""Products of sparse rows with dense float32 matrices. A row's result never depends on the other rows."""

from typing import NamedTuple

import numpy as np

from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank, tiled, untiled


class RowArrays(NamedTuple):
    """Rows as a kernel takes them."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def arrays_of(rows: Rows) -> RowArrays:
    return RowArrays(rows.starts, rows.columns, rows.values)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]


@kernel
def _times(rows: RowArrays, dense: np.ndarray, out: np.ndarray) -> None:
    starts, columns, values = rows
    for tile in range(dense.shape[1]):  # outermost, so that this strip of `dense` stays in the cache
        for row in range(len(out)):
            total = broadcast(0.0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total = multiply_add(broadcast(values[entry]), load(dense, columns[entry], tile), total)
            store(out, row, tile, total)


def times(rows: Rows, dense: np.ndarray) -> np.ndarray:
    """rows @ dense, several times as fast as SciPy's."""
    tiles = tiled(dense)
    out = blank(len(rows), tiles.shape[1], zeroed=False)
    _times(arrays_of(rows), tiles, out)
    return untiled(out, dense.shape[1])


@kernel
def _dots(pairs: RowArrays, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    starts, columns, _ = pairs
    for tile in range(left.shape[1]):
        for row in range(len(left)):
            own = load(left, row, tile)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                out[entry] += lane_sum(own * load(right, columns[entry], tile))


def dots(pairs: Rows, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each entry, left[its row] @ right[its column]."""
    out = np.zeros(len(pairs.columns), np.float32)
    _dots(arrays_of(pairs), tiled(left), tiled(right), out)
    return out


def side_by_side(blocks: list[Rows]) -> Rows:
    from scipy.sparse import hstack  # deferred: it is slow to import

    return Rows.from_csr(hstack([block.csr() for block in blocks], format="csr"))


def as_rows(dense: np.ndarray) -> Rows:
    rows, columns = np.nonzero(dense)
    return Rows.from_lengths(np.bincount(rows, minlength=len(dense)), columns, dense[rows, columns], dense.shape[1])


def row_sums(rows: Rows, values: np.ndarray) -> np.ndarray:
    """(rows,) float32 sums of one value for each entry."""
    sums, filled = np.zeros(len(rows), np.float32), rows.lengths > 0
    sums[filled] = np.add.reduceat(values, rows.starts[:-1][filled], dtype=np.float64)
    return sums


def column_counts(rows: Rows) -> np.ndarray:
    return np.bincount(rows.columns, minlength=rows.width)
