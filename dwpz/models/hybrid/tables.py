"""Cuts people's queries into tables that stay in the processor's cache, so that optimising over one is cheap."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dwpz.models.hybrid.distances import Table, fill_crowd, fill_dense, fill_terms
from dwpz.models.hybrid.profiles import Profiles
from dwpz.models.hybrid.space import Space
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.lanes import LANES
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank

_MOST_QUERIES, _PIECE_BYTES = 256, 48 << 20
_TABLE_BYTES = 4 << 20


def _before(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


@dataclass(frozen=True)
class Tabulator:
    space: Space
    counts: np.ndarray  # (items,) int32
    crowd: Rows  # stored users' residuals

    def table_bytes(self, points: np.ndarray, queries: np.ndarray | int) -> np.ndarray:
        return queries * (-(-points // LANES) * len(self.space.names) + 2) * LANES * 4

    def most_queries(self, points: np.ndarray) -> np.ndarray:
        """In one piece, for people with so many own points."""
        return np.clip(_PIECE_BYTES // self.table_bytes(points, 1), 1, _MOST_QUERIES)

    def tables(self, profiles: Profiles, sources: Rows, asked: Rows, cold_stretch: np.ndarray) -> Iterator[Table]:
        """All three have a row for each person. No row of `asked` holds an item twice; its values are taste terms."""
        space, terms, residuals = self.space, self.space.terms, profiles.residuals
        most = self.most_queries(residuals.lengths)
        parts = -(-asked.lengths // most)
        people = np.repeat(np.arange(len(asked)), parts)
        first = asked.starts[people] + most[people] * (np.arange(len(people)) - _before(parts)[people])
        queries, points = np.minimum(asked.starts[people + 1] - first, most[people]), residuals.lengths[people]
        tiles = -(-points // LANES)
        plan = np.column_stack([people, first, queries, residuals.starts[people], points, tiles])
        groups = _before(self.table_bytes(points, queries)) // _TABLE_BYTES

        stretch = np.array([cold_stretch, np.ones(len(cold_stretch))], np.float32)
        room = blank(int(tiles.max(initial=0)), space.coordinates.shape[1])
        postings = 1 + int(row_sums(residuals, terms.lengths[residuals.columns]).max(initial=0))
        index = np.zeros((terms.width, 2), np.int32), np.empty(postings, np.uint32), np.empty(postings, np.float32)
        common = blank(len(room), int(space.slots.max(initial=-1)) + 1)
        lookup = np.full(asked.width, -1, np.int32), np.empty(_MOST_QUERIES + 1, np.uint64)
        for begin, end in pairwise([*np.flatnonzero(np.diff(groups, prepend=-1)), len(groups)]):
            sizes = np.array([tiles[begin:end], tiles[begin:end] * queries[begin:end], queries[begin:end]])
            own, cells, rows = sizes.sum(axis=1)
            table = Table(
                np.column_stack([plan[begin:end], *map(_before, sizes)]).copy(),
                blank(own, 2),
                blank(cells, len(space.names), zeroed=False),
                blank(rows, 2),
                np.empty(rows, np.float32),
                asked.values[first[begin] :][:rows],
            )
            items, wanted, counts, crowd = residuals.columns, asked.columns, self.counts, self.crowd
            fill_dense(
                table,
                items,
                residuals.values,
                profiles.tastes,
                wanted,
                space.coordinates,
                space.ends,
                counts,
                stretch,
                room,
            )
            vectors = terms.starts, terms.columns, terms.values, space.term_blocks, space.slots
            fill_terms(table, items, wanted, *vectors, counts, stretch, *index, common)
            others = sources.starts, sources.columns, crowd.starts, crowd.columns, crowd.values
            fill_crowd(table, wanted, *others, counts, *lookup)
            yield table
