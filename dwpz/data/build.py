"""Ratings and item tables to a snapshot."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwpz.data.events import Events, read_events
from dwpz.data.ids import keys_of, positions, sorted_union, text_array, text_series
from dwpz.data.items.catalogue import describe_items
from dwpz.data.items.item_tables import ItemTable, read_item_table
from dwpz.data.overlap import check_shared, check_spelling, missing_from
from dwpz.data.snapshot import Ids, Snapshot
from dwpz.io import limits
from dwpz.io.formats.tables import Source
from dwpz.io.options import ReadOptions
from dwpz.io.table import listed
from dwpz.models.inputs import Dataset

log = logging.getLogger(__name__)


def build_snapshot(
    ratings: Source,
    items: Source | Sequence[Source] | None = (),
    options: ReadOptions | None = None,
    joining: Snapshot | None = None,
) -> Snapshot:
    """The snapshot of these tables alone. `joining` is the one it will be appended to, and must agree with."""
    options = options or ReadOptions()
    stored = {column.name: column.kind for column in joining.columns} if joining else {}
    events = read_events(ratings, options, joining)
    known = sorted_union(events.items, joining.ids.items) if joining else events.items
    tables = [read_item_table(source, options, events.item_column, known, set(stored)) for source in sources_of(items)]
    _check_ids(events, tables, joining)
    item_ids = sorted_union(events.items, *(table.ids for table in tables))
    titles, columns = describe_items(tables, item_ids, options.kinds, stored)
    moved = positions(item_ids, events.items).astype(np.int32)
    rows = replace(events.ratings, columns=moved[events.ratings.columns], width=len(item_ids))
    data = Dataset(rows, events.feedback, keys_of(events.users), keys_of(item_ids))
    ids = Ids(text_array(events.users), text_array(item_ids), titles)
    return within_limits(Snapshot(ids, data, events.times, columns, events.click_batches))


def sources_of(items: Source | Sequence[Source] | None) -> list[Source]:
    return [] if items is None else list(items) if isinstance(items, list | tuple) else [items]


def within_limits(snapshot: Snapshot) -> Snapshot:
    users, lengths = snapshot.ids.users, snapshot.data.ratings.lengths
    limits.refuse_above(limits.USERS, len(users), "users", "The data", "Split it between stores.")
    limits.refuse_above(limits.ITEMS, len(snapshot.ids.items), "items", "The data", "Split it between stores.")
    limits.refuse_above(limits.RATINGS, int(lengths.sum()), "ratings", "The data", "Ingest the most recent ones.")
    if len(users):
        busiest = int(lengths.argmax())
        remedy = "Remove this user: it is likely a robot or a shared id."
        limits.refuse_above(
            limits.RATINGS_PER_USER, int(lengths[busiest]), "ratings", f"User {users[busiest]!r}", remedy
        )
    return snapshot


def _check_ids(events: Events, tables: list[ItemTable], joining: Snapshot | None) -> None:
    for table in tables:
        check_spelling(table.name, table.ids.unique(), events.name, events.items, "item")
    if joining:
        check_spelling(events.name, events.users, "the store", text_series(joining.ids.users), "user")
        for name, ids in (events.name, events.items), *((table.name, table.ids.unique()) for table in tables):
            check_spelling(name, ids, "the store", text_series(joining.ids.items), "item")
        return  # an appended item table may hold only items that nobody has rated yet
    for table in tables:
        parts = [other.ids for other in tables if set(other.features.columns) == set(table.features.columns)]
        check_shared(table.name, sorted_union(*parts), events.name, events.items)
    if tables and len(unlisted := missing_from(events.items, sorted_union(*(table.ids for table in tables)))):
        log.warning("%s rated item(s) are in no item table: %s", f"{len(unlisted):,}", listed(unlisted, 3))
