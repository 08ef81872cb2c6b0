"""Takes a run from its plan to its manifest: prepare, users, aggregate. It neither gates nor publishes."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from distributed import Client, Future, span

from dwpz.pipeline.cluster.progress import Meter, display
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.fit.aggregate import submit_reduction
from dwpz.pipeline.fit.blocks import write_block
from dwpz.pipeline.fit.prepare import prepare
from dwpz.store.backends.holder import now
from dwpz.store.manifest import Changes, Manifest
from dwpz.store.runs import Run

logger = logging.getLogger(__name__)


def execute(client: Client, run: Run, *, lists: bool = True, changes: Changes | None = None) -> Manifest:
    """Whatever an earlier attempt finished is kept. An incremental run needs its `changes`."""
    store, ratings, tasks = run.store, run.data.ratings, Tasks(client, run)
    meter = Meter(client, run.plan.run, len(ratings))
    seconds: dict[str, float] = {}

    @contextmanager
    def phase(name: str) -> Iterator[None]:
        meter.enter(name)
        started = time.perf_counter()
        with span("dwpz", name):
            yield
        seconds[name] = round(time.perf_counter() - started, 3)

    with phase("prepare"):
        if changes is not None and not store.intact(run.path("changes")):
            store.write(run.path("changes"), changes, cache=True)
        prepare(client, run)
    with phase("users"):
        summary = _users(tasks, meter, lists and run.plan.feedback != "classes")
    with phase("aggregate"):
        flagged, metrics = tasks.result(summary)
    if not store.intact(run.path("manifest")):
        refitted = len(run.plan.settings.targets or ratings) if changes is None else int(np.sum(~changes.unchanged))
        counts = {"users": len(ratings), "items": ratings.width, "ratings": len(ratings.values), "refitted": refitted}
        store.write(run.path("manifest"), Manifest(run.plan, now(), counts | flagged, metrics, seconds))
    meter.enter("done")
    return run.manifest


def _users(tasks: Tasks, meter: Meter, with_lists: bool) -> Future:
    """Returns the reduction, which starts while blocks are still running."""
    run = tasks.run
    folder = "lists" if with_lists else "fits"
    stored = {int(name) for name in run.store.children(run.path(folder)) if run.store.has(run.path(f"{folder}/{name}"))}
    if stored:
        logger.info("Resuming: %d of %d blocks are in the store, and are kept if sound.", len(stored), len(run.blocks))
    blocks = [tasks.submit("users-fit", write_block, block, with_lists, index=block) for block in run.blocks]
    with span("aggregate"):
        summary = submit_reduction(tasks, blocks)
    numbers = {future.key: block for block, future in enumerate(blocks)}
    finished = tasks.finished(blocks)
    del blocks  # so that the cluster can drop each tally once it is added
    with display(len(run.data.ratings)) as show:
        for future in finished:
            block, tally = numbers[future.key], tasks.result(future)
            scored, accuracy, _ = tally.accuracy.tolist()
            show(meter.count(len(run.users_of(block)), tally.flagged["failed"], int(scored), accuracy, block in stored))
    return summary
