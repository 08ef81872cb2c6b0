"""Sparse products and decompositions, on matrices whose width is a multiple of LANES."""

from ctypes import CFUNCTYPE, byref, c_int, c_void_p
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba.extending import get_cython_function_address

from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank


def tiled(matrix: np.ndarray) -> np.ndarray:
    """A (rows, width) matrix as kernels read it: (rows, width / LANES, LANES)."""
    return np.ascontiguousarray(matrix, np.float32).reshape(len(matrix), matrix.shape[1] // LANES, LANES)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]


@kernel
def _times(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray) -> None:
    for tile in range(dense.shape[1]):  # outermost, so that this strip of `dense` stays in the cache
        for row in range(len(out)):
            total = broadcast(0.0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total = multiply_add(broadcast(values[entry]), load(dense, columns[entry], tile), total)
            store(out, row, tile, total)


def times(rows: Rows, dense: np.ndarray) -> np.ndarray:
    """rows @ dense, several times as fast as SciPy's."""
    out = blank(len(rows), dense.shape[1] // LANES, zeroed=False)
    _times(rows.starts, rows.columns, rows.values, tiled(dense), out)
    return out.reshape(len(rows), dense.shape[1])


@kernel
def _dots(starts: np.ndarray, columns: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(left)):
        for entry in range(starts[row], starts[row + 1]):
            out[entry] = lane_sum(load(left, row, 0) * load(right, columns[entry], 0))


def dots(pairs: Rows, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each entry, left[its row] @ right[its column]. Both are LANES wide."""
    out = np.empty(len(pairs.columns), np.float32)
    _dots(pairs.starts, pairs.columns, tiled(left), tiled(right), out)
    return out


def side_by_side(blocks: list[Rows]) -> Rows:
    from scipy.sparse import hstack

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


@dataclass(frozen=True)
class Matrix:
    """Rows that keep their transpose."""

    rows: Rows

    @cached_property
    def columns(self) -> Rows:
        return self.rows.transpose()


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, in float32. SciPy's own wrappers of these routines would hold the GIL."""
    half, size, status = np.tril(matrix).astype(np.float32, copy=False), c_int(len(matrix)), c_int(0)
    for name in ("spotrf", "spotri") if len(matrix) else ():
        routine = CFUNCTYPE(None, *[c_void_p] * 5)(get_cython_function_address("scipy.linalg.cython_lapack", name))
        routine(b"U", byref(size), half.ctypes.data, byref(size), byref(status))
        if status.value:
            raise np.linalg.LinAlgError(f"{name} failed with status {status.value}")
    half[np.diag_indices_from(half)] /= 2
    return half + half.T


def _principal(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The axes of the vectors, longest first, and 1 / the length along each; 0 along an empty one."""
    squares, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    squares, axes = squares[::-1], axes[:, ::-1]
    real = squares > max(1e-6 * squares[0], 1e-20)
    return axes.astype(np.float32), (real / np.sqrt(np.where(real, squares, 1))).astype(np.float32)


def leading_directions(matrix: Matrix, guess: np.ndarray, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """Subspace iteration from a (columns, LANES) guess: orthonormal directions, and the matrix's stretch of each.

    Apart from a common rotation they are the leading right singular vectors. They stay as near to the guess as they
    can, so that what was learned on an orthonormal guess still fits.
    """
    directions = guess
    for _ in range(rounds):
        directions = times(matrix.columns, times(matrix.rows, directions))
        axes, inverse = _principal(directions)
        directions = directions @ ((axes * inverse) @ axes.T)
    return directions, times(matrix.rows, directions)


def singular_vectors(matrix: Matrix, guess: np.ndarray, rounds: int) -> np.ndarray:
    """(columns, LANES) the leading right singular vectors, strongest first."""
    directions, stretched = leading_directions(matrix, guess, rounds)
    return directions @ _principal(stretched)[0]
