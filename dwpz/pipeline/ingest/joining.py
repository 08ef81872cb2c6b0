"""One ingest of events: the night joins the stored log or takes its place, and the pointer moves."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace

from dwpz.data.events.counts import Counts
from dwpz.errors import InputError, StoreError
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.forget import without_forgotten
from dwpz.pipeline.ingest.changes import appended, replacing, within_limits
from dwpz.pipeline.ingest.reading import Request, Stored, is_ambiguous, read_night
from dwpz.pipeline.ingest.tables import embedded
from dwpz.pipeline.migration.batches import was_counted
from dwpz.store.events.layout import Layout, Night
from dwpz.store.log import EventLog, load_layout, save_layout
from dwpz.store.pointer import Pending, move_pointer, read_pointer
from dwpz.store.snapshots import flush_snapshots, latest_snapshot, load_snapshot, snapshot_path
from dwpz.store.store import Store
from dwpz.store.verify import faults_in

log = logging.getLogger(__name__)

_MOST_DROPPED = 0.25  # of the stored events, without --replace


@dataclass(frozen=True)
class Ingested:
    """What the store now holds, and what this ingest did. For a grouped table, users are sets and items are rows."""

    snapshot: str
    users: int
    items: int
    ratings: int  # that is, events
    changed: bool
    night: int | None = None  # None if the store already had just this input
    new: int = 0
    had: int = 0  # rows that repeated stored events
    corrected: int = 0  # rows that took the place of stored events


def ingest_night(session: Session, store: Store, request: Request) -> Ingested:
    stored = _stored(session, store, request.replace)
    if request.events is None and not (request.append and stored.log):
        raise InputError("Name a table of events. Items or users alone can only be appended to a stored log.")
    if request.append and not stored.log:
        log.warning("%s has no data to append to, so these tables start it", store.location)
        request = replace(request, append=False)
    if stored.snapshot and not stored.log and not request.replace:
        raise InputError(
            f"{store.location} holds a grouped table, which this would drop. Use another store, or --replace."
        )
    with ExitStack() as stack:
        own = read_night(session, store, request, stored, stack)
        if stored.log and request.append:
            if was_counted(store, stored.log, own):
                log.info("The store had the events of %s before it was migrated.", own.nights[0].source)
                own = replace(own, layers=(), counts=Counts(), nights=(replace(own.nights[0], rows=0, new=0),))
            new = appended(session, store, stored.log, own)
            _refuse_ambiguous(new, stored.log)
        else:
            new, stored = _replacing(session, store, own, stored, request.replace)
        old, night = stored.log, new.nights[-1]
        changed = old is None or new.content != old.content
        held, arrived = (new.users, new.items, new.counts.events), (night.new, night.had, night.corrected)
        if stored.snapshot and old and not changed and _adds_nothing(store, new, old):
            log.info(
                "The store already has this input: %s. It holds %s.", arrivals(night), size(store, stored.snapshot)
            )
            if not request.append:
                flush_snapshots(store, [stored.snapshot])
            if stored.snapshot != latest_snapshot(store):
                move_pointer(store, snapshot=stored.snapshot)
            return Ingested(stored.snapshot, *held, False, None, *arrived)
        after = save_layout(store, new, overwrite=True)
        alone = save_layout(store, own, overwrite=True) if request.append else after
        _record(store, Pending(night.number, stored.snapshot, after, alone), own)
    log.info("Night %d: %s. The store holds %s.", night.number, arrivals(night), size(store, after))
    return Ingested(after, *held, changed, night.number, *arrived)


def _stored(session: Session, store: Store, may_be_damaged: bool) -> Stored:
    latest = latest_snapshot(store)
    if latest is None:
        return Stored()
    try:
        latest = without_forgotten(session, store, latest)
        return Stored.of(store, latest, load_snapshot(store, latest).log)
    except StoreError as damage:
        if not may_be_damaged:
            raise
        log.warning("The data to replace cannot be read: %s", damage)
        return Stored()


def _replacing(session: Session, store: Store, own: Layout, stored: Stored, allowed: bool) -> tuple[Layout, Stored]:
    """The new log with its night's counts, and the stored one, unless that proves to be damaged."""
    old = stored.log
    try:
        own, dropped = replacing(session, store, stored.snapshot, within_limits(own))
    except StoreError:
        if not allowed:
            raise
        old, stored = None, Stored()
    if old and not allowed and dropped > _MOST_DROPPED * old.counts.events:
        raise InputError(
            f"{own.nights[0].source} has {own.counts.events:,} events, and would drop {dropped:,} of the "
            f"{old.counts.events:,} in {store.location}. Nothing was changed. "
            "Give --append to add to them, or --replace to drop them."
        )
    return embedded(store, own, old.embedded if old else None), stored


def _refuse_ambiguous(new: Layout, old: Layout) -> None:
    night, schema = new.nights[-1], new.schema
    if night.had and new.overlap is None and is_ambiguous(schema) and not _is_resent(night, old):
        raise InputError(
            f"{night.had:,} of the {night.rows:,} rows in {night.source} equal stored events, and with "
            f"{'only dates' if schema.dates_only else 'no times'} they could be the same events or further ones. "
            "Nothing was changed. Give --overlap skip if your exports repeat earlier rows, or --overlap add if each "
            "holds only new ones. The store remembers it. In a job file it is `overlap`, under [ingest]."
        )


def _is_resent(night: Night, old: Layout) -> bool:
    return any(earlier.digest == night.digest for earlier in old.nights)


def _adds_nothing(store: Store, new: Layout, old: Layout) -> bool:
    """A night that only repeats part of the log is still recorded, so that its rows outlast the nights before it."""
    night = new.nights[-1]
    if new.overlap != old.overlap:
        return False
    if night.mode == "append":
        return not night.rows or _is_resent(night, old)
    return new.schema == old.schema and not faults_in(store, set(old.parts) - set(new.parts))


def _record(store: Store, entry: Pending, own: Layout) -> None:
    pointer = read_pointer(store)
    flush_snapshots(store, [entry.after, entry.own])
    # A refused night that is sent again is judged again, so it need not be kept twice.
    refused = tuple(each for each in pointer.refused if not _is_same(store, each.own, own))
    # Until a run is served the gate refuses nothing, so what has been replaced twice is of no more use.
    starts_afresh = entry.before is None or (own.nights[0].mode == "replace" and pointer.run is None)
    pending = (entry,) if starts_afresh else (*pointer.pending, entry)
    move_pointer(store, snapshot=entry.after, nights=entry.night, pending=pending, refused=refused)


def _is_same(store: Store, snapshot: str, own: Layout) -> bool:
    if not store.intact(snapshot_path(snapshot)):
        return False
    logs = load_layout(store, snapshot), own
    return len({(each.counts, each.item_tables.merged, each.user_tables.merged) for each in logs}) == 1


def arrivals(night: Night) -> str:
    corrected = f", {night.corrected:,} corrected" if night.corrected else ""
    return f"{night.new:,} new row(s){corrected}, and {night.had:,} that the store already had"


def size(store: Store, snapshot: str) -> str:
    found = EventLog(store, snapshot).summary
    what = f"ratings from {found.scale[0]:g} to {found.scale[1]:g}" if found.scale else "events"
    return f"{found.events:,} {what}, {found.users:,} users, {found.items:,} items"
