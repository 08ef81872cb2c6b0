"""Decides whether tonight's fit can build on the published run, and tells whose events have changed."""

import logging
from dataclasses import replace

import numpy as np

from dwpz.data.log import Log
from dwpz.models.inputs import People
from dwpz.numerics.draws import draw
from dwpz.numerics.keys import find_sorted
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.fit.planning import identified
from dwpz.pipeline.fit.sample import driver_sample
from dwpz.store.manifest import Plan
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import Run
from dwpz.store.snapshots import holds_forgotten
from dwpz.store.verify import run_faults

logger = logging.getLogger(__name__)

MOST_DRIFT = 0.2


def building_on(tasks: Tasks, served: Run | None, full: RecommenderRun) -> Plan:
    """The plan of an incremental fit, or else that of the full one, with a notice that says why."""
    reason = "no run is published yet" if served is None else _mismatch(served.plan, full.plan)
    if served is not None and reason is None:
        parent = RecommenderRun(served.store, served.plan)
        reason, changed = tasks.result(tasks.submit("prepare-changes", _compare, parent, full.log))
        drift = parent.plan.drift + changed
        if reason is None and drift > MOST_DRIFT:
            reason = f"{drift:.0%} of the data has changed since the last one, and the limit is {MOST_DRIFT:.0%}"
        if reason is None:
            logger.info(
                "Building on run %s. Since the last full fit, %.1f%% of the data has changed.",
                *(parent.plan.run, 100 * drift),
            )
            plan = replace(full.plan, blocks=parent.plan.blocks, panel_share=parent.plan.panel_share)
            return identified(replace(plan, parent=parent.plan.run, drift=drift, generation=parent.plan.generation + 1))
    logger.info("This is a full fit, because %s.", reason)
    return full.plan


def _mismatch(old: Plan, new: Plan) -> str | None:
    if old.task != new.task:
        return f"run {old.run} was fitted on a grouped table"
    if differing := [name for name, value in vars(new.settings).items() if value != getattr(old.settings, name)]:
        return f"run {old.run} has another {differing[0]}"
    if old.version != new.version:
        return f"run {old.run} was made by another version of the model"
    return None if old.config == new.config else f"run {old.run} has another config"


def _compare(parent: RecommenderRun, log: Log) -> tuple[str | None, float]:
    """What keeps the log from building on the parent, if anything, and the share of its events or items that is new."""
    old, run = parent.log, parent.plan.run
    if any(run_faults(parent.store, run)):
        return f"run {run} is damaged", 0
    if holds_forgotten(parent.store, old.id):
        return f"run {run} learned from users who have been forgotten since", 0
    if (old.summary.feedback, old.summary.clock) != (log.summary.feedback, log.summary.clock):
        return f"run {run} was fitted on another kind of events", 0
    if _layout(old) != _layout(log):
        return "the item table's columns have changed", 0
    new_items = np.isin(log.catalogue.keys, old.catalogue.keys, invert=True).sum() / old.summary.items
    return None, max(changed_share(old, log), float(new_items))


def changed_share(old: Log, new: Log) -> float:
    """The events that were added, altered or removed, as a share of the old ones. It is measured on a sample."""
    sample = driver_sample(old.summary)
    sides = [(log.users(sample).people, log.catalogue.keys) for log in (old, new)]
    before, after = (len(people.events.items) for people, _ in sides)
    unaltered = _shared_count(*(_event_hashes(*side) for side in sides))
    kept = _shared_count(*(_event_hashes(*side, pairs_only=True) for side in sides))
    return (after - unaltered + before - kept) / max(before, 1)


def _shared_count(first: np.ndarray, second: np.ndarray) -> int:
    """How many values the two have in common, counting repeats."""
    (ours, our_counts), (theirs, their_counts) = (np.unique(side, return_counts=True) for side in (first, second))
    places = find_sorted(theirs, ours)
    return int(np.minimum(our_counts, np.append(their_counts, 0)[places]).sum())


def _layout(log: Log) -> list[tuple[object, ...]]:
    return [(column.name, column.kind, column.values.shape[1:]) for column in log.item_columns]


def _event_hashes(people: People, item_keys: np.ndarray, pairs_only: bool = False) -> np.ndarray:
    events = people.events
    details = (events.times.view(np.uint64), events.values.view(np.uint32), events.weights.view(np.uint32))
    drawn = draw(0, "event", people.keys[events.owners], item_keys[events.items], *(() if pairs_only else details))
    return (drawn * 2.0**53).astype(np.uint64)


def digests_of(people: People, item_keys: np.ndarray) -> np.ndarray:
    """(people,) uint64 that changes with any of a person's events."""
    running = np.append(np.uint64(0), np.cumsum(_event_hashes(people, item_keys)))
    return np.diff(running[people.events.starts])
