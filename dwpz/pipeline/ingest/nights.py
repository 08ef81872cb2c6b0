"""Takes nights out of the data, and puts refused ones back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Unpack

from dwpz.errors import InputError
from dwpz.io.locations import Location
from dwpz.pipeline.cluster.session import ClusterOptions, Session, open_session
from dwpz.pipeline.forget import without_forgotten
from dwpz.pipeline.ingest.changes import appended, replacing, without_night
from dwpz.pipeline.ingest.joining import arrivals, size
from dwpz.pipeline.ingest.tables import embedded
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.store.events.layout import Layout, Tables
from dwpz.store.lock import writing
from dwpz.store.log import load_layout, save_layout
from dwpz.store.nights import night_number, nights_in
from dwpz.store.pointer import Pending, Refused, move_pointer, read_pointer
from dwpz.store.snapshots import flush_snapshots, load_snapshot, snapshot_path
from dwpz.store.store import Store

log = logging.getLogger(__name__)


def admit(store: Location | Store, night: int | str, **cluster_options: Unpack[ClusterOptions]) -> int:
    """Put a refused night back into the data, as the newest night. The gate does not judge it again.

    Parameters
    ----------
    store : str or path
        A folder or an s3:// URL.
    night : int
        Its number, as `status` lists it.
    **cluster_options
        Where to run, as for `fit`.

    Returns
    -------
    int
        The night's new number. The next fit takes it in.

    Examples
    --------
    >>> refused = [night for night in dwpz.status("store")["nights"] if night["state"] == "refused"]
    >>> [dwpz.admit("store", night["night"]) for night in refused]
    []
    """
    with _changing(store, cluster_options) as (session, opened):
        pointer, wanted = read_pointer(opened), night_number(opened, night)
        entry = next((each for each in pointer.refused if each.night == wanted), None)
        if entry is None:
            raise InputError(f"Night {wanted} was not refused: it is in the data already.")
        number = pointer.nights + 1
        own = _renumbered(load_layout(opened, without_forgotten(session, opened, entry.own)), number)
        joined = _joined(session, opened, pointer.snapshot, save_layout(opened, own, overwrite=True))
        flush_snapshots(opened, [joined.after, joined.own])
        pending = (*pointer.pending, replace(joined, admitted=True))
        refused = tuple(each for each in pointer.refused if each != entry)
        move_pointer(
            opened, snapshot=joined.after, vouched=joined.after, nights=number, pending=pending, refused=refused
        )
        told = arrivals(nights_in(opened, joined.after)[-1]), size(opened, joined.after)
    log.info("Admitted night %d as night %d: %s. The store holds %s. The next fit takes it in.", wanted, number, *told)
    return number


def drop(store: Location | Store, night: int | str, **cluster_options: Unpack[ClusterOptions]) -> str:
    """Delete a refused night, or take any other out of the data. Rows that other nights also sent stay.

    Parameters
    ----------
    store : str or path
        A folder or an s3:// URL.
    night : int
        Its number, as `status` lists it.
    **cluster_options
        Where to run, as for `fit`.

    Returns
    -------
    str
        The id of the snapshot that the next fit starts from.

    Examples
    --------
    >>> import polars as pl
    >>> mistake = pl.read_csv("data/ratings.csv").head(5).with_columns(user=pl.lit("nobody"))
    >>> night = dwpz.ingest(mistake, store="store", append=True).night
    >>> dwpz.drop("store", night) == dwpz.status("store")["runs"][0]["snapshot"]
    True
    """
    with _changing(store, cluster_options) as (session, opened):
        pointer, number = read_pointer(opened), night_number(opened, night)
        refused = tuple(each for each in pointer.refused if each.night != number)
        if refused != pointer.refused and pointer.snapshot:
            move_pointer(opened, refused=refused)
            log.info("Dropped the refused night %d. `dwpz gc` frees its space.", number)
            return pointer.snapshot
        latest, pending = _taken_out(session, opened, number)
        move_pointer(opened, snapshot=latest, vouched=latest, pending=pending)
        left = f"The store holds {size(opened, latest)}" if nights_in(opened, latest) else "The grouped table is back"
    log.info("Dropped night %d. %s. What is served changes with the next fit.", number, left)
    return latest


def set_aside(store: Store, session: Session, night: int, reason: str) -> None:
    """Take a pending night out of the data, and keep it for `admit` or `drop`."""
    with writing(store):
        [entry] = (each for each in read_pointer(store).pending if each.night == night)
        own = without_forgotten(session, store, entry.own)
        latest, pending = _taken_out(session, store, night)
        refused = (*read_pointer(store).refused, Refused(night, own, reason))
        move_pointer(store, snapshot=latest, pending=pending, refused=refused)


@contextmanager
def _changing(location: Location | Store, cluster_options: ClusterOptions) -> Iterator[tuple[Session, Store]]:
    with open_session(**cluster_options) as session:
        migrate_if_needed(location, cluster=session)
        with writing(store := Store.open(location)):
            yield session, store


def _taken_out(session: Session, store: Store, number: int) -> tuple[str, tuple[Pending, ...]]:
    """The latest snapshot and the pending nights as they would be had that night never come."""
    pointer = read_pointer(store)
    earlier = [each for each in pointer.pending if each.night < number]
    onwards = pointer.pending[len(earlier) :]
    state = onwards[0].before if onwards else pointer.snapshot
    if state and not (onwards and onwards[0].night == number):
        state = _without(session, store, without_forgotten(session, store, state), number)
    replayed = []
    for entry in (each for each in onwards if each.night != number):
        replayed.append(replace(_joined(session, store, state, entry.own), admitted=entry.admitted))
        state = replayed[-1].after
    if state is None or ((layout := load_snapshot(store, state).log) and not layout.counts.events):
        raise InputError(f"Without night {number} the store would hold no events. Ingest others with --replace.")
    state = without_forgotten(session, store, state)
    flush_snapshots(store, [state, *(one for each in replayed for one in (each.after, each.own))])
    return state, (*earlier, *replayed)


def _without(session: Session, store: Store, snapshot: str, number: int) -> str | None:
    """If that night replaced data which a kept run still holds, the data comes back."""
    old = load_layout(store, snapshot)
    [night] = (each for each in old.nights if each.number == number)
    earlier = night.replaced if night.replaced and store.has(snapshot_path(night.replaced)) else None
    if len(old.nights) == 1:
        return earlier
    rest = without_night(session, store, old, number)
    if earlier and load_snapshot(store, earlier).log:
        rest = appended(session, store, load_layout(store, without_forgotten(session, store, earlier)), rest)
    return save_layout(store, rest)


def _joined(session: Session, store: Store, before: str | None, own: str) -> Pending:
    """A stored night after other data than it first followed."""
    own = without_forgotten(session, store, own)
    layout = load_layout(store, own)
    [night] = layout.nights
    before = before and without_forgotten(session, store, before)
    if before is None or night.mode == "replace":
        alone, _ = replacing(session, store, before, layout)
        after = save_layout(store, embedded(store, alone, None), overwrite=True)
    else:
        after = save_layout(store, appended(session, store, load_layout(store, before), layout))
    return Pending(night.number, before, after, own)


def _renumbered(own: Layout, number: int) -> Layout:
    """The segments of a single night do not hold its number."""

    def moved(tables: Tables) -> Tables:
        return replace(tables, nightly=tuple((number, path) for _, path in tables.nightly))

    layers = tuple(replace(layer, first=number, last=number) for layer in own.layers)
    nights = (replace(own.nights[0], number=number),)
    return replace(
        own, nights=nights, layers=layers, item_tables=moved(own.item_tables), user_tables=moved(own.user_tables)
    )
