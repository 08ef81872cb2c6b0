"""The labelled rows in an order of their own, so that no result depends on the order in which they came."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwpz.models.labelled.features import value_bits
from dwpz.models.labelled.repeats import design_effects, earlier_twins, twins_are_copies
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most

_CHUNK = 16_384


@dataclass(frozen=True)
class LabelledRows:
    """Rows are sorted by set, then by unit."""

    inputs: np.ndarray  # (rows, inputs) float64: unscaled, NaN for a gap
    labels: np.ndarray  # (rows,) class numbers
    sets: np.ndarray  # (rows,) ascending
    units: np.ndarray  # (rows,) ascending: the rows of a unit are left out together
    weights: np.ndarray  # (rows,) how many independent rows each is worth
    keys: np.ndarray  # (rows,) uint64: for seeded draws; other rows do not change them
    classes: int
    set_count: int
    seed: int

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.searchsorted(self.sets, np.arange(self.set_count + 1))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def of_set(self, target: int) -> "LabelledRows":
        """A target of -1 has no rows."""
        return self.only(slice(self.starts[target], self.starts[target + 1]) if target >= 0 else slice(0))

    def only(self, rows: np.ndarray | slice) -> "LabelledRows":
        names = ("inputs", "labels", "sets", "units", "weights", "keys")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def independent(self) -> np.ndarray:
        """Evenly spaced rows, as many as all are worth, for the tests that take no weights. No set is lost."""
        kept = np.diff(np.ceil(np.cumsum(self.weights)), prepend=0) > 0
        kept[firsts_of(self.sets)] = True
        return np.flatnonzero(kept)

    def one_hot(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return (self.labels[rows, None] == np.arange(self.classes)).astype(np.float32)

    def folds(self, count: int) -> np.ndarray:
        """(rows,) each unit's fold."""
        firsts = firsts_of(self.units)
        drawn = (draw(self.seed, "folds", self.keys[firsts]) * count).astype(np.int64)
        return np.repeat(drawn, np.diff(firsts, append=len(self)))

    def sample(self, size: int, purpose: str, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """About `size` of these rows, or of all, sparing the rare classes; and how many rows each one stands for."""
        rows = np.arange(len(self)) if rows is None else rows
        if len(rows) <= size:
            return rows, np.ones(len(rows))
        labels = self.labels[rows]
        counts, order = np.bincount(labels), np.argsort(labels.astype(np.int16), kind="stable")
        ascending = np.sort(counts)
        quota = int(np.ceil(np.max((size - np.cumsum(ascending) + ascending) / np.arange(len(counts), 0, -1))))
        by_class = Rows.from_lengths(counts, order, np.zeros(len(rows)), len(rows))
        streams = _key(self.seed, purpose, np.arange(len(counts)))
        kept = np.sort(order[at_most(by_class, quota, streams, self.keys[rows])])
        return rows[kept], np.maximum(counts / quota, 1)[labels[kept]]

    def evidence_sample(self, size: int, purpose: str, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Like `sample`, with weights that keep the classes' proportions but claim no more rows than were drawn."""
        rows, stands_for = self.sample(size, purpose, rows)
        return rows, stands_for / stands_for.min(initial=np.inf) * self.weights[rows]


def chunks(count: int) -> Iterator[slice]:
    """Pieces small enough to expand in memory. There is at least one."""
    return (slice(first, first + _CHUNK) for first in range(0, max(count, 1), _CHUNK))


def firsts_of(numbers: np.ndarray) -> np.ndarray:
    """Where each set, or each unit, begins in this sorted array."""
    return np.flatnonzero(np.diff(numbers, prepend=-2))


def runs_of(sets: np.ndarray) -> list[slice]:
    """The stretch that each set takes up in this sorted array."""
    firsts = firsts_of(sets).tolist()
    return list(map(slice, firsts, [*firsts[1:], len(sets)]))


def _key(seed: int, purpose: str, *parts: np.ndarray) -> np.ndarray:
    return (draw(seed, purpose, *parts) * 2.0**53).astype(np.uint64)


def row_hashes(values: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """(rows,) uint64 from each row of a table, and from these other columns of whole numbers."""
    parts = ((*(other[part] for other in others), *value_bits(values[part]).T) for part in chunks(len(values)))
    return np.concatenate([_key(0, "row", *part) for part in parts])


def arrange(
    inputs: np.ndarray,
    labels: np.ndarray,
    sets: np.ndarray,
    shape: tuple[int, int],
    seed: int,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> LabelledRows:
    """Put the rows in order. `shape` counts the sets and the classes."""
    labels, sets = labels.astype(np.int64), sets.astype(np.int64)
    hashes, weights = row_hashes(inputs, labels, sets), np.ones(len(labels)) if weights is None else weights
    if groups is None:
        order = np.lexsort((weights, hashes, sets))
        firsts = np.flatnonzero(np.r_[True, np.diff(hashes[order]) != 0])
        if len(firsts) < len(order) and twins_are_copies(inputs, order[firsts]):
            order, weights = order[firsts], np.add.reduceat(weights[order], firsts)
        else:
            weights = weights[order]
        units = np.arange(len(order))
    else:
        groups = np.unique(np.unique(groups, return_inverse=True)[1] * shape[0] + sets, return_inverse=True)[1]
        contents = np.zeros(len(groups), np.uint64)  # groups are ordered by their rows, whatever they are called
        np.add.at(contents, groups, hashes)
        order = np.lexsort((weights, hashes, groups, contents[groups], sets))
        units = np.cumsum(np.diff(groups[order], prepend=-1) != 0)
        weights = weights[order] / design_effects(inputs[order].T, labels[order], sets[order], units)
    hashes = hashes[order]
    return LabelledRows(
        inputs[order],
        labels[order],
        sets[order],
        units,
        weights,
        _key(0, "key", hashes, earlier_twins(hashes)),
        shape[1],
        shape[0],
        seed,
    )
