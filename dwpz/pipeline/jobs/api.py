"""Runs a job file: ingest, fit, gate, publish, export, evaluate, report, gc."""

import logging
from pathlib import Path
from typing import Any

import dwpz
from dwpz.data.queries.filters import Filters, Rules
from dwpz.errors import GateError, InputError
from dwpz.io.locations import exists
from dwpz.pipeline.cluster.connection import Tls, connect
from dwpz.pipeline.exports import export_file, export_partitioned
from dwpz.pipeline.fit.api import fit, latest_data
from dwpz.pipeline.fit.planning import is_small
from dwpz.pipeline.gate.checks import SuspectData
from dwpz.pipeline.jobs.job_file import Export, Ingest, Job, read_job
from dwpz.pipeline.jobs.monitoring import Outcome, observed, write_metrics
from dwpz.store.lock import writing
from dwpz.store.manifest import Manifest
from dwpz.store.pointer import move_pointer, read_pointer
from dwpz.store.runs import Run
from dwpz.store.snapshots import latest_snapshot, set_latest
from dwpz.store.store import Location, Store

logger = logging.getLogger(__name__)


def run(
    job: Location | Job,
    *,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Any = None,
    tls: Tls | None = None,
) -> Manifest:
    """Do all that the job file says, holding the store's lock throughout. A cluster given here replaces the file's."""
    job = job if isinstance(job, Job) else read_job(job)
    given = {"workers": workers, "scheduler": scheduler, "cluster": cluster}
    where = {name: value for name, value in given.items() if value is not None} or job.cluster.keywords()
    if tls:
        where["tls"] = tls
    outcome = Outcome(job.store)
    try:
        with observed(outcome):
            return _run(job, force, where)
    finally:
        if job.metrics is not None:
            write_metrics(Path(job.metrics), outcome)


def _run(job: Job, force: bool, where: dict[str, Any]) -> Manifest:
    store = Store.create(job.store) if job.ingest else Store.open(job.store)
    with writing(store):
        if job.ingest:
            if job.ingest.mode == "append" and not force:
                _check_first_night(store, job)
            _ingest(store, job.ingest)
        rules = [_rules(store, export) for export in job.export]  # a bad filter stops the job before the fit
        try:
            manifest = fit(store, force=force, **job.fit.keywords(), **job.gate.keywords(), **where)
        except SuspectData:
            if job.ingest and (before := read_pointer(store).undo):
                set_latest(store, before)
                logger.warning("This job's input was set aside, so that no later night builds on it.")
            raise
        for export, its_rules in zip(job.export, rules, strict=True):
            _export(Run(store, manifest.plan), export, its_rules, where)
        if job.evaluate:
            from dwpz.reporting.terminal import in_words

            logger.info("%s", in_words(dwpz.evaluate(store, **job.evaluate.keywords(), **where)))
        if job.report:
            dwpz.report(store, job.report.output)
        if job.gc:
            dwpz.gc(store, keep=job.gc.keep)
    return manifest


def _check_first_night(store: Store, job: Job) -> None:
    """An unmounted volume looks like a first night, and lists from one night's rows would replace good ones."""
    if latest_snapshot(store) is None and (earlier := [one.output for one in job.export if exists(one.output)]):
        raise GateError(
            f"{store.location} has no data to append to, yet {earlier[0]} is already there. "
            "Check that the store is mounted. If this is the first night, add --force."
        )


def _ingest(store: Store, table: Ingest) -> None:
    """The way back is kept in the store, since a job that resumes finds its input already there."""
    before = latest_snapshot(store)
    if dwpz.ingest(store=store, append=table.mode == "append", **table.keywords("mode")).changed and before:
        move_pointer(store, undo=before)


def _rules(store: Store, export: Export) -> Rules:
    _, snapshot = latest_data(store)
    if snapshot.data.feedback == "classes":
        raise InputError("A grouped table has no lists to export. Remove [[export]], and use `dwpz predict`.")
    return Filters(**export.keywords("output", "top")).resolve(snapshot.ids, snapshot.columns)


def _export(published: Run, export: Export, rules: Rules, where: dict[str, Any]) -> None:
    if export.partitioned:
        with connect(published.store, **where, small=is_small(published.data)) as client:
            export_partitioned(client, published, export.output, export.top, rules)
    else:
        export_file(published, export.output, export.top, rules)
