"""Immutable snapshots of the data, and the users who must never be in one again."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dwpz.data.snapshot import Snapshot
from dwpz.store.lock import writing
from dwpz.store.pointer import move_pointer, read_pointer
from dwpz.store.records.layout import split
from dwpz.store.store import Store

SNAPSHOTS = "snapshots"
FORGOTTEN = "forgotten"


@dataclass(frozen=True)
class Forgotten:
    keys: tuple[int, ...]  # hashes of ids; JSON rather than an array, so that one rename replaces them


def snapshot_path(snapshot_id: str) -> str:
    return f"{SNAPSHOTS}/{snapshot_id}"


def save_snapshot(store: Store, snapshot: Snapshot) -> str:
    """Returns an id that depends on the content alone. Saving again repairs a damaged copy."""
    snapshot_id = _content_id(snapshot)
    if not store.intact(snapshot_path(snapshot_id)):
        store.write(snapshot_path(snapshot_id), snapshot, cache=True)
    return snapshot_id


def load_snapshot(store: Store, snapshot_id: str) -> Snapshot:
    return store.cached(snapshot_path(snapshot_id), Snapshot)


def set_latest(store: Store, snapshot_id: str) -> None:
    store.files.flush(snapshot_path(snapshot_id))
    if snapshot_id != latest_snapshot(store):
        move_pointer(store, snapshot=snapshot_id, undo=None)


def latest_snapshot(store: Store) -> str | None:
    return read_pointer(store).snapshot


def forgotten_keys(store: Store) -> np.ndarray:
    listed = store.has(FORGOTTEN) or read_pointer(store).has_forgotten
    return np.array(store.read(FORGOTTEN, Forgotten).keys if listed else (), np.uint64)


def forgotten(store: Store, keys: np.ndarray) -> np.ndarray:
    """Which of these users were forgotten. Never cached: it holds from the moment that `forget` returns."""
    return np.isin(np.asarray(keys, np.uint64), forgotten_keys(store))


def add_forgotten(store: Store, keys: Iterable[int]) -> None:
    with writing(store):
        earlier = store.read(FORGOTTEN, Forgotten).keys if store.has(FORGOTTEN) else ()
        store.write(FORGOTTEN, Forgotten(tuple(sorted({*earlier, *keys}))), durable=True)
        move_pointer(store, has_forgotten=True, undo=None)


def user_keys(store: Store, snapshot_id: str) -> np.ndarray:
    return store.read(snapshot_path(snapshot_id), np.ndarray, "data/user_keys")


def holds_forgotten(store: Store, snapshot_id: str) -> bool:
    keys = forgotten_keys(store)
    return len(keys) > 0 and bool(np.isin(user_keys(store, snapshot_id), keys).any())


def _content_id(snapshot: Snapshot) -> str:
    arrays: dict[str, np.ndarray] = {}
    digest = hashlib.sha256(json.dumps(split(snapshot, arrays)).encode())
    for array in arrays.values():
        digest.update(f"{array.dtype.kind}{array.shape}".encode())
        digest.update(json.dumps(array.tolist()).encode() if array.dtype.kind == "T" else array.data)
    return digest.hexdigest()[:16]
