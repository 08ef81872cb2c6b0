"""Fits the latest data, checks the result and publishes it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from distributed import Client

from dwpz.data.snapshot import Snapshot
from dwpz.errors import GateError, StoreError
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.pipeline.cluster.connection import Tls, connect
from dwpz.pipeline.cluster.memory import check_workers, local_workers, parse_memory, worker_bytes
from dwpz.pipeline.fit.incremental import changes_since
from dwpz.pipeline.fit.phases import execute
from dwpz.pipeline.fit.planning import is_small, make_plan
from dwpz.pipeline.fit.settings import check_options, plain, settled
from dwpz.pipeline.forget import erase_from_latest
from dwpz.pipeline.gate.checks import Gate, SuspectData
from dwpz.store.history import publish, published_runs
from dwpz.store.lock import writing
from dwpz.store.manifest import Manifest
from dwpz.store.pointer import read_pointer
from dwpz.store.runs import Run, run_path
from dwpz.store.snapshots import latest_snapshot, load_snapshot
from dwpz.store.store import Location, Store

logger = logging.getLogger(__name__)


def fit(
    store: Location | Store,
    *,
    model: ModelName = Settings.model,
    like_at: float | None = None,
    extremes: float = Settings.extremes,
    sharing: Sharing = Settings.sharing,
    top: int = Settings.top,
    repeats: bool = Settings.repeats,
    seed: int = Settings.seed,
    target: str | Sequence[str] = (),
    incremental: bool = False,
    memory: str | int | None = None,
    max_shrink: float = 0.2,
    max_drop: float = 0.03,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Any = None,
    tls: Tls | None = None,
) -> Manifest:
    """Fit every user and publish the run, unless the gate refuses it. The same call resumes an interrupted one.

    The options are those of `dwpz fit`. `cluster` is any Dask cluster object or client, and is left running.
    """
    asked = plain(Settings(model, like_at, extremes, sharing, top, repeats, seed))
    check_options(asked, max_shrink, max_drop)
    budget = None if memory is None else parse_memory(memory)
    store = Store.open(store)
    with writing(store):
        snapshot_id, snapshot = latest_data(store)
        served = _served(store)
        targets = [target] if isinstance(target, str) else target
        settings, given = settled(asked, snapshot, targets, served.plan if served and incremental else None)
        gate = Gate(served, max_shrink, max_drop, force)
        gate.check_data(snapshot)
        changes = changes_since(served, snapshot, settings) if incremental else None
        if served and changes and served.plan.snapshot == snapshot_id and changes.unchanged.all():
            logger.info("There is nothing new to fit, so run %s is still served.", served.plan.run)
            return served.manifest
        parent, drift = (served.plan.run, served.plan.drift + changes.share) if served and changes else (None, 0.0)
        plan = make_plan(
            snapshot_id, snapshot.data, settings, parent=parent, drift=drift, like_at_given=given, memory=budget
        )
        run = Run(store, plan)
        with _client_for(run, workers, scheduler, cluster, tls) as client:
            execute(client, run, changes=changes)
        return _publish(run, gate)


@contextmanager
def _client_for(
    run: Run, workers: int | None, scheduler: str | None, cluster: Any, tls: Tls | None
) -> Iterator[Client]:
    """A cluster whose workers have the memory for this run."""
    small, needed = is_small(run.data, run.plan.settings.model), worker_bytes(run.data, run.plan)
    local = scheduler is None and cluster is None
    if local and (workers or not small):
        workers = local_workers(needed, workers)
    with connect(run.store, workers=workers, scheduler=scheduler, cluster=cluster, tls=tls, small=small) as client:
        if not local:
            check_workers(client, needed)
        yield client


def _publish(run: Run, gate: Gate) -> Manifest:
    try:
        gate.check_run(run.manifest)
    except GateError as refusal:
        if not isinstance(refusal, SuspectData) and run.plan.run not in published_runs(run.store):
            run.store.remove(run.path())  # or the next attempt would resume its failed fits
        raise
    publish(run.store, run.plan.run)
    logger.info("Published run %s: %s.", run.plan.run, _described(run.manifest))
    return run.manifest


def latest_data(store: Store) -> tuple[str, Snapshot]:
    """The snapshot that a fit starts from, with its id."""
    erase_from_latest(store)  # they are still there after a rollback with data, or a `forget` that was killed
    snapshot_id = latest_snapshot(store)
    if snapshot_id is None:
        raise StoreError(f"The store {store.location} has no data yet. Run `dwpz ingest` first.")
    return snapshot_id, load_snapshot(store, snapshot_id)


def _served(store: Store) -> Run | None:
    """Fitting again is the remedy for a damaged run, so one must not stand in the way."""
    run_id = read_pointer(store).run
    if run_id is None:
        return None
    if not all(store.intact(run_path(run_id, name)) for name in ("plan", "manifest")):
        logger.warning("The served run %s is damaged, so the gate has nothing to compare with.", run_id)
        return None
    return Run.open(store, run_id)


def _described(manifest: Manifest) -> str:
    counts, metrics = manifest.counts, manifest.metrics
    who, what = ("sets", "rows") if manifest.plan.feedback == "classes" else ("users", "items")
    parts = [f"{counts['users']:,} {who}", f"{counts['items']:,} {what}"]
    if counts["refitted"] < counts["users"]:
        parts.append(f"{counts['refitted']:,} {who} fitted anew")
    if counts["failed"]:
        parts.append(f"{counts['failed']:,} failed and got a fallback")
    if "holdout_auc" in metrics and manifest.plan.parent is None:  # an incremental run inherits the figure
        parts.append(f"held-out AUC {metrics['holdout_auc']:.3f}")
    return ", ".join(parts)
