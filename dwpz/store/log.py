"""A stored event log, as jobs and serving read it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dwpz.data.events.resolve import resolve
from dwpz.data.events.rows import EventRows, Labels
from dwpz.data.ids import text_series
from dwpz.data.log import Catalogue, Column, KeyRange, Users
from dwpz.errors import InputError
from dwpz.io.schema.events import EventSchema
from dwpz.models.inputs import LogSummary, People
from dwpz.numerics.rows import Rows
from dwpz.store.events.layout import Layout, partitions_for
from dwpz.store.events.reader import LogReader, read_table
from dwpz.store.snapshots import Snapshot, load_snapshot, save_snapshot
from dwpz.store.store import Store


def load_layout(store: Store, snapshot_id: str) -> Layout:
    layout = load_snapshot(store, snapshot_id).log
    if layout is None:
        raise InputError(f"{store.location} holds a grouped table, which has no events.")
    return layout


def save_layout(store: Store, layout: Layout, overwrite: bool = False) -> str:
    """Returns the id of a snapshot of it."""
    return save_snapshot(store, Snapshot("recommender", layout.parts, layout), overwrite)


@dataclass(frozen=True)
class EventLog:
    """Implements `Log`. Nothing is read until it is needed.

    With `until`, users have only their events up to that time, as if no later return had happened. The catalogue and
    the summary are still those of the whole log.
    """

    store: Store
    snapshot: str
    until: float | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return EventLog, (self.store, self.snapshot, self.until)

    @cached_property
    def reader(self) -> LogReader:
        return LogReader(self.store, load_layout(self.store, self.snapshot))

    @property
    def id(self) -> str:
        return self.snapshot if self.until is None else f"{self.snapshot}-{self.until!r}"

    @property
    def schema(self) -> EventSchema:
        return self.reader.schema

    @cached_property
    def summary(self) -> LogSummary:
        layout, schema = self.reader.layout, self.schema
        times = _widest(segment.times for segment in layout.segments)
        return LogSummary(
            schema.feedback,
            schema.clock if times else "none",
            layout.users,
            layout.items,
            layout.counts.events,
            layout.counts.baskets,
            times,
            _widest(segment.values for segment in layout.segments) if schema.feedback == "ratings" else None,
            layout.attribute_names,
        )

    @property
    def partitions(self) -> int:
        return partitions_for(self.summary.events)

    @property
    def catalogue(self) -> Catalogue:
        return self.reader.catalogue

    @cached_property
    def item_columns(self) -> tuple[Column, ...]:
        layout, ids = self.reader.layout, self.catalogue.ids
        table = read_table(self.store, layout.item_tables.merged)
        if layout.embedded and layout.embedded.path:
            table = replace(table, columns=(*table.columns, self.store.read(layout.embedded.path, Column, "column")))
        columns = table.at(ids).columns
        if not table.remarks:
            return columns
        from dwpz.data.items.describe import with_remarks

        return with_remarks(text_series(ids), columns, table.remarks.frame())

    def rows(self, keys: KeyRange) -> tuple[EventRows, Labels]:
        """The stored events of a range, each once, with returns and types as they came; and their users."""
        reader = self.reader
        rows, users = reader.delivered(keys)
        if reader.layout.rows > reader.layout.counts.events or reader.has_totals:
            rows = reader.current(rows)
        return rows if self.until is None else rows.take(rows.times <= self.until), users

    def users(self, keys: KeyRange) -> Users:
        rows, users = self.rows(keys)
        layout, described = self.reader.layout, self.reader.attributes(keys)
        users = Labels.union([users, *(part.users for part in described)])
        attributes = Rows.empty(len(users.keys), len(layout.attribute_names))
        if described:
            known = Rows.stack([part.rows for part in described])
            lengths = np.zeros(len(users.keys), np.int64)
            lengths[np.searchsorted(users.keys, np.concatenate([part.users.keys for part in described]))] = (
                known.lengths
            )
            attributes = Rows.from_lengths(lengths, known.columns, known.values, known.width)
        events = resolve(rows, users.keys, layout.items, self.schema)
        return Users(
            users.texts, People(events, self.schema.feedback, users.keys, np.full(len(events), -1), attributes)
        )


def _widest(spans: Iterable[tuple[float, float] | None]) -> tuple[float, float] | None:
    ends = [end for span in spans if span for end in span]
    return (min(ends), max(ends)) if ends else None
