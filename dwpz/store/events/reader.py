"""Reads the rows of a log, whether or not a snapshot records it yet."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dwpz.data.attributes import Attributes
from dwpz.data.descriptions import Descriptions
from dwpz.data.events.deliveries import TOTAL, current
from dwpz.data.events.rows import EventRows, Labels
from dwpz.data.log import Catalogue, KeyRange
from dwpz.io.schema.events import EventSchema
from dwpz.numerics.keys import find_sorted
from dwpz.store.events.layout import Layout, SegmentEntry
from dwpz.store.events.segments import Columns
from dwpz.store.records.cache import Cache
from dwpz.store.store import Store

Window = tuple[float, float]  # from one time up to, but without, another

# Neighbouring ranges of users share segments, above all those of small nights.
_segments = Cache(limit=96 << 20, size=lambda columns: 32 * int(columns.starts[-1]) + 4096)
_item_orders = Cache(limit=2, size=lambda order: 1)


def read_table(store: Store, path: str | None, columns: bool = True) -> Descriptions:
    if path is None or columns:
        return store.read(path, Descriptions) if path else Descriptions.empty()
    ids, titles, listing = (store.read(path, np.ndarray, name) for name in ("ids", "titles", "listing"))
    return Descriptions(ids, titles, listing, ())


class LogReader:
    def __init__(self, store: Store, layout: Layout) -> None:
        self.store, self.layout = store, layout

    def __reduce__(self) -> tuple[Any, ...]:
        return LogReader, (self.store, self.layout)

    @property
    def schema(self) -> EventSchema:
        return self.layout.schema

    @property
    def has_totals(self) -> bool:
        return any(kind.name == TOTAL for kind in self.schema.event_types)

    @cached_property
    def catalogue(self) -> Catalogue:
        return self.store.cached(self.layout.catalogue, Catalogue)

    @cached_property
    def item_keys(self) -> np.ndarray:
        return self.store.cached(self.layout.catalogue, np.ndarray, "keys")

    def find_items(self, keys: np.ndarray) -> np.ndarray:
        """The positions of items that are all in the catalogue."""

        def sort() -> tuple[np.ndarray, np.ndarray]:
            order = np.argsort(self.item_keys).astype(np.int32)
            return self.item_keys[order], order

        sorted_keys, order = _item_orders.fetch(self.layout.catalogue, sort)
        return order[np.searchsorted(sorted_keys, keys)]

    def delivered(
        self, keys: KeyRange, only: np.ndarray | None = None, window: Window | None = None
    ) -> tuple[EventRows, Labels]:
        """The rows of all nights in order, and their users. `only` holds the sorted keys of the users to read."""
        layers, users = [], []
        for layer in self.layout.layers:
            parts = []
            for columns in (self._columns(entry) for entry in layer.within(keys) if overlaps(entry, window)):
                span = keys.within(columns.users.keys)
                places = np.arange(span.start, span.stop)
                if only is not None:
                    places = places[find_sorted(only, columns.users.keys[span]) >= 0]
                rows = columns.rows(layer, places, self.find_items)
                parts.append(rows.take((rows.times >= window[0]) & (rows.times < window[1])) if window else rows)
                users.append(columns.users.take(places))
            layers.append(EventRows.stack(parts))
        return EventRows.merge(layers), Labels.union(users)

    def current(self, rows: EventRows) -> EventRows:
        """The delivered rows without repeats, and without those that were corrected."""
        if len(self.layout.nights) < 2 and not rows.ids.any():
            return rows
        return current(rows, self.schema.feedback == "ratings")

    def names(self, keys: KeyRange) -> Labels:
        """Those of the baskets and event types in this range."""
        found = (self.store.read(path, Labels, "names") for path in self._paths(keys))
        return Labels.union([names for names in found if names])

    def user_keys(self, keys: KeyRange) -> np.ndarray:
        """Everyone in the range who has an event or is in the users table, without reading any event."""
        found = [self.store.read(path, np.ndarray, "columns/users/keys") for path in self._paths(keys)]
        found += [self.store.read(path, np.ndarray, "users/keys") for path in self._attribute_paths(keys)]
        return np.unique(np.concatenate([np.zeros(0, np.uint64), *(each[keys.within(each)] for each in found)]))

    def user_labels(self, keys: KeyRange) -> Labels:
        """Those in the range who have an event."""
        found = (self.store.read(path, Labels, "columns/users") for path in self._paths(keys))
        return Labels.union([users.take(keys.within(users.keys)) for users in found])

    def used_items(self, keys: KeyRange) -> np.ndarray:
        """A mask over the catalogue: the items of the segments that reach into this range."""
        used = np.zeros(self.layout.items, bool)
        for path in self._paths(keys):
            used[self.find_items(self.store.read(path, np.ndarray, "columns/items/keys"))] = True
        return used

    def attributes(self, keys: KeyRange) -> list[Attributes]:
        return [self.store.read(path, Attributes).within(keys) for path in self._attribute_paths(keys)]

    def _columns(self, entry: SegmentEntry) -> Columns:
        path = entry.path or ""
        return _segments.fetch((self.store.location, path), lambda: self.store.read(path, Columns, "columns"))

    def _paths(self, keys: KeyRange) -> Iterator[str]:
        return (entry.path for layer in self.layout.layers for entry in layer.within(keys) if entry.path)

    def _attribute_paths(self, keys: KeyRange) -> list[str]:
        paths = self.layout.attributes
        return [paths[index] for index in keys.parts(len(paths))] if paths else []


def overlaps(entry: SegmentEntry, window: Window | None) -> bool:
    return window is None or (entry.times is not None and entry.times[0] < window[1] and entry.times[1] >= window[0])
