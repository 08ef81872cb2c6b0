"""The labelled rows in an order of their own, so that no result depends on the order in which they came."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwpz.models.multisite.repeats import row_shares
from dwpz.numerics.draws import draw

_CHUNK = 16_384


@dataclass(frozen=True)
class Labelled:
    """Rows are sorted by set, then by unit."""

    table: np.ndarray  # (all rows, features) unscaled, NaN for a gap; may hold rows that are not learned from
    positions: np.ndarray  # (rows,) where each row is in `table`
    labels: np.ndarray  # (rows,) class numbers
    sets: np.ndarray  # (rows,) ascending
    units: np.ndarray  # (rows,) ascending: the rows of a unit are left out together
    shares: np.ndarray  # (rows,) how much of an independent row each is worth
    classes: int
    set_count: int
    seed: int

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.searchsorted(self.sets, np.arange(self.set_count + 1))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def rows_of(self, target: int) -> np.ndarray:
        """A target of -1 has no rows."""
        return np.arange(self.starts[target], self.starts[target + 1]) if target >= 0 else np.arange(0)

    def only(self, rows: np.ndarray) -> "Labelled":
        parts = {name: getattr(self, name)[rows] for name in ("positions", "labels", "sets", "units", "shares")}
        return replace(self, **parts)

    def independent(self) -> np.ndarray:
        """Evenly spaced rows, as many as all are worth, for the tests that take no weights. No set is lost."""
        kept = np.diff(np.ceil(np.cumsum(self.shares, dtype=np.float64)), prepend=0) > 0
        kept[firsts_of(self.sets)] = True
        return np.flatnonzero(kept)

    def one_hot(self, rows: np.ndarray) -> np.ndarray:
        return (self.labels[rows, None] == np.arange(self.classes)).astype(np.float32)

    def sample(self, rows: np.ndarray, size: int, purpose: str) -> tuple[np.ndarray, np.ndarray]:
        """About `size` of these rows, sparing the rare classes, and how many rows each one stands for."""
        if len(rows) <= size:
            return rows, np.ones(len(rows))
        counts = np.bincount(self.labels[rows])
        ascending = np.sort(counts)
        quota = np.max((size - np.cumsum(ascending) + ascending) / np.arange(len(counts), 0, -1))
        chance = np.minimum(quota / counts[self.labels[rows]], 1.0)
        kept = draw(self.seed, purpose, rows) < chance
        return rows[kept], 1 / chance[kept]


def chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Pieces small enough to expand in memory. There is at least one."""
    return (rows[first : first + _CHUNK] for first in range(0, max(len(rows), 1), _CHUNK))


def firsts_of(numbers: np.ndarray) -> np.ndarray:
    """Where each set, or each unit, begins in this sorted array."""
    return np.flatnonzero(np.diff(numbers, prepend=-1))


def runs_of(sets: np.ndarray) -> list[slice]:
    """The stretch that each set takes up in this sorted array."""
    firsts = firsts_of(sets)
    return list(map(slice, firsts, [*firsts[1:], len(sets)]))


def _fingerprints(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    bits = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
    return draw(0, "row", labels, *bits.T)


def arrange(
    table: np.ndarray,
    positions: np.ndarray,
    labels: np.ndarray,
    sets: np.ndarray,
    groups: np.ndarray | None,
    shape: tuple[int, int],
    seed: int,
) -> Labelled:
    """Put the rows of `table` at `positions` in order. `shape` counts the sets and the classes."""
    everything = np.arange(len(positions))
    prints = np.concatenate([_fingerprints(table[positions[part]], labels[part]) for part in chunks(everything)])
    if groups is None:
        order, units = np.lexsort((prints, sets)), everything
    else:
        groups = np.unique(groups, return_inverse=True)[1]
        groups = np.unique(groups * shape[0] + sets, return_inverse=True)[1]
        least = np.ones(len(groups))  # groups are ordered by their content too, whatever they are called
        np.minimum.at(least, groups, prints)
        order = np.lexsort((prints, groups, least[groups], sets))
        units = np.cumsum(np.diff(groups[order], prepend=-1) != 0)
    positions, labels, sets = positions[order], labels[order].astype(np.int64), sets[order].astype(np.int64)
    shares = row_shares((column[positions] for column in table.T), labels, sets, units)
    return Labelled(table, positions, labels, sets, units, shares, shape[1], shape[0], seed)
