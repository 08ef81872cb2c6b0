"""Tables in, a snapshot in the store. Needs no cluster."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dwpz.data.build import build_snapshot, sources_of, within_limits
from dwpz.data.merge import appended, without_users
from dwpz.data.snapshot import Snapshot
from dwpz.errors import InputError
from dwpz.io.formats.tables import Source
from dwpz.io.locations import Location
from dwpz.io.options import ReadOptions
from dwpz.store.lock import writing
from dwpz.store.snapshots import forgotten, latest_snapshot, load_snapshot, save_snapshot, set_latest
from dwpz.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ingested:
    """What the store now holds. For a grouped table, users are sets and items are rows."""

    snapshot: str
    users: int
    items: int
    ratings: int
    changed: bool


def ingest(
    ratings: Source,
    items: Source | Sequence[Source] | None = None,
    *,
    store: Location | Store,
    append: bool = False,
    user_column: str | None = None,
    item_column: str | None = None,
    rating_column: str | None = None,
    count_column: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    unrated: float | str | Sequence[float | str] | None = None,
    item_key: str | None = None,
    columns: Mapping[str, str] | None = None,
    set_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
) -> Ingested:
    """Make these tables the data that the next fit starts from; with `append`, add them to it.

    Tables are paths, folders, globs, s3:// URLs or data frames. `columns` maps an item column to "text", "list",
    "category", "number", "embedding", "title" or "ignore". With `set_column` and `label_column`, the first table is
    a grouped table rather than ratings. After any error the store is as it was.
    """
    codes = () if unrated is None else (unrated,) if isinstance(unrated, str | float | int) else tuple(unrated)
    options = ReadOptions(
        user_column, item_column, rating_column, count_column, time_column, time_format, codes, item_key, columns or {}
    )
    if set_column or label_column or id_column or group_column:
        if not (set_column and label_column):
            raise InputError("A grouped table needs both --set-column and --label-column.")
        if append or sources_of(items) or options != ReadOptions(kinds=options.kinds):
            raise InputError("A grouped table is ingested whole: leave out --append, --items and options for ratings.")
        from dwpz.data.grouped import build_grouped_snapshot

        snapshot = build_grouped_snapshot(ratings, set_column, label_column, id_column, group_column, options.kinds)
        return _save(Store.create(store), snapshot)
    if append and (opened := _with_data(store)):
        with writing(opened):
            old = load_snapshot(opened, latest_snapshot(opened) or "")
            if old.data.feedback == "classes":
                raise InputError(f"{opened.location} holds a grouped table, which cannot be appended to.")
            return _save(opened, within_limits(appended(old, build_snapshot(ratings, items, options, old))))
    snapshot = build_snapshot(ratings, items, options)  # first, so that bad input leaves no empty store behind
    return _save(Store.create(store), snapshot)


def _with_data(location: Location | Store) -> Store | None:
    """The first night of an appending job finds no store yet."""
    store = location if isinstance(location, Store) else Store(location)
    if store.files.children("") and latest_snapshot(Store.create(store)):
        return store
    log.warning("%s has no data to append to, so these tables start it", store.location)
    return None


def _save(store: Store, snapshot: Snapshot) -> Ingested:
    with writing(store):
        gone = forgotten(store, snapshot.data.user_keys)
        if gone.all():
            raise InputError("Every user in this data was erased with `dwpz forget`. The store is unchanged.")
        if gone.any():
            log.info("Left out %s forgotten user(s)", f"{gone.sum():,}")
        snapshot = without_users(snapshot, gone)
        before, saved = latest_snapshot(store), save_snapshot(store, snapshot)
        set_latest(store, saved)
    rows = snapshot.data.ratings
    result = Ingested(saved, len(rows), rows.width, len(rows.values), saved != before)
    log.info("Snapshot %s%s: %s", saved, "" if result.changed else " (unchanged)", _summary(snapshot, result))
    return result


def _summary(snapshot: Snapshot, size: Ingested) -> str:
    if snapshot.data.feedback == "classes":
        return f"{size.ratings:,} rows in {size.users:,} sets"
    values = snapshot.data.ratings.values
    kind = (
        "clicked pairs" if snapshot.data.feedback == "clicks" else f"ratings from {values.min():g} to {values.max():g}"
    )
    return f"{size.ratings:,} {kind}, {size.users:,} users, {size.items:,} items"
