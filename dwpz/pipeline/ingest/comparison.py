"""Counts a new state of the log against the one before, reading only where they can differ."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import reduce
from operator import add

import numpy as np

from dwpz.data.events.counts import DAY, Counts, shared
from dwpz.data.events.deliveries import are_totals, covering_totals
from dwpz.data.events.rows import EventRows, Labels, constant, hashed, places_in_runs
from dwpz.data.log import KeyRange
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.ingest.layers import tasks_for
from dwpz.pipeline.ingest.staging import refuse_busy_user
from dwpz.store.events.layout import Layer, Layout, partitions_for
from dwpz.store.events.reader import LogReader, Window, overlaps
from dwpz.store.store import Store


@dataclass(frozen=True)
class Comparison:
    growth: Counts = field(default_factory=Counts)
    users: int = 0  # all that there are now
    gained: int = 0  # events that were not there before
    lost: int = 0  # events that are there no longer
    abandoned: int = 0  # of those, the ones whose user now has no event with their item

    def __add__(self, other: Comparison) -> Comparison:
        return Comparison(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


def counted(session: Session, store: Store, layout: Layout) -> Layout:
    """With its counts taken from all of its rows."""
    found = compare(session, store, replace(layout, layers=()), layout)
    return replace(layout, counts=found.growth, users=found.users)


def compare(session: Session, store: Store, before: Layout, after: Layout, added: Layout | None = None) -> Comparison:
    """If `after` is `before` and the rows of `added`, only the users and days of those rows are read."""
    readers = LogReader(store, before), LogReader(store, after)
    window = _days_of(added, readers[1]) if added else None
    rows = sum(entry.rows for entry in after.segments if overlaps(entry, window)) + (0 if added else before.rows)
    tasks = tasks_for(session, store, rows // 4)  # counting is that much quicker than sorting
    count = partitions_for(max(before.rows, after.rows))
    ranges = [KeyRange.part(index, count) for index in range(count)]
    results = tasks.results(tasks.map("count", _compared, ranges, *readers, added and added.layers, window))
    return reduce(add, results)


def _days_of(added: Layout, log: LogReader) -> Window | None:
    """The days on which these rows can repeat or correct others. An id, or a row without a time, reaches any day."""
    correcting = log.layout.segments if log.schema.feedback == "ratings" else added.segments
    if log.has_totals or any(each.has_ids for each in log.layout.segments) or any(each.untimed for each in correcting):
        return None
    times = [end for entry in added.segments if entry.times for end in entry.times] or [0.0]
    return min(times) // DAY * DAY, (max(times) // DAY + 1) * DAY


def _compared(
    before: LogReader, after: LogReader, added: tuple[Layer, ...] | None, window: Window | None, keys: KeyRange
) -> Comparison:
    only = (
        None
        if added is None
        else LogReader(after.store, replace(after.layout, layers=added, attributes=())).user_keys(keys)
    )
    users = len(after.user_keys(keys))
    if only is not None and not len(only):
        return Comparison(users=users)
    rows, labels = after.delivered(keys, only, window)
    old, new = before.current(before.delivered(keys, only, window)[0]), after.current(rows)
    _check_busiest(new, labels)
    old_prints, new_prints = old.fingerprints(before.item_keys), new.fingerprints(after.item_keys)
    growth = Counts.of(new, new_prints) - Counts.of(old, old_prints)
    if not len(old):
        return Comparison(growth, users, len(new))
    if after.schema.feedback == "ratings" and (old.baskets.any() or new.baskets.any()):
        old_prints, new_prints = (_without_baskets(old, before), _without_baskets(new, after))
    if added is not None and (totals := are_totals(old)).any():
        old_prints = old_prints[(covering_totals(old, old.take(totals)) < 0) & ~totals]
        new_prints = new_prints[(covering_totals(new, old.take(totals)) < 0) & ~are_totals(new)]
    kept = shared(old_prints, new_prints)
    abandoned = 0 if added is not None else np.count_nonzero(~np.isin(_pairs(old, before), _pairs(new, after)))
    return Comparison(growth, users, len(new_prints) - kept, len(old_prints) - kept, int(abandoned))


def _without_baskets(rows: EventRows, log: LogReader) -> np.ndarray:
    """A rating that is sent again is the same rating, though the export has gained a column."""
    return replace(rows, baskets=constant(0, np.uint64, len(rows))).fingerprints(log.item_keys)


def _pairs(rows: EventRows, log: LogReader) -> np.ndarray:
    return hashed(rows.users, log.item_keys[rows.items])


def _check_busiest(rows: EventRows, users: Labels) -> None:
    if len(rows):
        places = places_in_runs(rows.repeats(["users"]))
        refuse_busy_user(str(users.of(rows.users[[places.argmax()]]).texts[0]), int(places.max()) + 1)
