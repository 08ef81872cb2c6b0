"""A grouped table in, a snapshot in the store. Needs no cluster."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from dwpz.data.grouped.appending import appended
from dwpz.data.grouped.reading import read_grouped, read_more
from dwpz.data.grouped.table import GroupedTable, Roles
from dwpz.errors import InputError
from dwpz.io.formats.tables import Source
from dwpz.io.locations import Location
from dwpz.pipeline.sites.forget import without_forgotten
from dwpz.store.lock import writing
from dwpz.store.sites import load_table, save_table
from dwpz.store.snapshots import latest_snapshot, load_snapshot, set_latest
from dwpz.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SitesIngested:
    snapshot: str
    sets: int
    rows: int
    changed: bool


def ingest_sites(
    source: Source,
    store: Location | Store,
    *,
    set_column: str | None,
    label_column: str | None,
    id_column: str | None,
    group_column: str | None,
    kinds: Mapping[str, str],
    append: bool,
    encoding: str | None = None,
) -> SitesIngested:
    """After any error the store is as it was. With `append`, the stored columns hold unless others are named."""
    store, given = (
        store if isinstance(store, Store) else Store(store),
        Roles(set_column or "", label_column or "", id_column, group_column),
    )
    if append and store.files.children(""):
        with writing(store := Store.create(store)):
            if latest := latest_snapshot(store):
                stored = _stored_table(store, latest)
                return _save(store, appended(stored, read_more(source, _roles_for(stored, given), stored, encoding)))
    if not (set_column and label_column):
        raise InputError("A grouped table needs both --set-column and --label-column.")
    table = read_grouped(source, given, kinds, encoding)  # first, so that bad input leaves no empty store behind
    if append:
        log.warning("%s has no data to append to, so this table starts it", store.location)
    with writing(store := Store.create(store)):
        return _save(store, table)


def _stored_table(store: Store, snapshot_id: str) -> GroupedTable:
    if load_snapshot(store, snapshot_id).task != "classifier":
        raise InputError(f"{store.location} holds events, so a grouped table cannot be appended. Use another store.")
    return load_table(store, snapshot_id)


def _roles_for(stored: GroupedTable, given: Roles) -> Roles:
    known = stored.roles
    roles = Roles(given.set or known.set, given.label or known.label, given.id or known.id, given.group or known.group)
    if not roles.label:
        raise InputError("The store does not say which column is the label. Give --label-column.")
    for option, now, before in (
        ("--id-column", roles.id, known.id),
        ("--group-column", roles.group, len(stored.groups)),
    ):
        if bool(now) != bool(before):
            raise InputError(
                f"The stored table was ingested {'with' if before else 'without'} {option}, so appended rows must be "
                "too. To change that, ingest the whole table again without --append."
            )
    return roles


def _save(store: Store, table: GroupedTable) -> SitesIngested:
    kept = without_forgotten(store, table)
    if len(kept) < len(table):
        log.info("Left out %s forgotten set(s)", f"{len(table.set_names) - len(kept.set_names):,}")
    before, saved = latest_snapshot(store), save_table(store, kept)
    set_latest(store, saved)
    result = SitesIngested(saved, len(kept.set_names), len(kept), saved != before)
    unchanged = "" if result.changed else " (unchanged)"
    log.info("Snapshot %s%s: %s rows in %s sets", saved, unchanged, f"{result.rows:,}", f"{result.sets:,}")
    return result
