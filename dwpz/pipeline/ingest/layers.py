"""Writes layers of segments: from a night's staged rows, or from older layers when they are merged or trimmed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dwpz.data.events.deliveries import condensed, numbered
from dwpz.data.events.frames import key_column, labels_of, rows_of
from dwpz.data.events.rows import Labels
from dwpz.data.log import KeyRange
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.ingest.staging import BUCKET_ROWS, Staged, StagedBucket, Staging, within
from dwpz.store.events.layout import Layer, Layout, Night, SegmentEntry, partitions_for
from dwpz.store.events.reader import LogReader
from dwpz.store.events.segments import save_segment
from dwpz.store.store import Store

INLINE_ROWS = 4_000_000  # worker processes take longer to start than these take to sort
_PROCESS_BYTES, _ROW_BYTES = 250 << 20, 110
_NIGHT_SEGMENT_ROWS = 64_000  # a small night has few files, yet no partition reads much of it in vain
_MOST_LAYERS = 8


@dataclass(frozen=True)
class Sorted:
    """What one task wrote, for an ingest that resumes."""

    segments: list[SegmentEntry]


def tasks_for(session: Session, store: Store, rows: int) -> Tasks:
    """A worker holds no more rows at a time than one process would take on alone."""
    needed = _PROCESS_BYTES + _ROW_BYTES * min(rows, INLINE_ROWS)
    return session.tasks(store, "inline" if rows <= INLINE_ROWS else "processes", needed)


def _segments_for(rows: int, log_rows: int) -> int:
    return max(partitions_for(rows), min(partitions_for(log_rows), partitions_for(rows, _NIGHT_SEGMENT_ROWS)))


def write_night(tasks: Tasks, staging: Staging, staged: Staged, layout: Layout, stored_rows: int) -> Layer:
    """The second half of the shuffle. `layout` has the night and its catalogue; `stored_rows` are those it joins."""
    [night], rows = layout.nights, staged.rows
    count = _segments_for(rows, stored_rows)
    groups = min(count, partitions_for(rows, BUCKET_ROWS))
    # Each task is told only of its own buckets.
    ranges = [range(group * count // groups, (group + 1) * count // groups) for group in range(groups)]
    parts = [(indices, staged.buckets(KeyRange.part(group, groups))) for group, indices in enumerate(ranges)]
    written = tasks.results(tasks.map("sort", _sorted, parts, staging, LogReader(staging.store, layout), night, count))
    return Layer(tuple(entry for entries in written for entry in entries), night.number, night.number)


def _sorted(
    staging: Staging, reader: LogReader, night: Night, count: int, part: tuple[range, Sequence[StagedBucket]]
) -> list[SegmentEntry]:
    indices, buckets = part
    store, receipt = staging.store, f"{staging.folder}/sorted/{night.number}-{night.apart}-{indices[0]}-of-{count}"
    if staging.is_kept and store.intact(receipt):
        earlier = store.read(receipt, Sorted).segments
        if all(store.intact(entry.path) for entry in earlier if entry.path):
            return earlier
    everyone = KeyRange(KeyRange.part(indices[0], count).first, KeyRange.part(indices[-1], count).last)
    staged, entries = staging.load(buckets, everyone), []
    for keys in (KeyRange.part(index, count) for index in indices):
        events = within(staged, keys)
        distinct = events["item_key"].unique()
        items = events["item_key"].replace_strict(distinct, pl.Series(reader.find_items(distinct.to_numpy())))
        rows = rows_of(events, key_column(events, "user"), items.cast(pl.Int32).to_numpy(), night.number)
        rows = numbered(rows, night.digest * night.apart)
        users, names = labels_of(events, "user"), Labels.union([labels_of(events, name) for name in ("kind", "basket")])
        entries.append(save_segment(store, rows, users, names, reader.item_keys, night.number))
    if staging.is_kept:
        store.write(receipt, Sorted(entries))
    return entries


def compacted(session: Session, store: Store, layout: Layout) -> Layout:
    """With the youngest layers merged, once there are many, or once many of their rows are repeats.

    A layer is merged only with at least as many rows again, so each event is rewritten a few times in all.
    """
    sizes = [layer.rows for layer in layout.layers]
    if len(sizes) > 1 and layout.rows > 1.5 * layout.counts.events and 2 * sum(sizes[1:]) > sizes[0]:
        start = 0
    elif len(sizes) >= _MOST_LAYERS:
        start = next((at for at, size in enumerate(sizes) if size <= sum(sizes[at + 1 :])), len(sizes) - 2)
    else:
        return layout
    return replace(layout, layers=(*layout.layers[:start], *merged(session, store, layout, layout.layers[start:])))


def merged(session: Session, store: Store, layout: Layout, layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """One layer with the rows of these that the layout's nights delivered, or none if there are no such rows."""
    rows, first, last = sum(layer.rows for layer in layers), layers[0].first, layers[-1].last
    count = _segments_for(rows, layout.rows)
    reader, tasks = LogReader(store, replace(layout, layers=tuple(layers))), tasks_for(session, store, rows)
    ranges = [KeyRange.part(index, count) for index in range(count)]
    layer = Layer(
        tuple(tasks.results(tasks.map("merge", _rewritten, ranges, reader, np.zeros(0, np.uint64)))), first, last
    )
    return (layer,) if layer.rows else ()


def without_users(session: Session, store: Store, layout: Layout, keys: np.ndarray) -> tuple[Layer, ...]:
    """Only the segments that hold one of these sorted keys are rewritten."""
    tasks, layers = tasks_for(session, store, layout.rows // 4), []
    for layer in layout.layers:
        reader, count = LogReader(store, replace(layout, layers=(layer,))), len(layer.segments)
        parts = [(KeyRange.part(index, count), entry) for index, entry in enumerate(layer.segments)]
        layers.append(replace(layer, segments=tuple(tasks.results(tasks.map("erase", _erased, parts, reader, keys)))))
    return tuple(layer for layer in layers if layer.rows)


def _erased(reader: LogReader, erased: np.ndarray, part: tuple[KeyRange, SegmentEntry]) -> SegmentEntry:
    keys, entry = part
    erased = erased[keys.within(erased)]
    return _rewritten(reader, erased, keys) if len(erased) and np.isin(erased, reader.user_keys(keys)).any() else entry


def _rewritten(reader: LogReader, erased: np.ndarray, keys: KeyRange) -> SegmentEntry:
    layout, (rows, users) = reader.layout, reader.delivered(keys)
    rows = condensed(rows.take(~np.isin(rows.users, erased)), [night.number for night in layout.nights if night.rows])
    return save_segment(reader.store, rows, users, reader.names(keys), reader.item_keys, layout.layers[0].first)
