"""Kernels that fill a table: distances from queries to a person's own points, and what sources made of each query."""

from typing import NamedTuple

import numpy as np

from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, load, multiply_add, store

SOURCES = LANES  # other users listed for each person
_ABSENT = 1e20  # the distance of padding, and of a query from its own rating

# A piece is a run of one person's queries. These are the columns of an int64 array with one row for each.
PERSON, FIRST_QUERY, QUERIES, FIRST_POINT, POINTS, TILES, FIRST_TILE, FIRST_CELL, FIRST_ROW = range(9)


class Table(NamedTuple):
    pieces: np.ndarray
    own: np.ndarray  # (tiles, 2, LANES): at each own point the residual, then the start's taste term
    distances: np.ndarray  # (cells, blocks, LANES) squared; a cell is one query against one tile of own points
    crowd: np.ndarray  # (rows, 2, SOURCES): each source's residual for a query, then 1 if it has one
    unlisted: np.ndarray  # (rows,) float32: how many who rated the query are not listed
    tastes: np.ndarray  # (rows,) float32: the start's taste term at the query


@kernel
def fill_dense(
    table: Table,
    items: np.ndarray,
    residuals: np.ndarray,
    tastes: np.ndarray,
    asked: np.ndarray,
    coordinates: np.ndarray,
    ends: np.ndarray,
    counts: np.ndarray,
    stretch: np.ndarray,
    room: np.ndarray,
) -> None:
    """Row 0 of `stretch` multiplies each block's distances from a query that nobody has rated, row 1 the others'."""
    pieces, own, distances = table.pieces, table.own, table.distances
    for piece in pieces:
        first, points, cell = piece[FIRST_POINT], piece[POINTS], piece[FIRST_CELL]
        for point in range(points):
            own[piece[FIRST_TILE] + point // LANES, 0, point % LANES] = residuals[first + point]
            own[piece[FIRST_TILE] + point // LANES, 1, point % LANES] = tastes[first + point]
            for axis in range(coordinates.shape[1]):
                room[point // LANES, axis, point % LANES] = coordinates[np.uint32(items[first + point]), axis]
        for query in range(piece[FIRST_QUERY], piece[FIRST_QUERY] + piece[QUERIES]):
            item = np.uint32(asked[query])
            warm = 1 if counts[item] else 0
            for tile in range(piece[TILES]):
                begin = np.uint64(0)
                for block in range(distances.shape[1]):
                    total = broadcast(1.0 if block >= len(ends) else 0.0)
                    end = np.uint64(ends[block]) if block < len(ends) else begin
                    for axis in range(begin, end):
                        difference = load(room, tile, axis) - broadcast(coordinates[item, axis])
                        total = multiply_add(difference, difference, total)
                    store(distances, cell + tile, block, total * broadcast(stretch[warm, block]))
                    begin = end
            for point in range(points, piece[TILES] * LANES):
                distances[cell + piece[TILES] - 1, 0, point % LANES] = _ABSENT
            low, high = 0, points
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if items[first + middle] < item else (low, middle)
            if low < points and items[first + low] == item:
                distances[cell + low // LANES, 0, low % LANES] = _ABSENT
            cell += piece[TILES]


@kernel
def fill_terms(
    table: Table,
    items: np.ndarray,
    asked: np.ndarray,
    starts: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    term_blocks: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    stretch: np.ndarray,
    spans: np.ndarray,
    places: np.ndarray,
    amounts: np.ndarray,
    common: np.ndarray,
) -> None:
    """Take off the cosines, through an index of the person's own terms. `spans` is all zero before and after.

    A term with a slot would match too many points for that to pay, and gets a row of `common` instead.
    """
    distances, blocks, flat = table.distances, table.distances.shape[1], table.distances.flat
    for piece in table.pieces:
        own, used = items[piece[FIRST_POINT] : piece[FIRST_POINT] + piece[POINTS]], 1
        for item in own:
            for entry in range(starts[item], starts[item + 1]):
                spans[terms[entry], 1] += 1
        for tile in range(piece[TILES]):
            for slot in range(common.shape[1]):
                store(common, tile, slot, broadcast(0.0))
        for point in range(len(own)):
            for entry in range(starts[own[point]], starts[own[point] + 1]):
                term = terms[entry]
                if slots[term] >= 0:
                    common[point // LANES, slots[term], point % LANES] = weights[entry]
                    continue
                if spans[term, 0] == 0:  # first met: its count becomes the end of its filled part
                    spans[term, 0], spans[term, 1], used = used, used, used + spans[term, 1]
                places[spans[term, 1]] = (point // LANES * blocks + term_blocks[term]) * LANES + point % LANES
                amounts[spans[term, 1]] = weights[entry]
                spans[term, 1] += 1
        for query in range(piece[QUERIES]):
            item = asked[piece[FIRST_QUERY] + query]
            cell = piece[FIRST_CELL] + query * piece[TILES]
            origin = np.uint64(cell * blocks * LANES)
            for entry in range(starts[item], starts[item + 1]):
                term = np.uint32(terms[entry])
                block, slot = term_blocks[term], slots[term]
                weight = weights[entry] * stretch[1 if counts[item] else 0, block]
                if slot >= 0:
                    for tile in range(piece[TILES]):
                        before = load(distances, cell + tile, block)
                        store(
                            distances,
                            cell + tile,
                            block,
                            multiply_add(broadcast(-weight), load(common, tile, slot), before),
                        )
                    continue
                for match in range(np.uint64(spans[term, 0]), np.uint64(spans[term, 1])):
                    flat[origin + places[match]] -= weight * amounts[match]
        for item in own:
            for entry in range(starts[item], starts[item + 1]):
                spans[terms[entry], 0] = spans[terms[entry], 1] = 0


@kernel
def fill_crowd(
    table: Table,
    asked: np.ndarray,
    source_starts: np.ndarray,
    sources: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    residuals: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    matches: np.ndarray,
) -> None:
    """A piece asks for no item twice. `rows` has one entry for each item, and is all -1 before and after."""
    pieces, crowd, unlisted = table.pieces, table.crowd, table.unlisted
    for piece in pieces:
        wanted = asked[piece[FIRST_QUERY] : piece[FIRST_QUERY] + piece[QUERIES]]
        for query in range(len(wanted)):
            rows[wanted[query]] = piece[FIRST_ROW] + query
            unlisted[piece[FIRST_ROW] + query] = counts[wanted[query]]
        first = source_starts[piece[PERSON]]
        for slot in range(source_starts[piece[PERSON] + 1] - first):
            source, found = sources[first + slot], np.uint64(0)
            for entry in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                matches[found] = entry  # a branch here would be mispredicted
                found += np.uint64(rows[np.uint32(items[entry])] >= 0)
            for match in range(found):
                row = np.uint32(rows[np.uint32(items[matches[match]])])
                crowd[row, 0, slot], crowd[row, 1, slot] = residuals[matches[match]], 1.0
                unlisted[row] -= 1.0
        for item in wanted:
            rows[item] = -1
