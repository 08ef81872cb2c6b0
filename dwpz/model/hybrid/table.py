"""Everything that the Parzen sums read at some queries, worked out once so that optimising is cheap."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dwpz.model.engine.jit import kernel
from dwpz.model.engine.lanes import LANES, load, multiply_add, spread, store
from dwpz.model.engine.tiles import blank
from dwpz.model.hybrid.space import Space
from dwpz.model.rows import Rows

SOURCE_TILES = 2
SOURCES = SOURCE_TILES * LANES  # other users listed for each person
_ABSENT = 1e20  # the distance of padding, and of the query's own rating
_MOST_QUERIES = 256  # in one piece
_TABLE_BYTES = 3 << 20  # small enough to stay in the processor's cache


class Table(NamedTuple):
    """Pieces, each a run of one person's queries."""

    people: np.ndarray  # (pieces,) int64
    queries: np.ndarray  # (pieces + 1,) int64: where each piece's entries begin among those asked
    own_tiles: np.ndarray  # (pieces + 1,) int64: where it begins in `own`
    cells: np.ndarray  # (pieces + 1,) int64: where it begins in `distances`
    own: np.ndarray  # (tiles, 1, LANES): the person's residuals
    distances: np.ndarray  # (queries times tiles, blocks, LANES): squared, from each query to each own point
    crowd: np.ndarray  # (queries, 2 SOURCE_TILES, LANES): each source's residual for the item, then 1 if it has one


@kernel
def _dense_distances(
    table: Table,
    piece: int,
    items: np.ndarray,
    asked: np.ndarray,
    coordinates: np.ndarray,
    ends: np.ndarray,
    room: Table,
) -> None:
    tiles, distances = table.own_tiles[piece + 1] - table.own_tiles[piece], table.distances
    for point in range(len(items)):
        for axis in range(coordinates.shape[1]):
            room[point // LANES, axis, point % LANES] = coordinates[items[point], axis]
    cell = table.cells[piece]
    for item in asked:
        for tile in range(tiles):
            first = 0
            for block in range(len(ends)):
                total = spread(0.0)
                for axis in range(np.uint64(first), np.uint64(ends[block])):
                    difference = load(room, tile, axis) - spread(coordinates[np.uint64(item), axis])
                    total = multiply_add(difference, difference, total)
                store(distances, cell, block, total)
                first = ends[block]
            for block in range(len(ends), distances.shape[1]):
                store(distances, cell, block, spread(1.0))
            cell += 1
        for lane in range(len(items) - (tiles - 1) * LANES, LANES if tiles else 0):
            distances[cell - 1, 0, lane] = _ABSENT


@kernel
def _term_distances(
    table: Table,
    piece: int,
    items: np.ndarray,
    asked: np.ndarray,
    starts: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    term_blocks: np.ndarray,
    spans: np.ndarray,
    places: np.ndarray,
    amounts: np.ndarray,
) -> None:
    """Take off the cosines, through an index of the person's own terms. `spans` is all zero before and after."""
    tiles, blocks = table.own_tiles[piece + 1] - table.own_tiles[piece], table.distances.shape[1]
    for item in items:
        for entry in range(starts[item], starts[item + 1]):
            spans[terms[entry], 1] += 1
    used = 1
    for point in range(len(items)):
        for entry in range(starts[items[point]], starts[items[point] + 1]):
            term = terms[entry]
            if spans[term, 0] == 0:  # first met: the count becomes the end of the filled part
                spans[term, 0], spans[term, 1], used = used, used, used + spans[term, 1]
            places[spans[term, 1]] = (point // LANES * blocks + term_blocks[term]) * LANES + point % LANES
            amounts[spans[term, 1]] = weights[entry]
            spans[term, 1] += 1
    flat = table.distances.flat
    for query in range(len(asked)):
        origin = np.uint64((table.cells[piece] + query * tiles) * blocks * LANES)
        for entry in range(np.uint64(starts[asked[query]]), np.uint64(starts[asked[query] + 1])):
            term, weight = np.uint32(terms[entry]), weights[entry]
            for match in range(np.uint64(spans[term, 0]), np.uint64(spans[term, 1])):
                flat[origin + places[match]] -= weight * amounts[match]
    for item in items:
        for entry in range(starts[item], starts[item + 1]):
            spans[terms[entry], 0] = spans[terms[entry], 1] = 0
