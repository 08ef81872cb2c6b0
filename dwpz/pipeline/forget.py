"""Erases users from a store."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dwpz.data.ids import keys_of
from dwpz.data.merge import without_users
from dwpz.errors import InputError
from dwpz.store.lock import writing
from dwpz.store.snapshots import (
    FORGOTTEN,
    SNAPSHOTS,
    add_forgotten,
    forgotten,
    holds_forgotten,
    latest_snapshot,
    load_snapshot,
    save_snapshot,
    set_latest,
    snapshot_path,
    user_keys,
)
from dwpz.store.store import SCRATCH, Location, Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Erasure:
    users: int
    ratings: int  # taken out of the data that the next fit starts from


def forget(store: Location, users: str | int | Iterable[str | int], *more: str | int, unknown: bool = False) -> Erasure:
    """Stop serving these users and keep them out of every later ingest. This cannot be undone.

    Their data is gone from the store after the next `fit` and `gc`. An id that the store has never held is taken
    for a mistake, unless `unknown` is set.
    """
    ids = list(dict.fromkeys(map(str, [*([users] if isinstance(users, str | int | np.integer) else users), *more])))
    if not ids:
        raise InputError("Name at least one user to forget.")
    opened, keys = Store.open(store), keys_of(ids)
    with writing(opened):
        if not unknown:
            _require_known(opened, ids, keys)
        if (latest := latest_snapshot(opened)) and np.isin(user_keys(opened, latest), keys).all():
            raise InputError(f"That would leave no users, so nobody was forgotten. Delete {opened.location} instead.")
        add_forgotten(opened, keys.tolist())
        opened.remove(SCRATCH)
        erasure = Erasure(len(ids), erase_from_latest(opened))
    logger.info(
        "Forgot %s user(s) with %s rating(s). They are served no more. "
        "Run `dwpz fit` and then `dwpz gc` to remove their data from stored runs.",
        f"{erasure.users:,}",
        f"{erasure.ratings:,}",
    )
    return erasure


def _require_known(store: Store, ids: list[str], keys: np.ndarray) -> None:
    known = forgotten(store, keys) if store.has(FORGOTTEN) else np.zeros(len(keys), bool)
    for snapshot_id in store.children(SNAPSHOTS):
        if not known.all() and store.has(snapshot_path(snapshot_id)):
            known |= np.isin(keys, user_keys(store, snapshot_id))
    if not known.all():
        strangers = [repr(ids[place]) for place in np.flatnonzero(~known)[:5]]
        raise InputError(
            f"The store has no user {', '.join(strangers)} ({(~known).sum():,} unknown of {len(ids):,}), so nobody "
            "was forgotten. Check the ids, or add --unknown to bar them from later ingests all the same."
        )


def erase_from_latest(store: Store) -> int:
    """Take forgotten users out of the data that the next fit starts from. Returns their number of ratings."""
    latest = latest_snapshot(store)
    if latest is None or not holds_forgotten(store, latest):
        return 0
    snapshot = load_snapshot(store, latest)
    gone = forgotten(store, snapshot.data.user_keys)
    set_latest(store, save_snapshot(store, without_users(snapshot, gone)))
    return int(snapshot.data.ratings.lengths[gone].sum())
