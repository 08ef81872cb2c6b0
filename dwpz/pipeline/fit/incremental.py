"""Finds what has changed since the published run, and carries over the fits of users who have not."""

import logging
from dataclasses import replace

import numpy as np

import dwpz.models
from dwpz.data.snapshot import Snapshot
from dwpz.models.inputs import Dataset, Settings
from dwpz.models.results import Fits, Flag
from dwpz.numerics.rows import Rows
from dwpz.pipeline.cluster.checks import source_version
from dwpz.pipeline.gate.noise import noise_share
from dwpz.store.manifest import Changes
from dwpz.store.runs import Run
from dwpz.store.snapshots import holds_forgotten
from dwpz.store.verify import run_faults

logger = logging.getLogger(__name__)

MOST_DRIFT = 0.2
# An incremental fit holds nothing out, so the gate cannot judge it. This much noise costs about 0.01 AUC.
MOST_NOISE = 0.02


def changes_since(parent: Run | None, snapshot: Snapshot, settings: Settings) -> Changes | None:
    """None if tonight's fit has to be a full one, with a notice that says why."""
    reason = "no run is published yet" if parent is None else _obstacle(parent, snapshot, settings)
    if parent is not None and reason is None:
        changes = _with_failures_retried(compare(parent.data, snapshot.data), parent)
        drift = parent.plan.drift + changes.share
        if drift > MOST_DRIFT:
            reason = f"{drift:.0%} of the data has changed since the last one, and the limit is {MOST_DRIFT:.0%}"
        elif changes.noise > MOST_NOISE:
            reason = "the new ratings disagree with the earlier ones, so accuracy has to be measured again"
        else:
            logger.info(
                "Building on run %s: %s users to refit. Since the last full fit, %.1f%% of the data has changed.",
                *(parent.plan.run, f"{np.count_nonzero(~changes.unchanged):,}", 100 * drift),
            )
            return changes
    logger.info("This is a full fit, because %s.", reason)
    return None


def compare(old: Dataset, new: Dataset) -> Changes:
    """Users and items are matched by the hashes of their ids. Both keep their order, since ids are sorted."""
    users, items = _positions(old.user_keys, new.user_keys), _positions(old.item_keys, new.item_keys)
    before, after = old.ratings, new.ratings
    owners = after.owners
    old_cells = before.owners * np.int64(before.width) + before.columns
    known = (users >= 0)[owners] & (items >= 0)[after.columns]
    cells = np.where(known, users[owners] * before.width + items[after.columns], -1)
    found = np.searchsorted(old_cells, cells).clip(max=len(old_cells) - 1)
    present = old_cells[found] == cells
    same = present & (before.values[found] == after.values)
    differing = np.bincount(owners[~same], minlength=len(after))
    unchanged = (users >= 0) & (differing == 0) & (after.lengths == before.lengths[users])
    removed = len(old_cells) - np.count_nonzero(present)
    share = max((differing.sum() + removed) / len(old_cells), np.count_nonzero(items < 0) / before.width)
    could_matter = new.feedback == "ratings" and 2 * differing.sum() > MOST_NOISE * len(same)
    return Changes(users, items, unchanged, float(share), noise_share(after, ~same) if could_matter else 0.0)


def kept_fits(run: Run, users: np.ndarray) -> tuple[np.ndarray, Fits | None]:
    """Which of these users keep their fit, and those fits, with tonight's positions for their sources."""
    assert run.plan.parent is not None
    changes = run.store.cached(run.path("changes"), Changes)
    kept = changes.unchanged[users]
    if not kept.any():
        return kept, None
    fits = Run.open(run.store, run.plan.parent).fits_of(changes.users[users[kept]])
    return kept, replace(fits, weights=_remapped(fits.weights, changes.users))


def _obstacle(parent: Run, snapshot: Snapshot, settings: Settings) -> str | None:
    plan, store = parent.plan, parent.store
    if snapshot.data.feedback == "classes":
        return "a grouped table is always fitted whole"
    if plan.version != source_version(dwpz.models):
        return f"run {plan.run} was made by another version of dwpz"
    if plan.feedback != snapshot.data.feedback:
        return f"run {plan.run} was fitted on {plan.feedback}"
    if differing := [name for name, value in vars(settings).items() if value != getattr(plan.settings, name)]:
        return f"run {plan.run} has another {differing[0]}"
    if any(run_faults(store, plan.run)):
        return f"run {plan.run} is damaged"
    if holds_forgotten(store, plan.snapshot):
        return f"run {plan.run} learned from users who have been forgotten since"
    if _layout(parent.snapshot) != _layout(snapshot):
        return "the item table's columns have changed"
    return None


def _with_failures_retried(changes: Changes, parent: Run) -> Changes:
    if not parent.manifest.counts["failed"]:
        return changes
    flags = np.concatenate([parent.store.read(parent.path(f"fits/{b}"), np.ndarray, "flags") for b in parent.blocks])
    return replace(changes, unchanged=changes.unchanged & (flags[changes.users] & Flag.FAILED == 0))


def _layout(snapshot: Snapshot) -> list[tuple[object, ...]]:
    return [(column.name, column.kind, column.values.shape[1:]) for column in snapshot.columns]


def _positions(old_keys: np.ndarray, new_keys: np.ndarray) -> np.ndarray:
    order = np.argsort(old_keys)
    found = order[np.searchsorted(old_keys, new_keys, sorter=order).clip(max=len(order) - 1)]
    return np.where(old_keys[found] == new_keys, found, -1)


def _remapped(weights: Rows, old_positions: np.ndarray) -> Rows:
    """Sources who have left are dropped."""
    stayed = np.flatnonzero(old_positions >= 0)
    new_positions = np.full(weights.width, -1, np.int32)
    new_positions[old_positions[stayed]] = stayed
    moved = Rows(weights.starts, new_positions[weights.columns], weights.values, len(old_positions))
    return moved if len(stayed) == weights.width else moved.keep(moved.columns >= 0)
