"""What differs from the run that was published before."""

import logging
from dataclasses import dataclass

import numpy as np

from dwpz.data.ids import positions
from dwpz.errors import StoreError
from dwpz.evaluation.metrics import first, is_in
from dwpz.numerics.rows import Rows
from dwpz.reporting.sample import Sample
from dwpz.store.history import published_runs
from dwpz.store.manifest import Manifest
from dwpz.store.runs import Run

logger = logging.getLogger(__name__)

COMPARED = 10


@dataclass(frozen=True)
class Change:
    before: Manifest
    kept: float | None  # the share of returning users' first ten items that were among their first ten before


def change(run: Run, sample: Sample) -> Change | None:
    history = published_runs(run.store)
    earlier = history[: history.index(run.plan.run)] if run.plan.run in history else []
    if not earlier:
        return None
    try:
        before = Run.open(run.store, earlier[-1])
        manifest, (returning, old) = before.manifest, _earlier_lists(run, before, sample.users)
    except StoreError:  # a run that is not served must not cost tonight's job its report
        logger.warning("The report leaves out the change since run %s, which is damaged.", earlier[-1])
        return None
    if not len(returning):
        return Change(manifest, None)
    new = first(run.lists_of(returning).scores, COMPARED)
    return Change(manifest, float(is_in(new, old).mean()) if len(new.columns) else None)


def _earlier_lists(run: Run, before: Run, users: np.ndarray) -> tuple[np.ndarray, Rows]:
    """Those of the users who had a list before, and those lists, with this run's positions for their items."""
    if "classes" in (run.plan.feedback, before.plan.feedback):
        return users[:0], Rows.empty(0, len(run.ids.items))
    were = positions(before.ids.users, run.ids.users[users])
    old = first(before.lists_of(were[were >= 0]).scores, COMPARED)
    renumbered = positions(run.ids.items, before.ids.items)[old.columns]
    lists = Rows.from_lengths(old.lengths, renumbered, old.values, len(run.ids.items))
    return users[were >= 0], lists.keep(renumbered >= 0)
