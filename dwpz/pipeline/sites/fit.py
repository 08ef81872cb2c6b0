"""Fits a grouped table: one task learns what all sets share, then a task fits each block of sets.

Whatever the store already has, undamaged, is kept, so the same call resumes an interrupted one.
"""

import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from dwpz.errors import DwpzError
from dwpz.models.classifier import SetFit, one_blas_thread
from dwpz.models.inputs import Settings
from dwpz.models.labelled.rows import LabelledRows
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.sites.planning import plan_fit, tasks_for, work_of
from dwpz.store.manifest import Manifest
from dwpz.store.records.cache import Cache
from dwpz.store.runs import Run
from dwpz.store.sites import load_table
from dwpz.store.sites_runs import POOLED, RunSets, SetFits, SitesRun
from dwpz.store.store import Store
from dwpz.store.verify import run_faults

log = logging.getLogger(__name__)

# A worker gets a new run object with each task, and should put the rows in order once.
_arranged = Cache(limit=1, size=lambda rows: 1)


def fit_sites(
    store: Store,
    snapshot_id: str,
    settings: Settings,
    *,
    served: Run | None,
    incremental: bool,
    config: Mapping[str, Any] | None,
    session: Session,
) -> SitesRun:
    """A finished run that is not yet published; or the served one, if an incremental fit finds nothing new."""
    table, parent = load_table(store, snapshot_id), served if incremental else None
    if parent and run_faults(store, parent.plan.run):
        log.warning("Fitting every set afresh, because the served run is damaged.")
        parent = None
    plan, sets = plan_fit(snapshot_id, table, settings, config, parent)
    if (
        parent
        and plan.parent
        and (parent.plan.snapshot, parent.plan.settings) == (snapshot_id, settings)
        and not parent.manifest.counts["failed"]
    ):
        return SitesRun(store, parent.plan)
    run = SitesRun(store, plan)
    for name, record in (("plan", plan), ("sets", sets)):
        if not store.intact(run.path(name)):
            store.write(run.path(name), record)

    due = (sets.blocks >= 0) & ~_unchanged(run)
    work = int(work_of(sets.sizes[due]).sum()) + (0 if plan.parent else len(table))
    tasks, clock = tasks_for(session, store, table, len(sets.encoding.origins), work), [time.monotonic()]
    tasks.wait([tasks.submit("prepare-shared", _write_shared, run)])
    clock.append(time.monotonic())
    tallies = np.vstack(tasks.results(tasks.map("sets-fit", _write_block, range(plan.blocks), run)))
    clock.append(time.monotonic())
    if not store.intact(run.path("manifest")):
        seconds = dict(zip(("prepare", "sets"), np.diff(clock).tolist(), strict=True))
        store.write(run.path("manifest"), _manifest(run, sets, tallies, seconds))
    return run


def _rows(run: SitesRun) -> LabelledRows:
    def arrange() -> LabelledRows:
        return run.table.labelled(run.sources.encoding, run.plan.settings.seed, run.sources.find(run.table.set_names))

    return _arranged.fetch((run.store.location, run.plan.run), arrange)


def _parent(run: SitesRun) -> SitesRun | None:
    return SitesRun.open(run.store, run.plan.parent) if run.plan.parent else None


def _unchanged(run: SitesRun) -> np.ndarray:
    """(sets,) whose rows are as they were in the parent run."""
    now, parent = run.sources.digests, _parent(run)
    before = parent.sources.digests if parent else now[:0]
    return np.pad(now[: len(before)] == before, (0, len(now) - len(before)))


def _write_shared(run: SitesRun) -> None:
    store, parent, pooled = run.store, _parent(run), run.path(f"blocks/{POOLED}")
    with one_blas_thread():
        if not store.intact(run.path("shared")):
            shared = (
                parent.shared if parent else run.model_class.learn(_rows(run), run.plan.settings.sharing, run.config)
            )
            store.write(run.path("shared"), shared, cache=True)
        if not store.intact(pooled):
            store.write(pooled, SetFits.of([run.model.fit(_rows(run).of_set(-1), -1)], run.sources.source_count))


def _write_block(run: SitesRun, block: int) -> np.ndarray:
    """(sets that have a fit, 3) each one's number, its soft accuracy, and 1 if its fit is the parent's."""
    path, parent, unchanged = run.path(f"blocks/{block}"), _parent(run), _unchanged(run)
    members = np.flatnonzero(run.sources.blocks == block).tolist()
    kept = {target: parent.own_fit(target) for target in members if parent and unchanged[target]}
    if not run.store.intact(path):
        with one_blas_thread():
            fits = [fit for target in members if (fit := kept.get(target) or _fit_set(run, target))]
        run.store.write(path, SetFits.of(fits, run.sources.source_count), cache=True)
    return np.array(
        [(target, fit.accuracy, bool(kept.get(target))) for target, fit in run.block(block).items()]
    ).reshape(-1, 3)


def _fit_set(run: SitesRun, target: int) -> SetFit | None:
    """None if it fails, so that one odd set does not hold up the others. It then gets the pooled answer."""
    model, own = run.model, _rows(run).of_set(target)
    try:
        fit = model.fit(own, target)
        if not np.isfinite(np.r_[fit.bandwidths, fit.weights, fit.parameters, fit.accuracy, fit.masses.ravel()]).all():
            raise FloatingPointError("the fit is not finite")
    except (DwpzError, MemoryError, OSError):  # the machine's fault, and no set's
        raise
    except Exception as error:
        log.warning("The fit of the set %r failed: %r.", run.sources.names[target], error)
        return None
    return fit


def _manifest(run: SitesRun, sets: RunSets, tallies: np.ndarray, seconds: dict[str, float]) -> Manifest:
    table, wanted = run.table, int(np.count_nonzero(sets.blocks >= 0))
    cells = np.unique(sets.find(table.set_names)[table.sets] * len(table.classes) + table.labels)
    varied = np.bincount(cells // len(table.classes)) > 1
    counts = {
        "users": len(sets.names),
        "items": len(table),
        "ratings": len(table),
        "refitted": wanted - int(tallies[:, 2].sum()),
        "few_ratings": int(np.count_nonzero(sets.sizes < 2)),
        "one_class": int(np.count_nonzero(~varied & (sets.sizes >= 2))),
        "failed": wanted - len(tallies),
        "skipped": len(sets.names) - wanted,
    }
    accuracies = tallies[varied[tallies[:, 0].astype(np.int64)], 1]
    metrics = {"soft_accuracy": float(accuracies.mean())} if len(accuracies) else {}
    if len(accuracies) > 1:
        metrics["soft_accuracy_error"] = float(accuracies.std(ddof=1) / np.sqrt(len(accuracies)))
    return Manifest(run.plan, datetime.now(UTC).isoformat(timespec="seconds"), counts, metrics, seconds)
