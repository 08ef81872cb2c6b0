"""Takes a run from its plan to its manifest: prepare, users, aggregate. It neither gates nor publishes."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dwpz.pipeline.cluster.tasks import Future, Tasks
from dwpz.pipeline.fit.aggregate import added, write_summary
from dwpz.pipeline.fit.blocks import write_block
from dwpz.pipeline.fit.prepare import prepare
from dwpz.store.backends.holder import now
from dwpz.store.manifest import Manifest
from dwpz.store.recommender_runs import RecommenderRun

logger = logging.getLogger(__name__)


def execute(tasks: Tasks, run: RecommenderRun) -> Manifest:
    """Whatever an earlier attempt finished is kept."""
    seconds: dict[str, float] = {}

    @contextmanager
    def phase(name: str) -> Iterator[None]:
        started = time.perf_counter()
        with tasks.phase(name):
            yield
        seconds[name] = round(time.perf_counter() - started, 3)

    with phase("prepare"):
        prepare(tasks, run)
    with phase("users"):
        total = _fit_users(tasks, run)
    with phase("aggregate"):
        counts, metrics = tasks.result(tasks.submit("aggregate-summary", write_summary, run, total))
    if not run.store.intact(run.path("manifest")):
        run.store.write(run.path("manifest"), Manifest(run.plan, now(), counts, metrics, seconds))
    return run.manifest


def _fit_users(tasks: Tasks, run: RecommenderRun) -> Future:
    """Returns the sum over all blocks, which starts while they are still running."""
    if stored := len(run.store.children(run.path("blocks"))):
        logger.info("Resuming: %d of %d blocks are in the store, and are kept if sound.", stored, len(run.blocks))
    blocks = tasks.map("users-fit", write_block, run.blocks, run)
    with tasks.phase("aggregate"):
        total = tasks.reduce("aggregate", added, blocks)
    finished = tasks.finished(blocks)
    del blocks  # so that the cluster can drop each block's totals once they are added
    started, done = time.monotonic(), np.zeros(4)
    for block in finished:
        totals = tasks.result(block)
        done += [totals.counts["users"], totals.counts["failed"], *totals.accuracy[:2]]
        users, failed, scored, accuracy = done.tolist()
        figures = {
            "Users done": f"{users:,.0f} of {run.log.summary.users:,}",
            "Users a second": f"{users / max(time.monotonic() - started, 1e-3):,.0f}",
            "Failed users": f"{failed:,.0f}",
        }
        tasks.show(figures | ({"Soft accuracy": f"{accuracy / scored:.3f}"} if accuracy else {}))
    return total
