"""Reads every byte that a store relies on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from dwpz.store.manifest import Plan
from dwpz.store.pointer import is_new, read_pointer
from dwpz.store.records.zarr_files import METADATA
from dwpz.store.runs import run_path
from dwpz.store.snapshots import FORGOTTEN, SNAPSHOTS, snapshot_path
from dwpz.store.store import EVALUATIONS, POINTER, RUNS, Location, Store


@dataclass(frozen=True)
class Inventory:
    """The records of a run when it was published, so that the loss of a whole one shows."""

    records: tuple[str, ...]


@dataclass(frozen=True)
class Problem:
    path: str
    fault: str  # missing or damaged
    remedy: str


@dataclass(frozen=True)
class Verification:
    ok: bool
    runs: tuple[str, ...]  # those that were checked
    problems: tuple[Problem, ...]

    def __bool__(self) -> bool:
        return self.ok


_REMEDIES = {
    POINTER: "Restore it from a backup, or delete the folders `pointer` and `runs`, ingest all the data and fit.",
    FORGOTTEN: "Restore it from a backup, or delete the folder `forgotten` and forget the same users again.",
    SNAPSHOTS: "Ingest all the data again without --append, or go back to a sound run with `rollback --with-data`.",
    RUNS: "Run `dwpz fit`, which rewrites or replaces the served run. `dwpz gc --keep 1` removes older ones.",
    EVALUATIONS: "Delete the folder `evaluations`, and run `dwpz evaluate` again. Only the report reads it.",
}


def verify(store: Location) -> Verification:
    """Check the pointer, the latest snapshot, saved evaluations and every published run that is kept. Takes no lock."""
    opened = Store.open(store)
    while True:
        before = _outline(opened)
        runs, faults = _check(opened)
        if not faults or _outline(opened) == before:  # otherwise a job or gc was at work meanwhile
            problems = tuple(Problem(path, fault, _REMEDIES[path.partition("/")[0]]) for path, fault in faults.items())
            return Verification(not problems, runs, problems)


def run_faults(store: Store, run_id: str) -> Iterator[tuple[str, str]]:
    """Each missing or damaged file of a published run and of its snapshot."""
    inventory, plan = run_path(run_id, "inventory"), run_path(run_id, "plan")
    yield from store.faults(inventory)
    names = store.read(inventory, Inventory).records if store.intact(inventory) else store.records(run_path(run_id))
    for name in names:
        yield from store.faults(run_path(run_id, name))
    if store.intact(plan):
        yield from store.faults(snapshot_path(store.read(plan, Plan).snapshot))


def _check(store: Store) -> tuple[tuple[str, ...], dict[str, str]]:
    if not store.intact(POINTER):
        return (), {} if is_new(store) else dict(store.faults(POINTER))
    pointer = read_pointer(store)
    runs = tuple(run for run in pointer.history if run == pointer.run or not _collected(store, run))
    faults = [run_faults(store, run) for run in runs]
    if pointer.snapshot:
        faults.append(store.faults(snapshot_path(pointer.snapshot)))
    if pointer.has_forgotten:
        faults.append(store.faults(FORGOTTEN))
    return runs, dict(chain(*faults, _evaluation_faults(store)))


def _evaluation_faults(store: Store) -> Iterator[tuple[str, str]]:
    """Nothing promises that an evaluation is there, so one can be damaged but not missing."""
    for name in store.records(EVALUATIONS):
        yield from ((path, fault) for path, fault in store.faults(f"{EVALUATIONS}/{name}") if fault == "damaged")


def _collected(store: Store, run_id: str) -> bool:
    """gc removes these two first. One without the other is damage."""
    return not (store.has(run_path(run_id, "plan")) or store.has(run_path(run_id, "inventory")))


def _outline(store: Store) -> list[bytes | None]:
    marks = [run_path(run, name) for run in store.children(RUNS) for name in ("plan", "inventory")]
    return store.files.get([f"{path}/{METADATA}" for path in (POINTER, *marks)])
