"""Cuts people's queries into tables that stay in the processor's cache, so that optimising over one is cheap."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dwpz.models.hybrid.rating.kernel.distances import (
    PIECE,
    DistanceTable,
    OwnPoints,
    Queries,
    TermIndex,
    fill_dense,
    fill_sources,
    fill_terms,
)
from dwpz.models.hybrid.rating.kernel.space import ItemSpace
from dwpz.numerics.algebra import arrays_of, row_sums
from dwpz.numerics.lanes import LANES
from dwpz.numerics.rows import Rows, starts_of
from dwpz.numerics.tiles import blank, tile_count

_MOST_QUERIES, _PIECE_BYTES = 256, 48 << 20
_TABLE_BYTES = 4 << 20


@dataclass(frozen=True)
class RatedPoints:
    """The ratings that each person's own sums run over."""

    residuals: Rows  # people by items, columns ascending
    tastes: np.ndarray  # (points,) float32: the base model's taste term
    biases: np.ndarray  # (points,) float32: the item's bias
    times: np.ndarray  # (points,) float32: the coordinate on the axis of time
    entries: np.ndarray  # (ratings,) bool: which of their ratings these are


@dataclass(frozen=True)
class Tabulator:
    space: ItemSpace
    counts: np.ndarray  # (items,) int32
    panel: Rows  # its users' residuals
    neighbours: int  # the most sources that anyone lists

    def table_bytes(self, points: np.ndarray, queries: np.ndarray | int) -> np.ndarray:
        return queries * (-(-points // LANES) * len(self.space.features) + 2 * tile_count(self.neighbours)) * LANES * 4

    def most_queries(self, points: np.ndarray) -> np.ndarray:
        """In one piece, for people with so many own points."""
        return np.clip(_PIECE_BYTES // self.table_bytes(points, 1), 1, _MOST_QUERIES)

    def _pieces(self, own: Rows, asked: Rows) -> np.ndarray:
        most = self.most_queries(own.lengths)
        parts = -(-asked.lengths // most)
        people = np.repeat(np.arange(len(asked)), parts)
        pieces = np.zeros(len(people), PIECE)
        first = asked.starts[people] + most[people] * (np.arange(len(people)) - starts_of(parts)[people])
        pieces["person"], pieces["first_query"] = people, first
        pieces["queries"] = np.minimum(asked.starts[people + 1] - first, most[people])
        pieces["first_point"], pieces["points"] = own.starts[people], own.lengths[people]
        pieces["tiles"] = -(-pieces["points"] // LANES)
        return pieces

    def _blank_table(self, pieces: np.ndarray, tastes: np.ndarray) -> DistanceTable:
        tiles, cells, rows = map(starts_of, (pieces["tiles"], pieces["tiles"] * pieces["queries"], pieces["queries"]))
        pieces["first_tile"], pieces["first_cell"], pieces["first_row"] = tiles[:-1], cells[:-1], rows[:-1]
        return DistanceTable(
            pieces,
            blank(tiles[-1], 3),
            blank(cells[-1], len(self.space.features), zeroed=False),
            blank(rows[-1], tile_count(self.neighbours)),
            blank(rows[-1], tile_count(self.neighbours)),
            np.empty(rows[-1], np.float32),
            tastes[pieces["first_query"][0] :][: rows[-1]],
        )

    def _term_index(self, own: Rows, tiles: int) -> TermIndex:
        space, terms = self.space, self.space.terms
        postings = 1 + int(row_sums(own, terms.lengths[own.columns]).max(initial=0))
        room = np.zeros((terms.width, 2), np.int32), np.empty(postings, np.uint32), np.empty(postings, np.float32)
        common = blank(tiles, int(space.slots.max(initial=-1)) + 1)
        return TermIndex(arrays_of(terms), space.term_blocks, space.slots, *room, common)

    def tables(
        self, points: RatedPoints, sources: Rows, asked: Rows, cold_stretch: np.ndarray
    ) -> Iterator[DistanceTable]:
        """All three have a row for each person. No row of `asked` holds an item twice; its values are taste terms."""
        space, pieces = self.space, self._pieces(points.residuals, asked)
        own = OwnPoints(points.residuals.columns, points.residuals.values, points.tastes, points.biases, points.times)
        queries = Queries(asked.columns, self.counts, np.array([cold_stretch, np.ones_like(cold_stretch)], np.float32))
        tiles = int(pieces["tiles"].max(initial=0))
        room, index = blank(tiles + 1, space.coordinates.shape[1]), self._term_index(points.residuals, tiles)
        lookup = np.full(len(self.counts), -1, np.int32), np.empty(_MOST_QUERIES + 1, np.uint64)
        groups = starts_of(self.table_bytes(pieces["points"], pieces["queries"]))[:-1] // _TABLE_BYTES
        for begin, end in pairwise([*np.flatnonzero(np.diff(groups, prepend=-1)), len(groups)]):
            table = self._blank_table(pieces[begin:end], asked.values)
            fill_dense(table, own, queries, space.coordinates, space.ends, space.timed, room)
            fill_terms(table, own, queries, index)
            fill_sources(table, queries, arrays_of(sources), arrays_of(self.panel), *lookup)
            yield table
