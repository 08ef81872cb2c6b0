"""Runs a job file: ingest, fit, gate, publish, export, evaluate, report, gc."""

import logging
from pathlib import Path
from typing import Any, Unpack

import dwpz
from dwpz.errors import DwpzError, GateError, InputError
from dwpz.io.locations import redacted
from dwpz.pipeline.cluster.session import ClusterOptions, Session, open_session
from dwpz.pipeline.exports import Export, check_export, erase_forgotten, export_exists, write_export
from dwpz.pipeline.forget import latest_data
from dwpz.pipeline.gate.nights import SuspectData, put_aside
from dwpz.pipeline.jobs.job_file import Job, read_job
from dwpz.pipeline.jobs.monitoring import Outcome, observed, write_metrics
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.reporting.terminal import in_words
from dwpz.store.lock import writing
from dwpz.store.log import EventLog
from dwpz.store.manifest import Manifest
from dwpz.store.runs import Run
from dwpz.store.snapshots import latest_snapshot, load_snapshot, set_latest
from dwpz.store.store import Location, Store

logger = logging.getLogger(__name__)


def run(job: Location | Job, *, force: bool = False, **cluster_options: Unpack[ClusterOptions]) -> Manifest:
    """Do a night's work as a job file says, on one cluster and holding the store's lock throughout.

    Parameters
    ----------
    job : path
        The job file. Paths in it are relative to it.
    force : bool
        Publish even if the gate would refuse.
    **cluster_options
        `workers`, `scheduler` or `cluster` replaces the file's cluster. `tls` and `memory` replace those keys.

    Returns
    -------
    Manifest
        The served run's `plan`, `counts`, `metrics` and `seconds`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("job.toml").write_text('store = "store"\\nfit.incremental = true\\nexport = [{output = "top.csv"}]')
    >>> dwpz.run("job.toml").counts["failed"]
    0
    """
    job = job if isinstance(job, Job) else read_job(job)
    outcome = Outcome(job.store)
    try:
        with observed(outcome), open_session(**_where(job, cluster_options)) as session:
            migrate_if_needed(job.store, cluster=session)
            store = Store.create(job.store) if job.ingest else Store.open(job.store)
            with writing(store):
                return _run(job, store, session, force)
    finally:
        if job.metrics is not None:
            write_metrics(Path(job.metrics), outcome)


def _where(job: Job, options: ClusterOptions) -> Any:
    given = {name: value for name, value in options.items() if value is not None}
    replaced = ("workers", "scheduler", "tls") if given.keys() & {"workers", "scheduler", "cluster"} else ()
    return {"memory": job.fit.memory} | job.cluster.keywords(*replaced) | given


def _run(job: Job, store: Store, session: Session, force: bool) -> Manifest:
    exports = [table.checked for table in job.export]
    try:
        manifest = _publish_and_export(job, store, session, exports, force)
    except DwpzError:
        _erase_from_earlier_exports(exports, store)
        raise
    if job.evaluate:
        logger.info("%s", in_words(dwpz.evaluate(store, **job.evaluate.keywords(), cluster=session)))
    if job.report:
        dwpz.report(store, job.report.output)
    if job.gc:
        dwpz.gc(store, keep=job.gc.keep)
    return manifest


def _publish_and_export(job: Job, store: Store, session: Session, exports: list[Export], force: bool) -> Manifest:
    if job.ingest:
        if job.ingest.mode == "append" and not force:
            _check_first_night(store, exports)
        dwpz.ingest(job.ingest.events or job.ingest.ratings, store=store, **job.ingest.options, cluster=session)
    snapshot_id = latest_data(store, session)
    grouped = load_snapshot(store, snapshot_id).task == "classifier"
    if grouped and exports:
        raise InputError("A grouped table has no lists to export. Remove [[export]], and use `dwpz predict`.")
    checked = [check_export(export, EventLog(store, snapshot_id)) for export in exports]  # a mistake costs no fit
    try:
        manifest: Manifest = dwpz.fit(
            store, force=force, **job.fit.keywords("memory"), **job.gate.keywords(), cluster=session
        )
    except SuspectData as refusal:
        if job.ingest and grouped:
            set_latest(store, Run.published(store).plan.snapshot)
            logger.warning("The store went back to the served table. Ingest this one again once it is mended.")
        if not job.ingest or refusal.night is None:
            raise
        advice = put_aside(store, session, refusal.night, refusal.reason)
        raise SuspectData(f"Nothing was published, because {refusal.reason}. {advice}") from None
    for export, its_checks in zip(exports, checked, strict=True):
        write_export(export, its_checks, Run(store, manifest.plan), cluster=session)
    return manifest


def _check_first_night(store: Store, exports: list[Export]) -> None:
    """An unmounted volume looks like a first night, and lists from one night's rows would replace good ones."""
    if latest_snapshot(store) is None and (earlier := next(filter(export_exists, exports), None)):
        raise GateError(
            f"{store.location} has no data to append to, yet {earlier.table or redacted(earlier.output)} is already "
            "there. Check that the store is mounted. If this is the first night, add --force."
        )


def _erase_from_earlier_exports(exports: list[Export], store: Store) -> None:
    """Yesterday's exports stay when a job fails, but not the users who have been forgotten since."""
    for export in exports:
        try:
            erase_forgotten(export, store)
        except DwpzError as error:  # it must not hide why the job failed
            logger.error("%s may still hold forgotten users: %s", redacted(export.output), error)
