"""What one block of an incremental fit takes over from its parent run."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from dwpz.models.records import take
from dwpz.models.results import Fits, Flag, Lists
from dwpz.numerics.keys import find, find_sorted
from dwpz.numerics.rows import Rows
from dwpz.store.recommender_runs import RecommenderRun

# Ranking is most of a large night's work, and an idle user's list moves little from one night to the next.
ALL_RANKED_UP_TO = 10_000  # users
RANKED_EVERY = 4  # nights, beyond that


class Inheritance:
    def __init__(self, run: RecommenderRun, block: int, keys: np.ndarray, digests: np.ndarray) -> None:
        """`keys` and `digests` are those of tonight's users of the block."""
        assert run.plan.parent is not None
        self._run, self._keys, self._parent = run, keys, RecommenderRun.open(run.store, run.plan.parent)
        self._before = before = self._parent.block(block)
        self._rows = find_sorted(before.members.keys, keys)
        self._unchanged = known = self._rows >= 0
        rows = self._rows[known]
        known[known] = (before.digests[rows] == digests[known]) & (before.fits.flags[rows] & Flag.FAILED == 0)

    def fits(self) -> tuple[np.ndarray, Fits]:
        """Which users keep their fit, and those fits, less the sources who have left the panel."""
        fits, sources = take(self._before.fits, self._rows[self._unchanged]), self._run.sources.keys
        panel_rows = find_sorted(sources, self._parent.sources.keys).astype(np.int32)
        moved: dict[str, Any] = {}
        for field in fields(fits):
            if isinstance(weights := getattr(fits, field.name), Rows):
                columns = panel_rows[weights.columns]
                moved[field.name] = replace(weights, columns=columns, width=len(sources)).keep(columns >= 0)
        return self._unchanged, replace(fits, **moved)

    def lists(self) -> tuple[np.ndarray, Lists]:
        """Which users keep their list tonight, and those lists. One that holds an item which has gone is not kept."""
        catalogue, lists = self._run.log.catalogue, self._before.lists
        items = np.append(find(catalogue.keys, self._parent.log.catalogue.keys), -1).astype(np.int32)
        scores = replace(lists.scores, columns=items[lists.scores.columns], width=len(catalogue.keys))
        outdated = scores.owners[~np.append(catalogue.available, False)[scores.columns]]
        due = self._keys % np.uint64(RANKED_EVERY) == self._run.plan.generation % RANKED_EVERY
        kept = self._unchanged & ~due & ~np.isin(self._rows, outdated)
        kept &= self._run.log.summary.users > ALL_RANKED_UP_TO
        return kept, take(Lists(scores, lists.p_like, items[lists.because]), self._rows[kept])
