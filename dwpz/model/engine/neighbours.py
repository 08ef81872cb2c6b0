"""The stored unit vectors most similar to a query: among all of them, or past a few thousand, among the nearest cells.

Vectors are rounded to whole numbers small enough that float32 adds their products exactly. A similarity is then right
to about 0.0003, and the same to the last bit however the matrix product is blocked or whoever else is in the call.
"""

from dataclasses import dataclass

import numpy as np

EXACT_UP_TO = 4096
_GRID = 4000.0  # its square is below 2**24
_CELL = 256  # rows, on average
_LARGEST_CELL = 2 * _CELL
_FEWEST_PROBES, _MOST_PROBES = 16, 64  # between them, one cell in 32
_PRODUCTS_AT_ONCE = 2**21
_ROW_BITS = 32
_NOTHING = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Index:
    vectors: np.ndarray  # (rows, dimensions) int16, cell after cell
    rows: np.ndarray  # (rows,) int32: the number of each
    starts: np.ndarray  # (cells + 1,) int64
    centres: np.ndarray  # (cells, dimensions) int16


def _rounded(vectors: np.ndarray) -> np.ndarray:
    return np.rint(np.asarray(vectors, np.float32) * np.float32(_GRID))


def _directions(sums: np.ndarray) -> np.ndarray:
    return _rounded(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1.0))


def _chunks(count: int, width: int) -> list[slice]:
    size = max(_PRODUCTS_AT_ONCE // max(width, 1), 1)
    return [slice(first, first + size) for first in range(0, count, size)]


def _grouped(vectors: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their nearest centre, and where each centre's rows start, if it has any."""
    cells = np.concatenate([(vectors[part] @ centres.T).argmax(axis=1) for part in _chunks(len(vectors), len(centres))])
    order = np.argsort(cells, kind="stable")
    return order, np.flatnonzero(np.diff(cells[order], prepend=-1))


def build_index(vectors: np.ndarray) -> Index:
    """From (rows, dimensions) vectors of length at most 1. Cells come from spherical k-means on a sample."""
    grid, count = _rounded(vectors), len(vectors)
    order, firsts = np.arange(count), np.zeros(min(count, 1), np.int64)
    if count > EXACT_UP_TO:
        sample = grid[np.random.default_rng(0).permutation(count)[: count // 8]]
        centres = sample[: count // _CELL]
        for _ in range(5):
            order, firsts = _grouped(sample, centres)
            centres = _directions(np.add.reduceat(sample[order], firsts, dtype=np.float64))
        order, firsts = _grouped(grid, centres)
        spans = zip(firsts, [*firsts[1:], count], strict=True)
        firsts = np.concatenate([np.arange(first, end, _LARGEST_CELL) for first, end in spans])
    grid = grid[order]
    centres = _directions(np.add.reduceat(grid, firsts))
    return Index(grid.astype(np.int16), order.astype(np.int32), np.append(firsts, count), centres.astype(np.int16))


def _largest(keys: np.ndarray, k: int) -> np.ndarray:
    if k < keys.shape[1]:
        keys.partition(-k, axis=1)
    return keys[:, -k:]


def _best(queries: np.ndarray, vectors: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray:
    """Up to k keys for each query, unordered. A key is the similarity, then the complement of the row's number."""
    keys = (queries @ vectors.astype(np.float32).T).astype(np.int64)
    keys <<= _ROW_BITS
    keys |= ~rows.astype(np.uint32)
    return _largest(keys, k)


def _rows_of(keys: np.ndarray) -> np.ndarray:
    return (~keys).astype(np.int32)


def _probe(index: Index, queries: np.ndarray, k: int, probes: int) -> np.ndarray:
    cells = _rows_of(_best(queries, index.centres, np.arange(len(index.centres)), probes)).ravel()
    found = np.full((len(cells), min(k, int(np.diff(index.starts).max()))), _NOTHING)
    order = np.argsort(cells, kind="stable")
    for visits in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        span = slice(*index.starts[cells[visits[0]] :][:2])
        keys = _best(queries[visits // probes], index.vectors[span], index.rows[span], k)
        found[visits, : keys.shape[1]] = keys
    return _largest(found.reshape(len(queries), -1), k)


def search(index: Index, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """(queries, min(k, rows)) int32 rows and float32 similarities, most similar first, ties to the lower row.

    Queries have length at most 1. Should the cells that a query visits hold too few rows, -1 and 0 fill its list.
    """
    k, cells = min(k, len(index.rows)), len(index.centres)
    keys, grid = np.full((len(queries), k), _NOTHING), _rounded(queries)
    probes = min(max(_FEWEST_PROBES, min(cells // 32, _MOST_PROBES), 4 * k // _CELL), cells)
    width = len(index.rows) if cells == 1 else max(cells, probes * min(k, _LARGEST_CELL))
    for part in _chunks(len(queries) if k else 0, width):
        best = _best(grid[part], index.vectors, index.rows, k) if cells == 1 else _probe(index, grid[part], k, probes)
        keys[part, : best.shape[1]] = np.sort(best, axis=1)[:, ::-1]
    similarities = np.where(keys == _NOTHING, 0, keys >> _ROW_BITS) / _GRID**2
    return _rows_of(keys), similarities.astype(np.float32)
