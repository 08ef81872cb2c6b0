"""What differs from the run that was published before."""

import logging
from dataclasses import dataclass

import numpy as np

from dwpz.errors import StoreError
from dwpz.evaluation.metrics import first, is_in
from dwpz.numerics.keys import find, find_sorted
from dwpz.numerics.rows import Rows
from dwpz.reporting.sample import Sample
from dwpz.store.history import published_runs
from dwpz.store.manifest import Manifest
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import Run

logger = logging.getLogger(__name__)

COMPARED = 10


@dataclass(frozen=True)
class RunChange:
    before: Manifest
    kept: float | None  # the share of returning users' first ten items that were among their first ten before


def change(run: Run, sample: Sample | None = None) -> RunChange | None:
    history = published_runs(run.store)
    earlier = history[: history.index(run.plan.run)] if run.plan.run in history else []
    if not earlier:
        return None
    try:
        before = Run.open(run.store, earlier[-1])
        if sample is None or before.plan.task != "recommender":
            return RunChange(before.manifest, None)
        kept = _kept(RecommenderRun(run.store, run.plan), RecommenderRun(run.store, before.plan), sample)
        return RunChange(before.manifest, kept)
    except StoreError:  # a run that is not served must not cost tonight's job its report
        logger.warning("The report leaves out the change since run %s, which is damaged.", earlier[-1])
        return None


def _kept(run: RecommenderRun, before: RecommenderRun, sample: Sample) -> float | None:
    blocks = sample.keys.parts(before.plan.blocks)
    rows = find_sorted(np.concatenate([before.members(block).keys for block in blocks]), sample.people.keys)
    old = first(Rows.stack([before.lists(block).scores for block in blocks]).take(rows[rows >= 0]), COMPARED)
    new = first(sample.lists.scores.take(np.flatnonzero(rows >= 0)), COMPARED)
    items = find(run.log.catalogue.keys, before.log.catalogue.keys)[old.columns]
    old = Rows.from_lengths(old.lengths, items, old.values, new.width).keep(items >= 0)
    return float(is_in(new, old).mean()) if len(new.columns) else None
