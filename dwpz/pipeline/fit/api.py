"""Fits the latest data, checks the result and publishes it."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from dwpz.errors import GateError
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.pipeline.cluster.session import ClusterOptions, Session, open_session
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.fit.incremental import building_on
from dwpz.pipeline.fit.memory import worker_bytes
from dwpz.pipeline.fit.phases import execute
from dwpz.pipeline.fit.planning import job_size, make_plan
from dwpz.pipeline.fit.settings import check_options, plain, settled
from dwpz.pipeline.forget import latest_data
from dwpz.pipeline.gate.checks import Gate
from dwpz.pipeline.gate.nights import SuspectData, past_earlier_nights
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.store.history import publish, published_runs
from dwpz.store.lock import writing
from dwpz.store.log import EventLog
from dwpz.store.manifest import Manifest
from dwpz.store.pointer import read_pointer
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import Run, run_path
from dwpz.store.snapshots import load_snapshot
from dwpz.store.store import Location, Store

logger = logging.getLogger(__name__)

_TELLING_ERROR = 0.025  # an NDCG from too few users is not worth a reader's attention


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
    config: Mapping[str, Any] | None = None,
    max_shrink: float = 0.2,
    max_drop: float = 0.03,
    force: bool = False,
    **cluster_options: Unpack[ClusterOptions],
) -> Manifest:
    """Fit every user of a store and publish the run, unless the gate refuses it.

    The same call resumes an interrupted one. To fit a data frame in memory, use `dwpz.Recommender`.

    Parameters
    ----------
    store : path or URL
        A store that `dwpz.ingest` has written to.
    model : "hybrid" or "paper"
        The default model, or that of Peltonen and Kaski.
    like_at : float, optional
        The lowest rating that counts as a like. By default it makes about half of the ratings likes.
    extremes : float
        The share of each user's ratings, at each end of their scale, that the paper's model learns from.
    sharing : "learned", "prior", "own" or "pooled"
        Whether other users' weights are learned for each user, learned once for all, 0, or 1.
    top : int
        The length of the stored lists, at most 1,000.
    repeats : bool
        Whether the stored lists may hold items that the user has already had.
    seed : int
        Seeds every sample and split.
    target : str or list of str
        The only sets of a grouped table to fit.
    incremental : bool
        Build on the served run, and refit only the users who have changed.
    config : dict, optional
        Changes to the model's own sizes and priors, such as ``{"panel_events": 10_000_000}``.
    max_shrink, max_drop : float
        The loss of data, and the fall in accuracy, that the gate allows.
    force : bool
        Publish even if the gate would refuse.
    **cluster_options
        `workers`, `scheduler`, `tls`, `cluster` and `memory` say where the job runs.

    Returns
    -------
    Manifest
        The served run's `plan`, `counts`, `metrics` and `seconds`.

    Examples
    --------
    >>> manifest = dwpz.fit("store", top=50)
    >>> manifest.counts["failed"]
    0
    """
    targets = tuple(sorted(set(map(str, [target] if isinstance(target, str) else target))))
    asked = plain(Settings(model, like_at, extremes, sharing, top, repeats, seed, targets))
    check_options(asked, max_shrink, max_drop)
    with open_session(**cluster_options) as session:
        migrate_if_needed(store, cluster=session)
        with writing(opened := Store.open(store)):
            limits = {"max_shrink": max_shrink, "max_drop": max_drop, "force": force}
            return past_earlier_nights(
                opened,
                session,
                lambda: fit_snapshot(
                    opened, latest_data(opened, session), asked, session, incremental, config, **limits
                ),
            )


def fit_snapshot(
    store: Store,
    snapshot_id: str,
    asked: Settings,
    session: Session,
    incremental: bool = False,
    config: Mapping[str, Any] | None = None,
    **limits: Any,
) -> Manifest:
    """The caller holds the job lock. `limits` are the gate's."""
    served = _served(store)
    gate = Gate(store, served, **limits)
    if load_snapshot(store, snapshot_id).task == "classifier":
        from dwpz.pipeline.sites.fit import fit_sites

        gate.check_data(session, snapshot_id)
        run: Run = fit_sites(
            store, snapshot_id, asked, served=served, incremental=incremental, config=config, session=session
        )
        run = served if incremental and served is not None and run.plan == served.plan else run
    else:
        run = _fit_users(session, EventLog(store, snapshot_id), asked, gate, incremental, config)
    if run is served:
        logger.info("There is nothing new to fit, so run %s is still served.", run.plan.run)
        return run.manifest
    return _publish(session.tasks(store, "inline"), run, gate)


def _fit_users(
    session: Session, log: EventLog, asked: Settings, gate: Gate, incremental: bool, config: Mapping[str, Any] | None
) -> Run:
    store, served = gate.store, gate.served
    settings, given = settled(asked, log, served.plan if served and incremental else None)
    run = RecommenderRun(store, make_plan(log, settings, config, given), log)
    tasks = session.tasks(store, job_size(log.summary, settings.model), worker_bytes(log.summary, run.plan))
    gate.check_data(session, log.id)
    if incremental:
        run = RecommenderRun(store, building_on(tasks, served, run), log)
        if served and run.plan.parent and served.plan.snapshot == log.id and not served.manifest.counts["failed"]:
            return served
    execute(tasks, run)
    return run


def _publish(tasks: Tasks, run: Run, gate: Gate) -> Manifest:
    try:
        gate.check_run(run)
    except GateError as refusal:
        if not isinstance(refusal, SuspectData) and run.plan.run not in published_runs(run.store):
            run.store.remove(run.path())  # or the next attempt would resume its failed fits
        raise
    publish(run.store, run.plan.run, lambda check, parts: tasks.results(tasks.map("publish-check", check, parts)))
    gate.record(run)
    logger.info("Published run %s: %s.", run.plan.run, _described(run.manifest))
    return run.manifest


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
    who, what = ("sets", "rows") if manifest.plan.task == "classifier" else ("users", "items")
    parts = [f"{counts['users']:,} {who}", f"{counts['items']:,} {what}"]
    if counts["refitted"] < counts["users"]:
        parts.append(f"{counts['refitted']:,} {who} fitted anew")
    if counts["failed"]:
        parts.append(f"{counts['failed']:,} failed and got a fallback")
    if "holdout_auc" in metrics:
        parts.append(f"held-out AUC {metrics['holdout_auc']:.3f}")
    if max(metrics.get(f"{name}_ndcg_error", 1) for name in ("holdout", "baseline")) < _TELLING_ERROR:
        parts.append(f"held-out NDCG@10 {metrics['holdout_ndcg']:.3f} (best sellers {metrics['baseline_ndcg']:.3f})")
    return ", ".join(parts)
