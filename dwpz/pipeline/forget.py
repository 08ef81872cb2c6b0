"""Erases users from a store."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from dwpz.data.ids import keys_of
from dwpz.data.log import KeyRange
from dwpz.errors import InputError, StoreError
from dwpz.io.ids import id_text, spellings
from dwpz.io.locations import Location
from dwpz.pipeline.cluster.session import ClusterOptions, Session, open_session
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.store.events.layout import partitions_for
from dwpz.store.events.reader import LogReader
from dwpz.store.holdings import holdings
from dwpz.store.lock import writing
from dwpz.store.log import load_layout, save_layout
from dwpz.store.parts import STAGING
from dwpz.store.pointer import move_pointer, read_pointer
from dwpz.store.snapshots import (
    FORGOTTEN,
    add_forgotten,
    flush_snapshots,
    forgotten_keys,
    holds_forgotten,
    latest_snapshot,
    load_snapshot,
)
from dwpz.store.store import SCRATCH, Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Erasure:
    users: int
    ratings: int  # the events taken out of the data that the next fit starts from


def forget(
    store: Location | Store, users: Any, *more: Any, unknown: bool = False, **cluster_options: Unpack[ClusterOptions]
) -> Erasure:
    """Stop serving these users and keep them out of every later ingest. This cannot be undone.

    Their events, attributes and tags are gone from the store after the next `fit` and `gc`.

    Parameters
    ----------
    store : str or path
        A folder or an s3:// URL.
    users, *more : id or iterable of ids
        For a grouped table, the names of sets.
    unknown : bool
        Also bar ids that the store has never held. Otherwise they are taken for a mistake.
    **cluster_options
        Where to run, as for `fit`.

    Returns
    -------
    Erasure
        How many users were named, and how many of their events were taken out of the latest data.

    Examples
    --------
    >>> dwpz.forget("store", ["17", "42"]).users
    2
    """
    given = [*(users if isinstance(users, Iterable) and not isinstance(users, str | bytes) else [users]), *more]
    spelt: dict[str, list[str]] = {}
    for each in given:
        spelt.setdefault(id_text(each), []).extend(spellings(each))
    if not spelt or "" in spelt:
        raise InputError("Name at least one user to forget, and no empty id.")
    with open_session(**cluster_options) as session:
        migrate_if_needed(store, cluster=session)
        with writing(opened := Store.open(store)):
            erasure = Erasure(len(spelt), _forget(session, opened, spelt, unknown))
    logger.info(
        "Forgot %s user(s) with %s event(s). They are served no more. "
        "Run `dwpz fit` and then `dwpz gc` to remove their data from stored runs.",
        f"{erasure.users:,}",
        f"{erasure.ratings:,}",
    )
    return erasure


def _forget(session: Session, store: Store, spelt: dict[str, list[str]], unknown: bool) -> int:
    keys = {name: keys_of(ways) for name, ways in spelt.items()}
    everyone = np.unique(np.concatenate(list(keys.values())))
    held, latest = holdings(store, everyone), latest_snapshot(store)
    known = set(forgotten_keys(store).tolist() if store.has(FORGOTTEN) else ()).union(*held.values())
    if not unknown and (strangers := [repr(name) for name in keys if known.isdisjoint(keys[name].tolist())]):
        raise InputError(
            f"The store has no user {', '.join(strangers[:5])} ({len(strangers):,} unknown of {len(keys):,}), so "
            "nobody was forgotten. Check the ids, or add --unknown to bar them from later ingests all the same."
        )
    if latest in held and latest and _leaves_nobody(store, latest, everyone):
        raise InputError(f"That would leave no users, so nobody was forgotten. Delete {store.location} instead.")
    add_forgotten(store, keys_of(list(spelt)).tolist(), held, aliases=everyone.tolist())
    store.remove(SCRATCH)
    store.remove(STAGING)
    return _erase(session, store)


def _leaves_nobody(store: Store, snapshot: str, keys: np.ndarray) -> bool:
    if layout := load_snapshot(store, snapshot).log:
        reader, count = LogReader(store, replace(layout, attributes=())), partitions_for(layout.rows)
        return all(np.isin(reader.user_keys(KeyRange.part(index, count)), keys).all() for index in range(count))
    from dwpz.store.sites import set_keys

    return bool(np.isin(set_keys(store, snapshot), keys).all())


def latest_data(store: Store, session: Session) -> str:
    """The snapshot to fit or evaluate. A rollback, or a `forget` that was killed, may have left it users to erase."""
    with writing(store):
        _erase(session, store)
        latest = latest_snapshot(store)
    if latest is None:
        raise StoreError(f"The store {store.location} has no data yet. Run `dwpz ingest` first.")
    return latest


def _erase(session: Session, store: Store) -> int:
    """Take forgotten users out of the latest data and of refused nights. Returns their events in the former."""
    pointer, erased = read_pointer(store), 0
    if pointer.snapshot and holds_forgotten(store, pointer.snapshot):
        if before := load_snapshot(store, pointer.snapshot).log:
            latest = without_forgotten(session, store, pointer.snapshot)
            move_pointer(store, snapshot=latest)
            erased = before.counts.events - load_layout(store, latest).counts.events
        else:
            from dwpz.pipeline.sites.forget import erase_sets

            erased = erase_sets(store, pointer.snapshot)
    refused = tuple(replace(each, own=without_forgotten(session, store, each.own)) for each in pointer.refused)
    if refused != pointer.refused:
        move_pointer(store, refused=refused)
    return erased


def without_forgotten(session: Session, store: Store, snapshot: str) -> str:
    """The id of that event log without forgotten users. Whatever is made from a stored log starts here."""
    layout = load_snapshot(store, snapshot).log if holds_forgotten(store, snapshot) else None
    if layout is None:
        return snapshot
    from dwpz.pipeline.ingest.changes import without_users

    erased = save_layout(store, without_users(session, store, layout, forgotten_keys(store)))
    flush_snapshots(store, [erased])
    return erased
