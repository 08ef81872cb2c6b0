"""The stored unit vectors most similar to a query: among all of them, or past a few thousand, among the nearest cells.

Vectors are rounded to whole numbers small enough that float32 adds their products exactly. A similarity is then right
to about 0.0003, and the same to the last bit however the matrix product is blocked or whoever else is in the call.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import exactly, kernel

EXACT_UP_TO = 4096
_GRID = 4000.0  # its square is below 2**24
_CELL = 256  # rows, on average
_LARGEST_CELL = 2 * _CELL
_FEWEST_PROBES, _MOST_PROBES = 16, 64  # between them, one cell in 32
_PRODUCTS_AT_ONCE = 2**21
_ROW_BITS = 32
_LAST_ROW = 2**_ROW_BITS - 1
_NOTHING = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Index:
    vectors: Annotated[np.ndarray, Array("rows, dimensions", "int16", "The rounded vectors, cell after cell.")]
    rows: Annotated[np.ndarray, Array("rows", "int32", "The number of each.")]
    starts: Annotated[np.ndarray, Array("cells + 1", "int64", "Where each cell begins.")]
    centres: Annotated[np.ndarray, Array("cells, dimensions", "int16", "The direction of each cell.")]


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


@kernel
def _keep_best(products: np.ndarray, rows: np.ndarray, askers: np.ndarray, keys: np.ndarray) -> None:
    """Each asker's keys are a heap with the lowest on top. A key is the similarity, then the complement of the row."""
    size = keys.shape[1]
    for visit in range(len(askers)):
        heap, similarities = keys[askers[visit]], products[visit]
        lowest = np.float32(heap[0] >> _ROW_BITS)
        for place in range(len(rows)):
            if similarities[place] < lowest:
                continue
            key = np.int64(similarities[place]) << _ROW_BITS | _LAST_ROW - rows[place]
            if key < heap[0]:
                continue
            slot, child = 0, 1
            while child < size:
                child += heap[min(child + 1, size - 1)] < heap[child]
                if heap[child] > key:
                    break
                heap[slot], slot, child = heap[child], child, 2 * child + 1
            heap[slot] = key
            lowest = np.float32(heap[0] >> _ROW_BITS)


def _visit(keys: np.ndarray, askers: np.ndarray, queries: np.ndarray, vectors: np.ndarray, rows: np.ndarray) -> None:
    _keep_best(queries[askers] @ vectors.astype(np.float32).T, exactly(rows, np.int32), askers, keys)


def _rows_of(keys: np.ndarray) -> np.ndarray:
    return (~keys).astype(np.int32)


def _probe(index: Index, queries: np.ndarray, probes: int, keys: np.ndarray) -> None:
    nearest = np.full((len(queries), probes), _NOTHING)
    _visit(nearest, np.arange(len(queries)), queries, index.centres, np.arange(len(index.centres)))
    cells = _rows_of(nearest).ravel()
    order = np.argsort(cells, kind="stable")
    for visits in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        span = slice(*index.starts[cells[visits[0]] :][:2])
        _visit(keys, visits // probes, queries, index.vectors[span], index.rows[span])


def search(index: Index, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """(queries, min(k, rows)) int32 rows and float32 similarities, most similar first, ties to the lower row.

    Queries have length at most 1. Should the cells that a query visits hold too few rows, -1 and 0 fill its list.
    """
    k, cells = min(k, len(index.rows)), len(index.centres)
    keys, grid = np.full((len(queries), k), _NOTHING), _rounded(queries)
    probes = min(max(_FEWEST_PROBES, min(cells // 32, _MOST_PROBES), 4 * k // _CELL), cells)
    for part in _chunks(len(queries) if k else 0, max(cells, int(np.diff(index.starts).max(initial=0)))):
        _probe(index, grid[part], probes, keys[part])
    keys = np.sort(keys, axis=1)[:, ::-1]
    similarities = np.where(keys == _NOTHING, 0, keys >> _ROW_BITS) / _GRID**2
    return _rows_of(keys), similarities.astype(np.float32)
