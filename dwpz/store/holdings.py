"""Finds where a store holds some users, reading only the lists of users that could name them."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from dwpz.data.descriptions import Remarks
from dwpz.data.log import part_of
from dwpz.errors import StoreError
from dwpz.store.events.layout import Layout
from dwpz.store.snapshots import SNAPSHOTS, load_snapshot
from dwpz.store.store import Store


def holdings(store: Store, keys: np.ndarray) -> dict[str, set[int]]:
    """For each snapshot that has any of these users, which. A damaged one may have any, and is listed with none."""

    @cache  # snapshots share most of their parts
    def listed_in(path: str, field: str) -> set[int]:
        if field == "remarks":
            remarks = store.read(path, Remarks, field)
            return _among(keys, remarks.authors) if remarks else set()
        return _among(keys, store.read(path, np.ndarray, field))

    held: dict[str, set[int]] = {}
    for snapshot in store.children(SNAPSHOTS):
        try:
            if layout := load_snapshot(store, snapshot).log:
                found = set().union(*(listed_in(*place) for place in _lists_of_users(layout, keys)))
            else:
                from dwpz.store.sites import set_keys

                found = _among(keys, set_keys(store, snapshot))
        except StoreError:
            held[snapshot] = set()
        else:
            held |= {snapshot: found} if found else {}
    return held


def _among(keys: np.ndarray, others: np.ndarray) -> set[int]:
    return set(keys[np.isin(keys, others)].tolist())


def _lists_of_users(layout: Layout, keys: np.ndarray) -> Iterator[tuple[str, str]]:
    for layer in layout.layers:
        for index in np.unique(part_of(keys, len(layer.segments))):
            if path := layer.segments[index].path:
                yield path, "columns/users/keys"
    if layout.attributes:
        yield from (
            (layout.attributes[index], "users/keys") for index in np.unique(part_of(keys, len(layout.attributes)))
        )
    if layout.item_tables.merged:
        yield layout.item_tables.merged, "remarks"
