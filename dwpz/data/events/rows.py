"""Events as they were delivered, in columns of numbers. Each row says which nights brought it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated

import numpy as np

from dwpz.data.ids import TEXT
from dwpz.numerics.declarations import Array

UNKNOWN_TIME = -np.inf  # unlike NaN it equals itself, and sorts first
_LEADING = ("users", "times", "baskets", "items")
CONTENT = (*_LEADING, "values", "kinds")
IDENTITY = (*CONTENT, "ids", "copies")


def constant(value: float, dtype: type | np.dtype, length: int) -> np.ndarray:
    """A column that takes no memory, and that sorting and comparing skip."""
    return np.broadcast_to(np.array(value, dtype), length)


def is_constant(column: np.ndarray) -> bool:
    return column.strides == (0,)


def bits(column: np.ndarray) -> np.ndarray:
    """The column as integers, among which a NaN equals a NaN."""
    return column.view(f"u{column.itemsize}")


def hashed(*columns: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row. Stores keep sums of it, so it must stay the same on every machine."""
    state = np.full(len(columns[0]), 0x9E3779B97F4A7C15, np.uint64)
    for column in (*map(bits, columns), np.zeros(1, np.uint64)):
        state ^= column
        state *= np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(29)
    return state


@dataclass(frozen=True)
class EventRows:
    """In order means sorted by IDENTITY and then by night, so that the deliveries of one event are neighbours."""

    users: np.ndarray  # uint64 keys
    times: np.ndarray  # float64, or UNKNOWN_TIME
    baskets: np.ndarray  # uint64 keys, or 0
    items: np.ndarray  # int32 positions in a catalogue
    values: np.ndarray  # float32
    kinds: np.ndarray  # uint64 keys of the event types' names, or 0
    ids: np.ndarray  # uint64 keys of the event ids, or 0
    copies: np.ndarray  # int64: tells apart rows that are otherwise equal, yet are separate events
    first: np.ndarray  # int32: every night from `first` to `last` brought this event
    last: np.ndarray

    @staticmethod
    def empty() -> EventRows:
        kinds = (np.uint64, np.float64, np.uint64, np.int32, np.float32, np.uint64, np.uint64, np.int64)
        return EventRows(*(np.zeros(0, kind) for kind in (*kinds, np.int32, np.int32)))

    @staticmethod
    def stack(parts: Sequence[EventRows]) -> EventRows:
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else EventRows.empty()
        return EventRows(*(_joined([getattr(part, each.name) for part in parts]) for each in fields(EventRows)))

    @staticmethod
    def merge(parts: Sequence[EventRows]) -> EventRows:
        """Rows in order from parts in order. Most nights come after the last, so few users need sorting."""
        rows = EventRows.stack(parts)
        if any(len(part) == len(rows) for part in parts) or not parts:
            return rows
        order = np.argsort(rows.users, kind="stable")
        users, times = rows.users[order], rows.times[order]
        origins = np.repeat(np.arange(len(parts), dtype=np.int16), [len(part) for part in parts])[order]
        same_user = users[1:] == users[:-1]
        clashes = same_user & (origins[1:] != origins[:-1]) & (times[1:] <= times[:-1])
        if clashes.any():
            owners = np.append(0, np.cumsum(~same_user))
            unsorted = np.isin(owners, owners[1:][clashes], kind="table")
            order[unsorted] = order[unsorted][rows.take(order[unsorted]).order()]
        return rows.take(order)

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> EventRows:
        """By position or by mask."""
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        columns = [getattr(self, each.name) for each in fields(self)]
        return EventRows(*(np.broadcast_to(c[:1], len(rows)) if is_constant(c) else c[rows] for c in columns))

    def order(self) -> np.ndarray:
        """Few rows share their user, time, basket and item, so only those are sorted by the other columns."""
        packed = _packed([getattr(self, name) for name in _LEADING])
        order = np.argsort(packed)
        equal = np.diff(packed[order]) == 0
        if equal.any():
            tied = np.append(equal, False) | np.append(False, equal)
            rows = self.take(order[tied])
            others = [getattr(rows, name) for name in (*IDENTITY[len(_LEADING) :], "first")]
            order[tied] = order[tied][np.argsort(_packed([packed[order[tied]], *others]))]
        return order

    def repeats(self, names: Sequence[str]) -> np.ndarray:
        """Whether each row equals the one before it in these columns."""
        same = np.arange(len(self)) > 0
        for column in (bits(getattr(self, name)) for name in names):
            if not is_constant(column):
                same[1:] &= column[1:] == column[:-1]
        return same

    def fingerprints(self, item_keys: np.ndarray) -> np.ndarray:
        """A hash of what each row says, whatever its night and catalogue."""
        return hashed(self.users, self.times, self.baskets, item_keys[self.items], self.values, self.kinds)


def places_in_runs(repeats: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on along each run of equal rows."""
    places = np.arange(len(repeats))
    return places - np.maximum.accumulate(np.where(repeats, 0, places))


def _packed(columns: list[np.ndarray]) -> np.ndarray:
    """One integer that sorts as these columns do, several times faster than `lexsort` sorts them."""
    packed, size = np.zeros(len(columns[0]), np.int64), 1
    for column in (column for column in columns if len(column) and not is_constant(column)):
        ranks, count = _small_integers(column) or _ranks(column)
        if size * count >= 2**63:
            packed, size = _ranks(packed)
        packed, size = packed * count + ranks, size * count
    return packed


def _small_integers(column: np.ndarray) -> tuple[np.ndarray, int] | None:
    """Positions and whole seconds need no ranking."""
    lowest, highest = column.min().item(), column.max().item()
    if column.dtype == np.float32 or not highest - lowest < 2**30:
        return None
    offsets = column - column.dtype.type(lowest)
    whole = offsets.astype(np.int64)
    return (whole, int(highest - lowest) + 1) if (whole == offsets).all() else None


def _ranks(column: np.ndarray) -> tuple[np.ndarray, int]:
    distinct, ranks = np.unique(column, return_inverse=True)
    return ranks, len(distinct)


def _joined(columns: list[np.ndarray]) -> np.ndarray:
    if all(is_constant(column) and bits(column)[0] == bits(columns[0])[0] for column in columns):
        return np.broadcast_to(columns[0][:1], sum(map(len, columns)))
    return np.concatenate(columns)


@dataclass(frozen=True)
class Labels:
    """The text that some keys stand for."""

    keys: Annotated[np.ndarray, Array("labels", "uint64", "A hash of each text, ascending.")]
    texts: Annotated[np.ndarray, Array("labels", "text", "The ids of users, or the names of baskets and event types.")]

    @staticmethod
    def union(parts: Sequence[Labels]) -> Labels:
        if len(parts) < 2:
            return parts[0] if parts else Labels(np.zeros(0, np.uint64), np.zeros(0, TEXT))
        keys, firsts = np.unique(np.concatenate([part.keys for part in parts]), return_index=True)
        return Labels(keys, np.concatenate([part.texts for part in parts])[firsts])

    def take(self, rows: np.ndarray | slice) -> Labels:
        return Labels(self.keys[rows], self.texts[rows])

    def of(self, keys: np.ndarray) -> Labels:
        """The labels of these keys, which ascend and are all here."""
        return self.take(np.searchsorted(self.keys, keys))
