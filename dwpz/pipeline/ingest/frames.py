"""One night's typed events and tables as a log of their own, whatever they were read from."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from dwpz.data.descriptions import Descriptions
from dwpz.data.items.describe import Described
from dwpz.errors import InputError
from dwpz.io.scan.tally import ScanTally
from dwpz.io.schema.events import EventSchema
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.cluster.tasks import InlineTasks, Tasks
from dwpz.pipeline.ingest.comparison import counted
from dwpz.pipeline.ingest.layers import INLINE_ROWS, tasks_for, write_night
from dwpz.pipeline.ingest.staging import Batches, Staged, Staging, combined
from dwpz.pipeline.ingest.tables import descriptions_of, saved_catalogue, saved_table, with_user_tables
from dwpz.store.events.layout import Layout, Mode, Night
from dwpz.store.log import save_layout
from dwpz.store.parts import STAGING
from dwpz.store.store import Store


@contextmanager
def open_staging(
    tasks: Tasks, store: Store, name: str, rows: int, forgotten: np.ndarray, fingerprint: str | None = None
) -> Iterator[Staging]:
    """Staged rows outlast a kill or a lost cluster, so that an ingest with the same `fingerprint` can resume."""
    known_as = hashlib.sha256(fingerprint.encode() + forgotten.tobytes()).digest() if fingerprint else os.urandom(8)
    folder = known_as[:8].hex()
    for abandoned in set(store.children(STAGING)) - {folder}:
        store.remove(f"{STAGING}/{abandoned}")
    room = INLINE_ROWS * 5 // 4 if isinstance(tasks, InlineTasks) and rows <= INLINE_ROWS else 0
    try:
        yield Staging(store, f"{STAGING}/{folder}", name, rows, forgotten, room)
    except InputError:
        store.remove(STAGING)
        raise
    store.remove(STAGING)


def stage(tasks: Tasks, staging: Staging, read: Callable[[Any], Batches], pieces: Sequence[Any]) -> Staged:
    if not pieces:
        return combined(staging.name)
    futures = tasks.map("read", Staging.stage, enumerate(pieces), staging, read)
    return tasks.result(tasks.reduce("read", combined, futures, staging.name))


def new_night(number: int, mode: Mode, source: str, staged: Staged) -> Night:
    return Night(number, mode, staged.rows, staged.digest, datetime.now(UTC).isoformat(timespec="seconds"), source)


def own_log(
    session: Session,
    staging: Staging,
    staged: Staged,
    night: Night,
    schema: EventSchema,
    items: Descriptions | None,
    users: Descriptions | None = None,
    stored_rows: int = 0,
) -> Layout:
    store = staging.store
    item_tables = saved_table(store, night.number, items)
    log = Layout(schema, (night,), *saved_catalogue(store, staged.items, item_tables), item_tables=item_tables)
    log = with_user_tables(store, log, saved_table(store, night.number, users))
    if staged.rows:
        tasks = InlineTasks() if staging.held else tasks_for(session, store, staged.rows)
        log = replace(log, layers=(write_night(tasks, staging, staged, log, stored_rows),))
    log = counted(session, store, log)
    return replace(log, nights=(replace(night, new=log.counts.events, had=night.rows - log.counts.events),))


def write_log(
    store: Store,
    frames: Iterable[pl.DataFrame],
    rows: int,
    schema: EventSchema,
    items: Described | None,
    session: Session,
    batches: tuple[str, ...] = (),
) -> str:
    """Save about `rows` events, in frames of EVENT_COLUMNS, as a snapshot of one night. The pointer is not touched.

    Events without times that arrive later are taken as further events, with no question asked.
    """
    tasks = InlineTasks() if rows <= INLINE_ROWS else tasks_for(session, store, rows)
    with open_staging(tasks, store, "The stored data", rows, np.zeros(0, np.uint64)) as staging:
        staged = staging.stage(lambda piece: ((frame, ScanTally()) for frame in piece), (0, frames))
        night = replace(
            new_night(1, "replace", "an earlier version of the store", staged), migrated=True, batches=batches
        )
        log = own_log(session, staging, staged, night, schema, descriptions_of(items) if items else None)
    return save_layout(store, replace(log, overlap="add" if schema.clock == "none" else "skip"))
