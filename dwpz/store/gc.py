"""Removes what no kept run and no next job needs."""

import logging
from dataclasses import dataclass
from functools import cache, partial

from dwpz.errors import InputError, StoreError
from dwpz.store.backends.disk import PARTIAL
from dwpz.store.history import published_runs
from dwpz.store.lock import writing
from dwpz.store.manifest import Plan
from dwpz.store.parts import PARTS, STAGING
from dwpz.store.pointer import Pointer, read_pointer
from dwpz.store.runs import run_path
from dwpz.store.snapshots import SNAPSHOTS, holds_forgotten, load_snapshot, snapshot_path
from dwpz.store.store import PROBES, RUNS, SCRATCH, Store
from dwpz.store.verdicts import last_good_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collection:
    kept: tuple[str, ...]  # runs
    removed: tuple[str, ...]  # folders
    freed_bytes: int
    holding_forgotten: tuple[str, ...]  # kept runs with data of forgotten users


def collect(store: Store, keep: int, dry_run: bool) -> Collection:
    """Keep `keep` runs, the served one first and then the newest, and whatever a job could still resume.

    A run that holds a forgotten user goes whatever its age, unless it is served. This writes nothing, so it works on
    a full disk.
    """
    if keep < 1:
        raise InputError(f"keep must be at least 1, since the served run always stays, not {keep}.")
    with writing(store):
        pointer = read_pointer(store)
        plans, tainted = _kept(store, pointer, keep)
        snapshots = pointer.snapshots | {plan.snapshot for plan in plans.values()}
        sizes = store.files.sizes("")
        found = {folder for path in sizes if (folder := _folder(path))}
        unneeded = found - {*map(run_path, plans), *map(snapshot_path, snapshots), *_parts(store, snapshots, found)}
        folders = sorted(unneeded, key=lambda folder: (folder.startswith(PARTS), folder))
        files = [path for path in sizes if _folder(path) in unneeded or path.endswith(PARTIAL)]
        if not dry_run:
            _remove(store, folders, [path for path in files if path.endswith(PARTIAL)])
    if tainted:
        logger.warning("The served run still holds data of forgotten users. Run `dwpz fit`, then `dwpz gc` again.")
    return Collection(tuple(plans), tuple(folders), sum(sizes[path] for path in files), tainted)


def _kept(store: Store, pointer: Pointer, keep: int) -> tuple[dict[str, Plan], tuple[str, ...]]:
    """The plans of the runs to keep, and the ids of those among them that hold forgotten users."""
    is_tainted = cache(partial(holds_forgotten, store))
    paths = {run: run_path(run, "plan") for run in store.children(RUNS)}
    plans = {run: store.read(path, Plan) for run, path in paths.items() if store.intact(path)}
    if pointer.run and pointer.run not in plans:
        raise StoreError(f"The served run {pointer.run} is damaged, so nothing was removed. Run `dwpz verify`.")
    trusted = last_good_run(store)  # the one to go back to, if the gate's doubts about later ones prove right
    newest = sorted(published_runs(store), key=lambda run: run == pointer.run)[::-1]
    kept = [run for run in newest if run in plans and (run == pointer.run or not is_tainted(plans[run].snapshot))]
    kept = [run for place, run in enumerate(kept) if place < keep or run == trusted]
    clean = {None, *(run for run in kept if not is_tainted(plans[run].snapshot))}
    resumable = [
        run
        for run, plan in plans.items()
        if run not in pointer.history and plan.snapshot == pointer.snapshot and plan.parent in clean
    ]
    return {run: plans[run] for run in [*kept, *resumable]}, tuple(run for run in kept if run not in clean)


def _parts(store: Store, snapshots: set[str], folders: set[str]) -> set[str]:
    """What these snapshots are made of. A damaged one might name any part, and may yet be restored."""
    if all(store.intact(snapshot_path(one)) for one in snapshots):
        return {part for one in snapshots for part in load_snapshot(store, one).parts}
    logger.warning("A snapshot that is still needed is damaged, so all data was kept. Run `dwpz verify`.")
    return {folder for folder in folders if folder.startswith(PARTS)}


def _folder(path: str) -> str | None:
    """The run, snapshot, part or scratch folder that a file belongs to. Anything else is not gc's to remove."""
    top, *rest = path.split("/")
    if top in (SCRATCH, PROBES, STAGING) and rest:
        return top
    return f"{top}/{rest[0]}" if top in (RUNS, SNAPSHOTS, PARTS) and len(rest) > 1 else None


def _remove(store: Store, folders: list[str], partial_files: list[str]) -> None:
    """A run's plan goes first and parts go last, so an interruption leaves nothing that seems whole and is not."""
    for folder in folders:
        with writing(store):
            if folder.startswith(RUNS):
                store.remove(f"{folder}/plan")
                store.remove(f"{folder}/inventory")
            store.remove(folder)
    for path in partial_files:
        store.files.unlink(path)
