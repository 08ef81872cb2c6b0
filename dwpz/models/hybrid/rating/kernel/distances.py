"""Kernels that fill a table: distances from queries to a person's own points, and what sources made of each query."""

from typing import NamedTuple

import numpy as np

from dwpz.numerics.algebra import RowArrays
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, load, multiply_add, store

_ABSENT = 1e20  # the distance of padding, and of a query from its own rating

# A piece is a run of one person's queries. A cell is one query against one tile of own points.
_IN_INPUTS = ("person", "first_query", "queries", "first_point", "points", "tiles")
_IN_TABLE = ("first_tile", "first_cell", "first_row")
PIECE = np.dtype([(name, np.int64) for name in (*_IN_INPUTS, *_IN_TABLE)])


class DistanceTable(NamedTuple):
    pieces: np.ndarray  # (pieces,) PIECE
    own: np.ndarray  # (tiles, 3, LANES): at each own point the residual, the base model's taste term and its bias
    distances: np.ndarray  # (cells, blocks, LANES) squared
    said: np.ndarray  # (rows, source tiles, LANES): each source's residual for a query
    present: np.ndarray  # the same shape: 1 where a source has one
    unlisted: np.ndarray  # (rows,) float32: how many who rated the query are not listed
    tastes: np.ndarray  # (rows,) float32: the base model's taste term at the query


class OwnPoints(NamedTuple):
    """(points,) arrays, with each person's items ascending."""

    items: np.ndarray
    residuals: np.ndarray
    tastes: np.ndarray
    biases: np.ndarray
    times: np.ndarray  # the coordinate on the axis of time, where the present is 0


class Queries(NamedTuple):
    items: np.ndarray  # (queries,)
    counts: np.ndarray  # (items,) how many users rated each
    stretch: np.ndarray  # (2, blocks): what multiplies the distances from an item that nobody rated, then from others


class TermIndex(NamedTuple):
    """The items' terms, and room for an index of one person's."""

    vectors: RowArrays
    blocks: np.ndarray  # (terms,)
    slots: np.ndarray  # (terms,) a term with a slot would match too many points for the index to pay
    spans: np.ndarray  # (terms, 2): each term's part of `places` and `amounts`; all zero between pieces
    places: np.ndarray
    amounts: np.ndarray
    common: np.ndarray  # (tiles, slots, LANES): the own points' weights on the terms that have a slot


@kernel
def fill_dense(
    table: DistanceTable,
    own: OwnPoints,
    queries: Queries,
    coordinates: np.ndarray,
    ends: np.ndarray,
    timed: bool,
    room: np.ndarray,
) -> None:
    """A query lies in the present, unless the person has rated it. Then it is left out, and lies at that time."""
    distances, stretch, axes = table.distances, queries.stretch, coordinates.shape[1]
    here = room[-1].flat
    for piece in table.pieces:
        first, points, cell = piece.first_point, piece.points, piece.first_cell
        for point in range(points):
            tile, lane, item = point // LANES, point % LANES, np.uint32(own.items[first + point])
            table.own[piece.first_tile + tile, 0, lane] = own.residuals[first + point]
            table.own[piece.first_tile + tile, 1, lane] = own.tastes[first + point]
            table.own[piece.first_tile + tile, 2, lane] = own.biases[first + point]
            for axis in range(axes):
                room[tile, axis, lane] = coordinates[item, axis]
            if timed:
                room[tile, axes - 1, lane] = own.times[first + point]
        for query in range(piece.first_query, piece.first_query + piece.queries):
            item, low, high = np.uint32(queries.items[query]), 0, points
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if own.items[first + middle] < item else (low, middle)
            rated, warm = low < points and own.items[first + low] == item, 1 if queries.counts[item] else 0
            for axis in range(axes):
                here[axis] = coordinates[item, axis]
            if timed and rated:
                here[axes - 1] = own.times[first + low]
            for tile in range(piece.tiles):
                begin = np.uint64(0)
                for block in range(distances.shape[1]):
                    total = broadcast(1.0 if block >= len(ends) else 0.0)
                    end = np.uint64(ends[block]) if block < len(ends) else begin
                    for axis in range(begin, end):
                        difference = load(room, tile, axis) - broadcast(here[axis])
                        total = multiply_add(difference, difference, total)
                    store(distances, cell + tile, block, total * broadcast(stretch[warm, block]))
                    begin = end
            for point in range(points, piece.tiles * LANES):
                distances[cell + piece.tiles - 1, 0, point % LANES] = _ABSENT
            if rated:
                distances[cell + low // LANES, 0, low % LANES] = _ABSENT
            cell += piece.tiles


@kernel
def _index_terms(index: TermIndex, items: np.ndarray, tiles: int, blocks: int) -> None:
    (starts, terms, weights), term_blocks, slots, spans, places, amounts, common = index
    for item in items:
        for entry in range(starts[item], starts[item + 1]):
            spans[terms[entry], 1] += 1
    for tile in range(tiles):
        for slot in range(common.shape[1]):
            store(common, tile, slot, broadcast(0.0))
    used = 1
    for point in range(len(items)):
        for entry in range(starts[items[point]], starts[items[point] + 1]):
            term = np.uint32(terms[entry])
            if slots[term] >= 0:
                common[point // LANES, slots[term], point % LANES] = weights[entry]
                continue
            if spans[term, 0] == 0:  # first met: its count becomes the end of its filled part
                spans[term, 0], spans[term, 1], used = used, used, used + spans[term, 1]
            places[spans[term, 1]] = (point // LANES * blocks + term_blocks[term]) * LANES + point % LANES
            amounts[spans[term, 1]] = weights[entry]
            spans[term, 1] += 1


@kernel
def fill_terms(table: DistanceTable, own: OwnPoints, queries: Queries, index: TermIndex) -> None:
    """Take off the cosines."""
    (starts, terms, weights), term_blocks, slots, spans, places, amounts, common = index
    distances, blocks, flat = table.distances, table.distances.shape[1], table.distances.flat
    for piece in table.pieces:
        items = own.items[piece.first_point : piece.first_point + piece.points]
        _index_terms(index, items, piece.tiles, blocks)
        for query in range(piece.queries):
            item, cell = queries.items[piece.first_query + query], piece.first_cell + query * piece.tiles
            origin, warm = np.uint64(cell * blocks * LANES), 1 if queries.counts[item] else 0
            for entry in range(starts[item], starts[item + 1]):
                term = np.uint32(terms[entry])
                block, slot = term_blocks[term], slots[term]
                weight = -weights[entry] * queries.stretch[warm, block]
                if slot >= 0:
                    for tile in range(piece.tiles):
                        before = load(distances, cell + tile, block)
                        store(
                            distances,
                            cell + tile,
                            block,
                            multiply_add(broadcast(weight), load(common, tile, slot), before),
                        )
                    continue
                for posting in range(np.uint64(spans[term, 0]), np.uint64(spans[term, 1])):
                    flat[origin + places[posting]] += weight * amounts[posting]
        for item in items:
            for entry in range(starts[item], starts[item + 1]):
                spans[terms[entry], 0] = spans[terms[entry], 1] = 0


@kernel
def fill_sources(
    table: DistanceTable, queries: Queries, sources: RowArrays, panel: RowArrays, rows: np.ndarray, matches: np.ndarray
) -> None:
    """A piece asks for no item twice. `rows` has one entry for each item, and is all -1 before and after."""
    starts, items, residuals = panel
    for piece in table.pieces:
        wanted = queries.items[piece.first_query : piece.first_query + piece.queries]
        for query in range(len(wanted)):
            rows[wanted[query]] = piece.first_row + query
            table.unlisted[piece.first_row + query] = queries.counts[wanted[query]]
        first = sources.starts[piece.person]
        for slot in range(sources.starts[piece.person + 1] - first):
            source, found = sources.columns[first + slot], np.uint64(0)
            for entry in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                matches[found] = entry  # a branch here would be mispredicted
                found += np.uint64(rows[np.uint32(items[entry])] >= 0)
            for match in range(found):
                row = np.uint32(rows[np.uint32(items[matches[match]])])
                table.said[row, slot // LANES, slot % LANES] = residuals[matches[match]]
                table.present[row, slot // LANES, slot % LANES] = 1.0
                table.unlisted[row] -= 1.0
        for item in wanted:
            rows[item] = -1
