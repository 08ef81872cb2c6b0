"""Which run is served: publishing and rolling back."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from dwpz.errors import InputError, StoreError
from dwpz.store.lock import writing
from dwpz.store.nights import nights_in
from dwpz.store.pointer import move_pointer, read_pointer
from dwpz.store.runs import Run, run_path
from dwpz.store.snapshots import flush_snapshots, snapshot_path
from dwpz.store.store import Store
from dwpz.store.verify import Fault, Inventory, faults_in, run_faults

logger = logging.getLogger(__name__)

Mapper = Callable[[Callable[[list[str]], list[Fault]], list[list[str]]], Iterable[list[Fault]]]
_BATCH = 4  # records to a task


def publish(store: Store, run_id: str, mapper: Mapper = map) -> None:
    """Serve a finished run. All of it is checked and on disk before the pointer moves.

    `mapper(function, batches)` may run the checks as tasks. The fit has just read the log, which is not read again.
    """
    with writing(store):
        snapshot = Run.open(store, run_id).plan.snapshot
        records = sorted({"plan", "manifest", *store.records(run_path(run_id))} - {"inventory"})
        store.write(run_path(run_id, "inventory"), Inventory(tuple(records)))
        paths = [snapshot_path(snapshot), *(run_path(run_id, name) for name in ("inventory", *records))]
        batches = [paths[first : first + _BATCH] for first in range(0, len(paths), _BATCH)]
        faults = chain.from_iterable(mapper(partial(faults_in, store), batches))
        _require_sound(run_id, faults, "Run the job again, which writes that part anew.")
        store.files.flush(run_path(run_id))
        pointer = read_pointer(store)
        if snapshot != pointer.snapshot:
            flush_snapshots(store, [snapshot])
        # What was served until now comes next to last, so that a rollback returns to it.
        history = sorted((run for run in published_runs(store) if run != run_id), key=lambda run: run == pointer.run)
        newest = max((night.number for night in nights_in(store, snapshot)), default=pointer.nights)
        unseen = tuple(each for each in pointer.pending if each.night > newest)
        move_pointer(store, run=run_id, history=(*history, run_id), pending=unseen, vouched=None)


def published_runs(store: Store) -> list[str]:
    """The ids of the runs that have been published and are still kept, oldest first."""
    pointer = read_pointer(store)
    return [run for run in pointer.history if run == pointer.run or store.has(run_path(run, "plan"))]


def serve_again(store: Store, to: str | None, with_data: bool) -> str:
    """Serve the run that was published before the present one, or the run `to`. Returns its id."""
    with writing(store):
        served, runs = read_pointer(store).run, published_runs(store)
        if to is None:
            if served is None or served == runs[0]:
                raise InputError(f"The store {store.location} has no earlier run to go back to.")
            to = runs[runs.index(served) - 1]
        if to not in runs:
            raise InputError(f"{to} is not a published run of this store. It has: {', '.join(runs) or 'none'}.")
        _require_sound(to, run_faults(store, to, with_data=True), "Choose another with --to; `dwpz status` lists them.")
        data = {"snapshot": Run.open(store, to).plan.snapshot, "pending": ()} if with_data else {}
        move_pointer(store, run=to, vouched=None, **data)
    start = "its data" if with_data else "the latest data, as before; --with-data would take that back too"
    logger.info("Now serving run %s. The next fit starts from %s.", to, start)
    return to


def _require_sound(run_id: str, faults: Iterable[Fault], remedy: str) -> None:
    for path, fault in faults:
        raise StoreError(f"Run {run_id} cannot be served: {path} is {fault}. What is served is unchanged. {remedy}")
