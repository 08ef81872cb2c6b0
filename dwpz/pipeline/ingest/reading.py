"""Reads a night's files as a log of their own, holding them to the ways of the stored one."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from dwpz.data.descriptions import Descriptions
from dwpz.data.ids import sorted_union, text_series
from dwpz.data.items.describe import describe, refuse_unknown_columns
from dwpz.data.log import KeyRange
from dwpz.data.overlap import check_spelling
from dwpz.errors import BusyError, InputError
from dwpz.io.formats.tables import Source
from dwpz.io.options import ReadOptions
from dwpz.io.scan.batches import read_piece
from dwpz.io.scan.finish import finish_scan
from dwpz.io.scan.plan import plan_scan
from dwpz.io.schema.events import EventSchema
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.cluster.tasks import InlineTasks
from dwpz.pipeline.ingest.frames import new_night, open_staging, own_log, stage
from dwpz.pipeline.ingest.layers import INLINE_ROWS, tasks_for
from dwpz.pipeline.ingest.staging import Staged, Staging, combined
from dwpz.pipeline.ingest.tables import descriptions_of, stored_kinds, with_dropped_items
from dwpz.store.events.layout import Embedded, Layout, Overlap, Tables, partitions_for
from dwpz.store.events.reader import LogReader, read_table
from dwpz.store.lock import writing
from dwpz.store.parts import STAGING
from dwpz.store.pointer import read_pointer
from dwpz.store.snapshots import forgotten_keys
from dwpz.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    events: Source | None
    items: Source | Sequence[Source] | None
    users: Source | Sequence[Source] | None
    options: ReadOptions
    append: bool
    replace: bool
    overlap: Overlap | None
    embed: str | None
    names_cluster: bool  # its workers must find the store, however small the input


@dataclass(frozen=True)
class Stored:
    """The latest data, as far as reading a night needs it."""

    snapshot: str | None = None
    log: Layout | None = None
    schema: EventSchema | None = None
    items: pl.Series = field(default_factory=lambda: text_series([]))
    some_users: pl.Series = field(default_factory=lambda: text_series([]))
    item_table: Descriptions = field(default_factory=Descriptions.empty)  # without its columns

    @staticmethod
    def of(store: Store, snapshot: str, layout: Layout | None) -> "Stored":
        if layout is None:
            return Stored(snapshot)
        reader = LogReader(store, layout)
        users = reader.user_labels(KeyRange.part(0, partitions_for(layout.users, 50_000))).texts
        table = read_table(store, layout.item_tables.merged, columns=False)
        return Stored(snapshot, layout, reader.schema, text_series(reader.catalogue.ids), text_series(users), table)


def read_night(session: Session, store: Store, request: Request, stored: Stored, stack: ExitStack) -> Layout:
    """`stack` holds the staged rows and the store's lock. Bad input that is small leaves no new store behind."""
    pointer, forgotten, joined = read_pointer(store), forgotten_keys(store), stored.log if request.append else None
    staging, staged, schema = _events(session, store, request, stored, stack)
    items, users = _tables(store, request, stored, staged, schema)
    if request.embed not in (None, "none") and items is None and not (joined and joined.item_tables.merged):
        raise InputError("--embed turns the texts of an item table into vectors, so it needs --items.")
    stack.enter_context(writing(Store.create(store)))
    if read_pointer(store) != pointer:
        raise BusyError(f"Another job has just made the store {store.location}. Run this again.")
    overlap = request.overlap or (stored.log.overlap if stored.log else None)
    resent = [night.apart for night in joined.nights if night.digest == staged.digest] if joined else []
    night = new_night(pointer.nights + 1, "append" if joined else "replace", staging.name, staged)
    night = replace(night, apart=resent[0] if resent else overlap == "add" and is_ambiguous(schema))
    items, users = items and items.without_remarks_by(forgotten), users and users.without_ids(forgotten)
    own = own_log(session, staging, staged, night, schema, items, users, joined.rows if joined else 0)
    model = request.embed or (stored.log.embedded_model if stored.log and not joined else None)
    return replace(own, overlap=overlap, embedded=Embedded(model) if model else None)


def _events(
    session: Session, store: Store, request: Request, stored: Stored, stack: ExitStack
) -> tuple[Staging, Staged, EventSchema]:
    if request.events is None:
        staging = Staging(store, STAGING, "tables alone", 0, forgotten_keys(store))
        return staging, combined(staging.name), stored.schema or EventSchema()
    scan = plan_scan(request.events, request.options, stored.schema, append=request.append)
    if scan.estimated_rows > INLINE_ROWS or request.names_cluster:
        stack.enter_context(writing(Store.create(store)))
    tasks = tasks_for(session, store, scan.estimated_rows)
    staging = stack.enter_context(
        open_staging(tasks, store, scan.name, scan.estimated_rows, forgotten_keys(store), scan.fingerprint)
    )
    # A frame, a pipe or a database, whose address may hold a password, is read where it is.
    reading = tasks if scan.fingerprint else InlineTasks()
    staged = stage(reading, staging, partial(read_piece, replace(scan, pieces=())), scan.pieces)
    schema = finish_scan(scan, staged.tally)
    _check_events(scan.name, staged, stored, request.append)
    return staging, staged, schema


def is_ambiguous(schema: EventSchema) -> bool:
    """Whether equal rows in two exports might be two events. A rating that is given again changes nothing."""
    is_dated = schema.clock != "none" and not schema.dates_only
    return schema.feedback == "implicit" and not (is_dated or schema.has("event_id") or schema.has("basket"))


def _check_events(name: str, staged: Staged, stored: Stored, append: bool) -> None:
    if not staged.rows and not append:
        reason = "was erased with `dwpz forget`" if staged.forgotten_rows else "is a guest, with no id"
        raise InputError(f"Every user in {name} {reason}. The store is unchanged.")
    if staged.forgotten_rows:
        log.info("Left out %s row(s) of forgotten users", f"{staged.forgotten_rows:,}")
    if stored.log:
        check_spelling(name, text_series(staged.some_users.texts), "the store", stored.some_users, "user")
        check_spelling(name, text_series(staged.items), "the store", stored.items, "item")


def _tables(
    store: Store, request: Request, stored: Stored, staged: Staged, schema: EventSchema
) -> tuple[Descriptions | None, Descriptions | None]:
    """What tonight's item tables and users tables say."""
    options, append = request.options, request.append
    known_items = sorted_union(staged.items, stored.items if append else [])
    known_users = sorted_union(staged.some_users.texts, stored.some_users if append else [])
    earlier = (stored.log.item_tables, stored.log.user_tables) if stored.log and append else (Tables(), Tables())
    items = users = None
    if (sources := request.events if options.items_query and request.items is None else request.items) is not None:
        kinds = stored_kinds(store, earlier[0])
        items = describe(sources, "item", known_items, schema, options, kinds, append=append, known_users=known_users)
    if (sources := request.events if options.users_query and request.users is None else request.users) is not None:
        users = describe(sources, "user", known_users, schema, options, stored_kinds(store, earlier[1]), append=append)
    refuse_unknown_columns(options, items, users)
    item_table = with_dropped_items(descriptions_of(items), known_items, stored.item_table, append) if items else None
    return item_table, descriptions_of(users) if users else None
