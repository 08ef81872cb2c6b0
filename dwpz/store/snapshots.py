"""Immutable snapshots of the data, and the users who must never be in one again."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dwpz.store.events.layout import Layout
from dwpz.store.lock import writing
from dwpz.store.manifest import Task
from dwpz.store.parts import save_part as save_part
from dwpz.store.pointer import move_pointer, read_pointer
from dwpz.store.records.cache import Cache
from dwpz.store.records.layout import split
from dwpz.store.records.zarr_files import METADATA
from dwpz.store.store import Store

SNAPSHOTS = "snapshots"
FORGOTTEN = "forgotten"

_parsed = Cache(limit=8, size=lambda snapshot: 1)


@dataclass(frozen=True)
class Snapshot:
    """One state of the data. It holds no arrays itself, so publishing, checking and collecting need only `parts`."""

    task: Task
    parts: tuple[str, ...]  # paths that `save_part` gave
    log: Layout | None = None  # a recommender's
    details: dict[str, Any] = field(default_factory=dict)  # a classifier's


@dataclass(frozen=True)
class Forgotten:
    """JSON rather than arrays, so that one rename replaces it."""

    keys: tuple[int, ...] = ()  # hashes of ids
    aliases: tuple[int, ...] = ()  # and of their other spellings, such as 8.0 for 8
    held_by: tuple[str, ...] = ()  # the snapshots that had any of them. No later one does


def snapshot_path(snapshot_id: str) -> str:
    return f"{SNAPSHOTS}/{snapshot_id}"


def save_snapshot(store: Store, snapshot: Snapshot, overwrite: bool = False) -> str:
    """Returns an id that depends on the data and on its nights' numbers, but not on the form in which it came."""
    log = snapshot.log
    identity = [log.content, [night.number for night in log.nights]] if log else split(snapshot, {})
    snapshot_id = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    path = snapshot_path(snapshot_id)
    # One that is there may be in use. If its parts differ, they hold the same in other layers.
    if overwrite or not store.intact(path):
        store.write(path, snapshot)
    return snapshot_id


def load_snapshot(store: Store, snapshot_id: str) -> Snapshot:
    """With years of nights, parsing takes far longer than reading."""
    path = snapshot_path(snapshot_id)
    [written] = store.files.get([f"{path}/{METADATA}"])
    return _parsed.fetch(written, lambda: store.read(path, Snapshot))


def flush_snapshots(store: Store, snapshot_ids: Sequence[str]) -> None:
    """Make them survive a power cut. The parts of the latest snapshot already do."""
    latest = latest_snapshot(store)
    safe = set(load_snapshot(store, latest).parts) if latest and store.intact(snapshot_path(latest)) else set()
    paths = {path for one in set(snapshot_ids) for path in (*load_snapshot(store, one).parts, snapshot_path(one))}
    # Saving the same data again may have repaired any of its parts.
    for path in sorted(paths if latest in snapshot_ids else paths - safe):
        store.files.flush(path)


def set_latest(store: Store, snapshot_id: str) -> None:
    """Start the next fit from this data, with no night left to judge."""
    flush_snapshots(store, [snapshot_id])
    if snapshot_id != latest_snapshot(store):
        move_pointer(store, snapshot=snapshot_id, pending=())


def latest_snapshot(store: Store) -> str | None:
    return read_pointer(store).snapshot


def _read_forgotten(store: Store) -> Forgotten:
    return (
        store.read(FORGOTTEN, Forgotten) if store.has(FORGOTTEN) or read_pointer(store).has_forgotten else Forgotten()
    )


def forgotten_keys(store: Store) -> np.ndarray:
    listed = _read_forgotten(store)
    return np.array([*listed.keys, *listed.aliases], np.uint64)


def forgotten_count(store: Store) -> int:
    return len(_read_forgotten(store).keys)


def forgotten(store: Store, keys: np.ndarray) -> np.ndarray:
    """Which of these users were forgotten. Never cached: it holds from the moment that `forget` returns."""
    return np.isin(np.asarray(keys, np.uint64), forgotten_keys(store))


def holds_forgotten(store: Store, snapshot_id: str) -> bool:
    return snapshot_id in _read_forgotten(store).held_by


def add_forgotten(store: Store, keys: Iterable[int], held_by: Iterable[str], aliases: Iterable[int] = ()) -> None:
    """`held_by` are all the snapshots in the store that have any of these users."""
    with writing(store):
        earlier = store.read(FORGOTTEN, Forgotten) if store.has(FORGOTTEN) else Forgotten()
        holders = {*held_by, *set(earlier.held_by).intersection(store.children(SNAPSHOTS))}
        named, others = {*earlier.keys, *keys}, {*earlier.aliases, *aliases}
        listed = Forgotten(tuple(sorted(named)), tuple(sorted(others - named)), tuple(sorted(holders)))
        store.write(FORGOTTEN, listed, durable=True)
        move_pointer(store, has_forgotten=True)
