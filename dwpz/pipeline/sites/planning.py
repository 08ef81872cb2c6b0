"""Plans a classifier's run. Nothing here knows the number of workers, so no result depends on it."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dwpz.data.grouped.table import GroupedTable
from dwpz.data.ids import positions
from dwpz.errors import InputError
from dwpz.io.table import listed
from dwpz.models.classifier import classifier_class
from dwpz.models.config import configured
from dwpz.models.inputs import Settings
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.fit.planning import identified
from dwpz.store.manifest import Plan
from dwpz.store.runs import Run
from dwpz.store.sites_runs import RunSets, SitesRun
from dwpz.store.store import Store

log = logging.getLogger(__name__)

# Work is counted in rows. Fitting a set costs at least as much as this many, and never much more than the most.
_SET_WORK, _MOST_SET_WORK = 1_000, 20_000
_BLOCK_WORK, _INLINE_WORK = 150_000, 500_000
_INPUT_BYTES, _BASE_BYTES = 48, 600 << 20  # that a worker holds for each input of each row, and in any case
_MOST_DRIFT = 0.5


def tasks_for(session: Session, store: Store, table: GroupedTable, inputs: int, work: int) -> Tasks:
    """Inline, where starting worker processes would take longer than they save."""
    return session.tasks(
        store, "inline" if work <= _INLINE_WORK else "processes", _BASE_BYTES + _INPUT_BYTES * len(table) * inputs
    )


def work_of(sizes: np.ndarray) -> np.ndarray:
    return _SET_WORK + np.minimum(sizes, _MOST_SET_WORK)


def plan_fit(
    snapshot_id: str, table: GroupedTable, settings: Settings, config: Mapping[str, Any] | None, parent: Run | None
) -> tuple[Plan, RunSets]:
    """The run builds on `parent` if it can."""
    if settings.like_at is not None:
        raise InputError(f"--like-at {settings.like_at:g} needs ratings, and this is a grouped table. Leave it out.")
    if unknown := [name for name in settings.targets if positions(table.set_names, [name])[0] < 0]:
        raise InputError(f"There is no set {unknown[0]!r}. The table's sets are {listed(table.set_names.tolist())}.")
    model = classifier_class(settings.model)
    plan = Plan(
        "", snapshot_id, "classifier", settings, asdict(configured(model.Config, config or {})), model.version, 0
    )
    sets = RunSets.of(table, np.zeros(len(table.set_names), np.int64))
    if parent is not None:
        plan, sets = _building_on(parent, plan, sets)
    fitted = np.isin(sets.names.tolist(), settings.targets) if settings.targets else np.ones(len(sets.names), bool)
    blocks = np.full(len(fitted), -1)
    blocks[fitted] = np.unique(np.cumsum(work_of(sets.sizes[fitted])) // _BLOCK_WORK, return_inverse=True)[1]
    return identified(replace(plan, blocks=int(blocks.max()) + 1)), replace(sets, blocks=blocks)


def _building_on(served: Run, plan: Plan, now: RunSets) -> tuple[Plan, RunSets]:
    """The parent's sets keep their numbers, and new ones come after them."""
    if not (obstacle := _other_fit(served.plan, plan)):
        before = SitesRun(served.store, served.plan).sources
        places = positions(now.names, before.names)
        order = np.r_[places, np.setdiff1d(np.arange(len(now.names)), places)]
        drift = 1 - (1 - served.plan.drift) * before.sizes.sum() / now.sizes.sum()
        obstacle = _other_table(before, now, places, drift)
    if obstacle:
        log.info("Fitting every set afresh, because %s.", obstacle)
        return plan, now
    sets = replace(before, names=now.names[order], sizes=now.sizes[order], digests=now.digests[order], roles=now.roles)
    return replace(plan, parent=served.plan.run, drift=float(drift)), sets


def _other_fit(before: Plan, now: Plan) -> str:
    if (before.task, before.version) != (now.task, now.version):
        return "the served run is of another model or version"
    same = replace(before.settings, targets=()) == replace(now.settings, targets=()) and before.config == now.config
    return "" if same else "the settings have changed"


def _other_table(before: RunSets, now: RunSets, places: np.ndarray, drift: float) -> str:
    """What was learned from rows that have gone must go too."""
    kinds = [{(each.name, each.categories is None) for each in sets.encoding.features} for sets in (before, now)]
    if before.classes != now.classes or kinds[0] != kinds[1]:
        return "the classes or the features have changed"
    if (places < 0).any() or (now.sizes[places] < before.sizes).any():
        return "rows or sets were removed"
    return "the table has more than doubled since the last full fit" if drift > _MOST_DRIFT else ""
