"""A format 1 run's lists and weights as a run without a model, whose sources are all of its users."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.models.inputs import Settings
from dwpz.models.records import concatenate, take
from dwpz.models.results import Fits, Lists
from dwpz.numerics.rows import Rows
from dwpz.pipeline.fit.planning import make_plan
from dwpz.pipeline.migration.format1 import OldLists, OldManifest, OldSnapshot
from dwpz.store.log import EventLog
from dwpz.store.manifest import Manifest, Plan
from dwpz.store.recommender_runs import Block, Members, Summary
from dwpz.store.runs import run_path
from dwpz.store.store import Store


@dataclass(frozen=True)
class ConvertedRun:
    """The records whose paths format 1 still occupies. The others have been written."""

    manifest: Manifest
    summary: Summary | None  # a classifier's run has none


def convert_run(store: Store, old: OldManifest, data: OldSnapshot, kept: np.ndarray, snapshot: str) -> ConvertedRun:
    """`kept` is a mask of the users of `data`, and `snapshot` is the id of its conversion."""
    run, is_grouped = old.plan.run, old.plan.feedback == "classes"
    targets = tuple(data.ids.users[place] for place in old.plan.settings["targets"] if kept[place])
    settings = replace(Settings(**old.plan.settings), targets=targets)
    plan = Plan(
        run,
        snapshot,
        "classifier" if is_grouped else "recommender",
        settings,
        config={},
        version=0,
        blocks=1 if is_grouped else make_plan(EventLog(store, snapshot), settings).blocks,
        parent=old.plan.parent,
        like_at_given=old.plan.like_at_given,
        drift=old.plan.drift,
    )
    manifest = Manifest(plan, old.finished, old.counts, old.metrics, old.seconds)
    # Sets are in order of name, and users in order of key.
    order = np.flatnonzero(kept)
    order = order if is_grouped else order[np.argsort(data.data.user_keys[order])]
    blocks = range(len(old.plan.bounds) - 1)
    fits = take(concatenate([store.read(run_path(run, f"fits/{block}"), Fits) for block in blocks]), order)
    weights = _by_sources(fits.weights, order)
    if is_grouped:
        from dwpz.store.sites_runs import SitesRun, save_weights

        save_weights(SitesRun(store, plan), weights, fits.rest_weight, fits.bandwidths)
        return ConvertedRun(manifest, None)
    parts = [store.read(run_path(run, f"lists/{block}"), OldLists) for block in blocks]
    lists = take(concatenate([Lists(p.scores, p.p_like, np.full(len(p.p_like), -1, np.int32)) for p in parts]), order)
    everyone = Members(data.ids.users[order], data.data.user_keys[order])
    _write_blocks(store, plan, everyone, replace(fits, weights=weights), lists)
    summary = store.read(run_path(run, "summary"), Summary)
    return ConvertedRun(manifest, replace(summary, helpfulness=summary.helpfulness[order]))


def _by_sources(weights: Rows, order: np.ndarray) -> Rows:
    """With a column for each user in `order`, and for nobody else."""
    places = np.full(weights.width, -1)
    places[order] = np.arange(len(order))
    listed = weights.keep(places[weights.columns] >= 0)
    return Rows.from_entries(listed.owners, places[listed.columns], listed.values, (len(listed), len(order)))


def _write_blocks(store: Store, plan: Plan, everyone: Members, fits: Fits, lists: Lists) -> None:
    store.write(run_path(plan.run, "sources"), everyone)
    for block in range(plan.blocks):
        rows = np.arange(len(everyone.keys))[KeyRange.part(block, plan.blocks).within(everyone.keys)]
        members, digests = Members(everyone.ids[rows], everyone.keys[rows]), np.zeros(len(rows), np.uint64)
        store.write(run_path(plan.run, f"blocks/{block}"), Block(members, digests, take(fits, rows), take(lists, rows)))
