"""A segment: the rows of one range of users, in order. It never changes, and does not depend on a catalogue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.data.events.rows import UNKNOWN_TIME, EventRows, Labels, constant
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import entries_of
from dwpz.store.events.layout import Layer, SegmentEntry
from dwpz.store.parts import save_part
from dwpz.store.store import Store

_CODES = "uint8|uint16|uint32"


@dataclass(frozen=True)
class Coded:
    keys: Annotated[np.ndarray, Array("distinct", "uint64", "A hash of each distinct text.")]
    codes: Annotated[np.ndarray, Array("rows", _CODES, "Each row's place among the keys.")]

    @staticmethod
    def of(keys: np.ndarray, codes: np.ndarray) -> "Coded":
        return Coded(keys, codes.astype(np.min_scalar_type(len(keys))))


@dataclass(frozen=True)
class Columns:
    """A column is None where every row would hold the same: no time, a value of 1, no basket, and so on."""

    users: Labels
    starts: Annotated[np.ndarray, Array("users + 1", "int64", "Where each user's rows begin.")]
    items: Coded
    times: Annotated[np.ndarray | None, Array("rows", "float64", "Seconds since 1970, a position, or -inf.")]
    values: Annotated[np.ndarray | None, Array("rows", "float32", "A rating, or a quantity: below 0 for a return.")]
    kinds: Coded | None
    baskets: Coded | None
    ids: Annotated[np.ndarray | None, Array("rows", "uint64", "A hash of the event's id, or 0.")]
    copies: Annotated[np.ndarray | None, Array("rows", _CODES + "|uint64", "Tells apart events that are equal.")]
    first: Annotated[np.ndarray | None, Array("rows", _CODES, "The first of the nights in a row that brought it.")]
    last: Annotated[np.ndarray | None, Array("rows", _CODES, "The last of those nights.")]

    def rows(self, layer: Layer, users: np.ndarray, find_items: Callable[[np.ndarray], np.ndarray]) -> EventRows:
        """The rows of the users at these ascending places."""
        lengths = self.starts[users + 1] - self.starts[users]
        count, adjacent = int(lengths.sum()), len(users) and users[-1] - users[0] == len(users) - 1
        rows = slice(self.starts[users[0]], self.starts[users[-1] + 1]) if adjacent else entries_of(self.starts, users)

        def plain(column: np.ndarray | None, default: float, dtype: type) -> np.ndarray:
            return constant(default, dtype, count) if column is None else column[rows].astype(dtype, copy=False)

        def decoded(column: Coded | None) -> np.ndarray:
            return constant(0, np.uint64, count) if column is None else column.keys[column.codes[rows]]

        keys, codes = self.items.keys, self.items.codes[rows]
        return EventRows(
            np.repeat(self.users.keys[users], lengths),
            plain(self.times, UNKNOWN_TIME, np.float64),
            decoded(self.baskets),
            find_items(keys[codes]) if count < len(keys) else find_items(keys)[codes],
            plain(self.values, 1, np.float32),
            decoded(self.kinds),
            plain(self.ids, 0, np.uint64),
            plain(self.copies, 0, np.int64),
            plain(self.first, layer.first, np.int32),
            plain(self.last, layer.first, np.int32),
        )


@dataclass(frozen=True)
class Segment:
    columns: Columns
    names: Labels | None  # of baskets and event types, which no model needs


def save_segment(
    store: Store, rows: EventRows, users: Labels, names: Labels, item_keys: np.ndarray, first_night: int
) -> SegmentEntry:
    """The rows are in order. Only the labels that they use are written."""
    if not len(rows):
        return SegmentEntry()

    def plain(column: np.ndarray, default: float) -> np.ndarray | None:
        if (column == default).all():
            return None
        return column.astype(np.min_scalar_type(int(column.max())).name) if column.dtype.kind == "i" else column

    kinds, baskets = (
        Coded.of(*np.unique(c, return_inverse=True)) if c.any() else None for c in (rows.kinds, rows.baskets)
    )
    starts = np.flatnonzero(~rows.repeats(["users"]))
    used = np.bincount(rows.items, minlength=len(item_keys)) > 0
    columns = Columns(
        users.of(rows.users[starts]),
        np.append(starts, len(rows)),
        Coded.of(item_keys[used], (np.cumsum(used) - 1)[rows.items]),
        plain(rows.times, UNKNOWN_TIME),
        plain(rows.values, 1),
        kinds,
        baskets,
        plain(rows.ids, 0),
        plain(rows.copies, 0),
        plain(rows.first, first_night),
        plain(rows.last, first_night),
    )
    named = [names.of(coded.keys[coded.keys != 0]) for coded in (kinds, baskets) if coded]
    path = save_part(store, "events", Segment(columns, Labels.union(named) if named else None))
    untimed = bool((rows.times == UNKNOWN_TIME).any())
    known = {name: column[np.isfinite(column)] for name, column in (("times", rows.times), ("values", rows.values))}
    times, values = ((float(each.min()), float(each.max())) if len(each) else None for each in known.values())
    fractional = tuple(name for name, column in known.items() if (column != np.floor(column)).any())
    return SegmentEntry(path, len(rows), times, values, untimed, columns.ids is not None, fractional)
