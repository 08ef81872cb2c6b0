"""Erases sets from a grouped table."""

from dwpz.data.grouped.table import GroupedTable
from dwpz.data.ids import keys_of
from dwpz.errors import InputError
from dwpz.store.sites import load_table, save_table
from dwpz.store.snapshots import forgotten, set_latest
from dwpz.store.store import EVALUATIONS, Store


def without_forgotten(store: Store, table: GroupedTable) -> GroupedTable:
    gone = forgotten(store, keys_of(table.set_names))
    if gone.all():
        raise InputError("Every set in this table was erased with `dwpz forget`. The store is unchanged.")
    return table.keep(~gone[table.sets]) if gone.any() else table


def erase_sets(store: Store, snapshot_id: str) -> int:
    """Start the next fit from this table without its forgotten sets. Returns how many rows they had."""
    table = load_table(store, snapshot_id)
    kept = without_forgotten(store, table)
    if len(kept) < len(table):
        store.remove(EVALUATIONS)  # they have a row for each set
        set_latest(store, save_table(store, kept))
    return len(table) - len(kept)
