"""The two halves of a conversion. The first only adds records, and the second can be repeated from its journal."""

import logging
from dataclasses import dataclass

import numpy as np

from dwpz.errors import StoreError
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.migration.format1 import RUN_PARTS, OldManifest, OldPointer, OldSnapshot
from dwpz.pipeline.migration.runs import ConvertedRun, convert_run
from dwpz.pipeline.migration.snapshots import convert_evaluations, convert_snapshot
from dwpz.store.pointer import Pointer, is_new
from dwpz.store.runs import run_path
from dwpz.store.snapshots import FORGOTTEN, SNAPSHOTS, Forgotten, snapshot_path
from dwpz.store.store import EVALUATIONS, POINTER, PROBES, RUNS, SCRATCH, Store
from dwpz.store.verify import Inventory

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Journal:
    """All that is still to be written once format 1's own records start to go. It holds no ids of users."""

    pointer: Pointer
    runs: tuple[ConvertedRun, ...]


def prepare(store: Store, session: Session) -> Journal:
    """Write the new records beside the old ones. The store is still whole in format 1 afterwards."""
    old = OldPointer() if is_new(store) else store.read(POINTER, OldPointer)
    # Format 2 reads this record as it is. It names no snapshot that holds these users, and none of the new ones does.
    forgotten = store.read(FORGOTTEN, Forgotten).keys if store.has(FORGOTTEN) or old.has_forgotten else ()
    manifests = [store.read(run_path(run, "manifest"), OldManifest) for run in old.history if _is_sound(store, run)]
    if old.snapshot and not store.intact(snapshot_path(old.snapshot)):
        raise StoreError(
            f"The latest data of {store.location} is damaged, so nothing was migrated. Repair it with dwpz 0.1, whose "
            "`dwpz verify` says how, or ingest into a new store."
        )
    snapshots: dict[str | None, str] = {}
    runs: dict[str, ConvertedRun] = {}
    for old_id in filter(None, dict.fromkeys([*(manifest.plan.snapshot for manifest in manifests), old.snapshot])):
        data = store.read(snapshot_path(old_id), OldSnapshot)
        kept = ~np.isin(data.data.user_keys, np.array(forgotten, np.uint64))
        if kept.any():
            snapshots[old_id] = new_id = convert_snapshot(store, data, kept, session)
            convert_evaluations(store, old_id, new_id)
            for manifest in (each for each in manifests if each.plan.snapshot == old_id):
                runs[manifest.plan.run] = convert_run(store, manifest, data, kept, new_id)
    if old.undo:
        logger.warning(
            "The last job stopped before its gate, and its input stays in the store. To drop it, run "
            "`dwpz rollback --with-data --to` the served run."
        )
    history = tuple(run for run in old.history if run in runs)
    served = old.run if old.run in runs else None
    pointer = Pointer(served, history, snapshots.get(old.snapshot), nights=1, has_forgotten=bool(forgotten))
    return Journal(pointer, tuple(runs[run] for run in history))


def _is_sound(store: Store, run: str) -> bool:
    """Whether all that is kept of a run can be read. One that gc has removed has no plan."""
    if not store.has(run_path(run, "plan")):
        return False
    if store.intact(run_path(run, "manifest")):
        plan = store.read(run_path(run, "manifest"), OldManifest).plan
        parts = ["fits"] if plan.feedback == "classes" else ["fits", "lists"]
        names = ["summary", *(f"{part}/{block}" for part in parts for block in range(len(plan.bounds) - 1))]
        if all(map(store.intact, [snapshot_path(plan.snapshot), *(run_path(run, name) for name in names)])):
            return True
    logger.warning("Run %s is damaged, so it is not carried over.", run)
    return False


def complete(store: Store, journal: Journal) -> None:
    """Replace the records whose paths both formats use, and remove the rest of format 1."""
    pointer, plans = journal.pointer, [run.manifest.plan for run in journal.runs]
    snapshots = {pointer.snapshot, *(plan.snapshot for plan in plans)}
    for folder, kept in (RUNS, set(pointer.history)), (SNAPSHOTS, snapshots), (EVALUATIONS, snapshots):
        for name in set(store.children(folder)) - kept:
            store.remove(f"{folder}/{name}")
    for folder in SCRATCH, PROBES:
        store.remove(folder)
    for plan, run in zip(plans, journal.runs, strict=True):
        for name in (*RUN_PARTS, "summary", "inventory"):
            store.remove(run_path(plan.run, name))
        for name, record in {"plan": plan, "manifest": run.manifest, "summary": run.summary}.items():
            if record is not None:
                store.write(run_path(plan.run, name), record)
        store.write(run_path(plan.run, "inventory"), Inventory(tuple(sorted(store.records(run_path(plan.run))))))
    store.write(POINTER, pointer)
