"""Which run is served: publishing, rolling back, and the status of a store."""

import logging
from dataclasses import asdict
from typing import Any

from dwpz.errors import InputError, StoreError
from dwpz.store.lock import writing
from dwpz.store.pointer import move_pointer, read_pointer
from dwpz.store.records.layout import split
from dwpz.store.runs import Run, run_path
from dwpz.store.snapshots import forgotten_keys, snapshot_path
from dwpz.store.store import FORMAT, RUNS, Location, Store
from dwpz.store.verify import Inventory, run_faults

logger = logging.getLogger(__name__)


def publish(store: Store, run_id: str) -> None:
    """Serve a finished run. All of it is checked and on disk before the pointer moves."""
    with writing(store):
        run = Run.open(store, run_id)
        records = {"plan", "manifest", *store.records(run.path())} - {"inventory"}
        store.write(run.path("inventory"), Inventory(tuple(sorted(records))))
        _require_sound(store, run_id, "Run the job again, which writes that part anew.")
        store.files.flush(run.path())
        store.files.flush(snapshot_path(run.plan.snapshot))
        # What was served until now comes next to last, so that a rollback returns to it.
        served = read_pointer(store).run
        history = sorted((other for other in published_runs(store) if other != run_id), key=lambda run: run == served)
        move_pointer(store, run=run_id, history=(*history, run_id), undo=None)


def published_runs(store: Store) -> list[str]:
    """The ids of the runs that have been published and are still kept, oldest first."""
    pointer = read_pointer(store)
    return [run for run in pointer.history if run == pointer.run or store.has(run_path(run, "plan"))]


def rollback(store: Location, to: str | None = None, with_data: bool = False) -> str:
    """Serve the run that was published before the present one, or the run `to`. Returns its id.

    With `with_data`, the next ingest or fit starts from that run's data too. Forgotten users stay forgotten.
    """
    opened = Store.open(store)
    with writing(opened):
        served, runs = read_pointer(opened).run, published_runs(opened)
        if to is None:
            if served is None or served == runs[0]:
                raise InputError(f"The store {opened.location} has no earlier run to go back to.")
            to = runs[runs.index(served) - 1]
        if to not in runs:
            raise InputError(f"{to} is not a published run of this store. It has: {', '.join(runs) or 'none'}.")
        _require_sound(opened, to, "Choose another with --to; `dwpz status` lists them.")
        data = {"snapshot": Run.open(opened, to).plan.snapshot, "undo": None} if with_data else {}
        move_pointer(opened, run=to, **data)
    start = "its data" if with_data else "the latest data, as before; --with-data would take that back too"
    logger.info("Now serving run %s. The next fit starts from %s.", to, start)
    return to


def status(store: Location) -> dict[str, Any]:
    """The store's runs with their settings, counts, metrics and timings, as JSON values. The newest is first."""
    opened = Store.open(store)
    pointer, published = read_pointer(opened), published_runs(opened)
    others = [run_id for run_id in opened.children(RUNS) if run_id not in published]
    states = dict.fromkeys(published, "kept") | {pointer.run: "served"}
    return {
        "store": opened.location,
        "format": FORMAT,
        "served": pointer.run,
        "snapshot": pointer.snapshot,
        "forgotten": len(forgotten_keys(opened)),
        "runs": [
            _described(opened, run_id, states.get(run_id))
            for run_id in [*others, *reversed(published)]
            if run_id in published or opened.has(run_path(run_id, "plan"))
        ],
    }


def _described(store: Store, run_id: str, state: str | None) -> dict[str, Any]:
    try:
        run = Run.open(store, run_id)
        about = {"run": run_id, "state": state or "unpublished", "snapshot": run.plan.snapshot}
        about |= {"version": run.plan.version}
        plan = {"parent": run.plan.parent, "settings": asdict(run.plan.settings), "blocks": len(run.blocks)}
        if state is None and not store.has(run.path("manifest")):
            done = sum(store.has(run.path(f"fits/{block}")) for block in store.children(run.path("fits")))
            return {**about, **plan, "state": "unfinished", "blocks_done": done}
        results = {name: part for name, part in split(run.manifest, {}).items() if name != "plan"}
        return {**about, **plan, **results}
    except StoreError:
        return {"run": run_id, "state": "damaged"}


def _require_sound(store: Store, run_id: str, remedy: str) -> None:
    for path, fault in run_faults(store, run_id):
        raise StoreError(f"Run {run_id} cannot be served: {path} is {fault}. What is served is unchanged. {remedy}")
