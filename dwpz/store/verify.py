"""Reads every byte that a store relies on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from dwpz.io.locations import Location
from dwpz.store.manifest import Plan
from dwpz.store.parts import PARTS
from dwpz.store.pointer import is_new, read_pointer
from dwpz.store.records.zarr_files import METADATA
from dwpz.store.runs import run_path
from dwpz.store.snapshots import FORGOTTEN, SNAPSHOTS, load_snapshot, snapshot_path
from dwpz.store.store import EVALUATIONS, POINTER, RUNS, Store
from dwpz.store.verdicts import VERDICTS

Fault = tuple[str, str]  # a file's path, and "missing" or "damaged"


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


_INGEST_AGAIN = (
    "Ingest all the data again with --replace, or go back to a sound run with `rollback --with-data`. "
    "If only a refused night is damaged, `dwpz drop` it."
)
_REMEDIES = {
    POINTER: "Restore it from a backup, or delete the folders `pointer` and `runs`, ingest all the data and fit.",
    FORGOTTEN: "Restore it from a backup, or delete the folder `forgotten` and forget the same users again.",
    SNAPSHOTS: _INGEST_AGAIN,
    PARTS: _INGEST_AGAIN,
    RUNS: "Run `dwpz fit`, which rewrites or replaces the served run. `dwpz gc --keep 1` removes older ones.",
    VERDICTS: "The next fit starts the gate's history afresh.",
    EVALUATIONS: "Delete the folder `evaluations`, and run `dwpz evaluate` again. Only the report reads it.",
}


def verify(store: Location) -> Verification:
    """Check the latest data, refused nights, saved evaluations and every published run that is kept. Takes no lock.

    Parameters
    ----------
    store : str or path
        A folder or an s3:// URL.

    Returns
    -------
    Verification
        True if all is sound. `problems` names each missing or damaged file, with its remedy.

    Examples
    --------
    >>> dwpz.verify("store").problems
    ()
    """
    opened = Store.open(store)
    while True:
        before = _outline(opened)
        runs, faults = _check(opened)
        if not faults or _outline(opened) == before:  # otherwise a job or gc was at work meanwhile
            problems = tuple(Problem(path, fault, _REMEDIES[path.partition("/")[0]]) for path, fault in faults.items())
            return Verification(not problems, runs, problems)


def faults_in(store: Store, paths: Iterable[str]) -> list[Fault]:
    return [fault for path in paths for fault in store.faults(path)]


def run_faults(store: Store, run_id: str, with_data: bool = False) -> list[Fault]:
    """Each missing or damaged file of a published run."""
    return faults_in(store, (path for path in _run_records(store, run_id) if with_data or not path.startswith(PARTS)))


def _run_records(store: Store, run_id: str) -> list[str]:
    inventory, plan = run_path(run_id, "inventory"), run_path(run_id, "plan")
    names = store.read(inventory, Inventory).records if store.intact(inventory) else store.records(run_path(run_id))
    data = _snapshot_records(store, store.read(plan, Plan).snapshot) if store.intact(plan) else []
    return [inventory, *(run_path(run_id, name) for name in names), *data]


def _snapshot_records(store: Store, snapshot_id: str) -> list[str]:
    path = snapshot_path(snapshot_id)
    return [path, *(load_snapshot(store, snapshot_id).parts if store.intact(path) else ())]


def _check(store: Store) -> tuple[tuple[str, ...], dict[str, str]]:
    if not store.intact(POINTER):
        return (), {} if is_new(store) else dict(store.faults(POINTER))
    pointer = read_pointer(store)
    runs = tuple(run for run in pointer.history if run == pointer.run or not _collected(store, run))
    snapshots = sorted(filter(None, {pointer.snapshot, *(each.own for each in pointer.refused)}))
    records = [*(_run_records(store, run) for run in runs), *(_snapshot_records(store, one) for one in snapshots)]
    paths = dict.fromkeys(chain(*records, [FORGOTTEN] if pointer.has_forgotten else []))
    return runs, dict(chain(faults_in(store, paths), _optional_faults(store)))


def _optional_faults(store: Store) -> Iterator[Fault]:
    """Nothing promises that evaluations or verdicts are there, so they can be damaged but not missing."""
    paths = [VERDICTS, *(f"{EVALUATIONS}/{name}" for name in store.records(EVALUATIONS))]
    return (found for found in faults_in(store, paths) if found[1] == "damaged")


def _collected(store: Store, run_id: str) -> bool:
    """gc removes these two first. One without the other is damage."""
    return not (store.has(run_path(run_id, "plan")) or store.has(run_path(run_id, "inventory")))


def _outline(store: Store) -> list[bytes | None]:
    marks = [run_path(run, name) for run in store.children(RUNS) for name in ("plan", "inventory")]
    return store.files.get([f"{path}/{METADATA}" for path in (POINTER, *marks)])
