"""New logs from stored ones: with a night added, without a night, or without some users."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dwpz.data.descriptions import Descriptions
from dwpz.data.log import KeyRange
from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.schema.events import EventSchema
from dwpz.numerics.keys import find
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.ingest import layers
from dwpz.pipeline.ingest.comparison import compare, counted
from dwpz.pipeline.ingest.tables import embedded, joined_tables, saved_catalogue, tables_of, with_user_tables
from dwpz.store.events.layout import Layout, Tables, partitions_for
from dwpz.store.events.reader import LogReader, read_table
from dwpz.store.parts import save_part
from dwpz.store.snapshots import load_snapshot
from dwpz.store.store import Store


def appended(session: Session, store: Store, old: Layout, own: Layout) -> Layout:
    """`old` and then the nights of `own`. If that is one night, it gets its counts of new and repeated events."""
    old = layers.compacted(session, store, old)
    item_tables = joined_tables(store, old.item_tables, own.item_tables)
    before, tonight = LogReader(store, old), LogReader(store, own)
    catalogue, items = old.catalogue, old.items
    if item_tables.merged != old.item_tables.merged or (find(before.item_keys, tonight.item_keys) < 0).any():
        catalogue, items = saved_catalogue(store, np.append(before.catalogue.ids, tonight.catalogue.ids), item_tables)
    log = replace(
        old,
        schema=_joined_schema(old.schema, own.schema),
        nights=(*old.nights, *own.nights),
        catalogue=catalogue,
        items=items,
        layers=(*old.layers, *own.layers),
        item_tables=item_tables,
        embedded=old.embedded if own.embedded_model in (None, old.embedded_model) else own.embedded,
        overlap=own.overlap or old.overlap,
    )
    log = with_user_tables(store, log, joined_tables(store, old.user_tables, own.user_tables))
    found = compare(session, store, old, log, own)
    log = replace(log, counts=old.counts + found.growth, users=found.users)
    if len(own.nights) == 1:
        [night], corrected = own.nights, min(found.lost, found.gained)
        night = replace(night, new=found.gained - corrected, had=night.rows - found.gained, corrected=corrected)
        night = replace(night, rewritten=found.lost / max(old.counts.events, 1))
        log = replace(log, nights=(*old.nights, night))
    return embedded(store, within_limits(log), old.embedded)


def replacing(session: Session, store: Store, before: str | None, own: Layout) -> tuple[Layout, int]:
    """One night with its counts against the snapshot that it replaces, and how many stored events it drops."""
    old, night = load_snapshot(store, before).log if before else None, replace(own.nights[0], replaced=before)
    if old is None:
        return replace(own, nights=(night,)), 0
    found, events = compare(session, store, old, own), old.counts.events
    lost = found.abandoned if old.nights[0].migrated and old.schema.feedback == "implicit" else found.lost
    night = replace(night, new=found.gained, had=night.rows - found.gained, rewritten=lost / max(events, 1))
    return replace(own, nights=(night,)), max(found.abandoned, events - own.counts.events)


def _joined_schema(old: EventSchema, new: EventSchema) -> EventSchema:
    if old.feedback != new.feedback:
        kinds = {"ratings": "ratings", "implicit": "events without ratings"}
        raise InputError(f"The store holds {kinds[old.feedback]}, but the night has {kinds[new.feedback]}.")
    types = {kind.name: kind for kind in (*old.event_types, *new.event_types)}
    clock = old.clock if new.clock == "none" else new.clock
    return replace(new, clock=clock, event_types=tuple(types[name] for name in sorted(types)))


def within_limits(log: Layout) -> Layout:
    limits.refuse_above(limits.USERS, log.users, "users", "The data", "Split it between stores.")
    limits.refuse_above(limits.RATINGS, log.counts.events, "events", "The data", "Ingest the most recent ones.")
    return log


def without_night(session: Session, store: Store, old: Layout, number: int) -> Layout:
    """What other nights delivered too stays."""

    def others(tables: Tables) -> Tables:
        kept = [each for each in tables.nightly if each[0] != number]
        return tables if len(kept) == len(tables.nightly) else tables_of(store, kept)

    log = replace(old, nights=tuple(night for night in old.nights if night.number != number))
    kept = []
    for layer in old.layers:
        if not layer.first <= number <= layer.last:
            kept.append(layer)
        elif layer.first != layer.last:
            kept += layers.merged(session, store, log, [layer])
    return _rebuilt(session, store, replace(log, layers=tuple(kept)), others(old.item_tables), others(old.user_tables))


def without_users(session: Session, store: Store, old: Layout, keys: np.ndarray) -> Layout:
    """Without their events, their rows of the users tables, and what they wrote in the item tables."""

    def erased(tables: Tables, erase: Callable[[Descriptions, np.ndarray], Descriptions]) -> Tables:
        paths: dict[str | None, str] = {}
        for path in {path for _, path in tables.nightly} | ({tables.merged} if tables.merged else set()):
            table = read_table(store, path)
            paths[path] = path if (rest := erase(table, keys)) is table else save_part(store, "table", rest)
        return Tables(tuple((night, paths[path]) for night, path in tables.nightly), paths.get(tables.merged))

    log = replace(old, layers=layers.without_users(session, store, old, np.sort(keys)))
    item_tables = erased(old.item_tables, Descriptions.without_remarks_by)
    return _rebuilt(session, store, log, item_tables, erased(old.user_tables, Descriptions.without_ids))


def _rebuilt(session: Session, store: Store, log: Layout, item_tables: Tables, user_tables: Tables) -> Layout:
    """As if what was taken out had never come."""
    reader, count = LogReader(store, log), partitions_for(log.rows)
    tasks, ranges = layers.tasks_for(session, store, log.rows // 16), [KeyRange.part(at, count) for at in range(count)]
    used = tasks.result(tasks.reduce("items", _either, tasks.map("items", LogReader.used_items, ranges, reader)))
    catalogue, items = saved_catalogue(store, reader.catalogue.ids[used], item_tables)
    log = with_user_tables(store, replace(log, catalogue=catalogue, items=items, item_tables=item_tables), user_tables)
    return embedded(store, counted(session, store, log), log.embedded)


def _either(*masks: np.ndarray) -> np.ndarray:
    return np.logical_or.reduce(masks)
