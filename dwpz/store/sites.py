"""A grouped table's snapshot: one part, which holds the whole table."""

import numpy as np

from dwpz.data.grouped.table import GroupedTable
from dwpz.data.ids import keys_of
from dwpz.store.parts import save_part
from dwpz.store.snapshots import Snapshot, load_snapshot, save_snapshot
from dwpz.store.store import Store


def save_table(store: Store, table: GroupedTable) -> str:
    """Returns the snapshot's id. The pointer is not moved."""
    return save_snapshot(store, Snapshot("classifier", (save_part(store, "table", table),)))


def load_table(store: Store, snapshot_id: str) -> GroupedTable:
    return store.cached(load_snapshot(store, snapshot_id).parts[0], GroupedTable)


def set_keys(store: Store, snapshot_id: str) -> np.ndarray:
    """A hash of each set's name."""
    return keys_of(store.read(load_snapshot(store, snapshot_id).parts[0], np.ndarray, "set_names"))
