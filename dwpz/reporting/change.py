"""What differs from the run that was published before."""

from dataclasses import dataclass

import numpy as np

from dwpz.data.ids import positions
from dwpz.model.rows import Rows
from dwpz.reporting.sample import Sample
from dwpz.scoring.metrics import first, is_in
from dwpz.store.history import published_runs
from dwpz.store.manifest import Manifest
from dwpz.store.runs import Run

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
    before = Run.open(run.store, earlier[-1])
    return Change(before.manifest, _kept(run, before, sample.users))


def _kept(run: Run, before: Run, users: np.ndarray) -> float | None:
    if "classes" in (run.plan.feedback, before.plan.feedback):
        return None
    were = positions(before.ids.users, run.ids.users[users])
    new = first(run.lists_of(users[were >= 0]).scores, COMPARED)
    old = first(before.lists_of(were[were >= 0]).scores, COMPARED)
    if not len(new.columns):
        return None
    renumbered = positions(run.ids.items, before.ids.items)[old.columns]
    old = Rows.from_lengths(old.lengths, renumbered, old.values, new.width).keep(renumbered >= 0)
    return float(is_in(new, old).mean())
