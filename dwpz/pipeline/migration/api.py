"""Converts a format 1 store in place. Whenever it is killed, the same call goes on from there.

The mark at the store's root goes from 1 to "1 to 2" to 2. While it is 1, dwpz 0.1 can still use the store. While it
is text, no version reads the store, and the journal says what is left to do. After that, the journal's presence means
that the served run is still to be refitted.
"""

import logging
from dataclasses import replace
from typing import Unpack

from dwpz.errors import DwpzError
from dwpz.io.locations import Location
from dwpz.pipeline.cluster.session import ClusterOptions, Session, open_session
from dwpz.store.lock import writing
from dwpz.store.pointer import read_pointer
from dwpz.store.records.zarr_files import METADATA, group
from dwpz.store.runs import Run
from dwpz.store.store import FORMAT, Store

logger = logging.getLogger(__name__)

JOURNAL = "migration"
_OLD, _HALFWAY = (group({"dwpz_format": mark}) for mark in (1, "1 to 2"))


def migrate(store: Location, **cluster_options: Unpack[ClusterOptions]) -> bool:
    """Convert a store that dwpz 0.1 wrote, in place, and refit it with the served run's settings.

    Ratings, counts, times, items, forgotten users, saved evaluations, and earlier runs' lists and weights are kept.
    Every command that writes to a store does this by itself. If it is interrupted, call it again.

    Parameters
    ----------
    store : path or URL
        The store.
    **cluster_options
        `workers`, `scheduler`, `tls`, `cluster` and `memory` say where the job runs.

    Returns
    -------
    bool
        False if the store was up to date already.

    Examples
    --------
    >>> dwpz.migrate("store")
    False
    """
    opened = Store(store)
    if not _is_needed(opened):
        logger.info("%s has format %d already.", Store.open(opened).location, FORMAT)
        return False
    with open_session(**cluster_options) as session, writing(opened):
        _convert(opened, session)
        _refit(opened, session)
        opened.remove(JOURNAL)
    return True


def migrate_if_needed(store: Location | Store, refit: bool = True, **cluster_options: Unpack[ClusterOptions]) -> None:
    """What every command that writes calls first. A missing or current store is left alone."""
    opened = store if isinstance(store, Store) else Store(store)
    if not _is_needed(opened):
        return
    with open_session(**cluster_options) as session, writing(opened):
        _convert(opened, session)
        try:
            if refit:
                _refit(opened, session)
        except DwpzError as error:  # the command that was asked for may be the very remedy
            logger.warning("The refit failed, so only stored lists and weights are served until a fit. %s", error)
        opened.remove(JOURNAL)


def _is_needed(store: Store) -> bool:
    return _mark(store) in (_OLD, _HALFWAY) or store.has(JOURNAL)


def _mark(store: Store) -> bytes:
    return (store.files.get([METADATA])[0] or b"").strip()


def _set_mark(store: Store, mark: bytes) -> None:
    store.files.flush("")
    store.files.put({METADATA: mark}, durable=True)


def _convert(store: Store, session: Session) -> None:
    from dwpz.pipeline.migration.conversion import Journal, complete, prepare

    if _mark(store) == _OLD:
        logger.info("Converting %s from format 1 to format %d.", store.location, FORMAT)
        store.write(JOURNAL, prepare(store, session))
        with writing(store):  # makes sure that the lock is still held
            _set_mark(store, _HALFWAY)
    if _mark(store) == _HALFWAY:
        complete(store, journal := store.read(JOURNAL, Journal))
        _set_mark(store, group({"dwpz_format": FORMAT}))
        logger.info("Converted the data, and the lists and weights of %d run(s).", len(journal.runs))


def _refit(store: Store, session: Session) -> None:
    """On the served run's own data, since later data has not passed the gate."""
    from dwpz.pipeline.fit.api import fit_snapshot

    if read_pointer(Store.open(store)).run is not None and (plan := Run.published(store).plan).version == 0:
        asked = replace(plan.settings, like_at=plan.settings.like_at if plan.like_at_given else None)
        fit_snapshot(store, plan.snapshot, asked, session, max_shrink=1.0, max_drop=1.0, force=True)
