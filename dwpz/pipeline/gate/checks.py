"""Keeps a bad run from replacing a good one."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from dwpz.data.snapshot import Snapshot
from dwpz.errors import GateError
from dwpz.store.manifest import Manifest
from dwpz.store.runs import Run
from dwpz.store.snapshots import forgotten, snapshot_path

logger = logging.getLogger(__name__)

_MOST_FAILED = 0.05
_STANDARD_ERRORS = 2
_DESCRIBED = "items with content"
_ACCURACIES = {"holdout_auc": "held-out AUC", "soft_accuracy": "leave-one-out soft accuracy"}


class SuspectData(GateError):
    """A refusal that is the data's fault."""


@dataclass(frozen=True)
class Gate:
    served: Run | None
    max_shrink: float
    max_drop: float
    force: bool

    def check_data(self, new: Snapshot) -> None:
        """Before any fitting: an export that was cut short."""
        if self.served is None:
            return
        before = self.served.manifest.counts
        after = {"ratings": len(new.data.ratings.values), "users": len(new.data.ratings)}
        if self.served.store.intact(snapshot_path(self.served.plan.snapshot)):
            old = self.served.snapshot
            kept = old.data.ratings.lengths[~forgotten(self.served.store, old.data.user_keys)]  # the others are no loss
            before = {"ratings": int(kept.sum()), "users": len(kept)}
            if old.columns and new.columns and new.data.feedback != "classes":
                before[_DESCRIBED], after[_DESCRIBED] = _described(old, new), _described(new, old)
        self._refuse(self._shrinkage(before, after))

    def check_run(self, manifest: Manifest) -> None:
        failed, refitted = manifest.counts["failed"], manifest.counts["refitted"]
        if failed > max(1, _MOST_FAILED * refitted):
            self._refuse(f"the fits of {failed:,} of {refitted:,} users failed", GateError)
        if self.served is not None and _comparable(self.served.manifest, manifest):
            self._refuse(self._fall(self.served.manifest.metrics, manifest.metrics))

    def _shrinkage(self, before: dict[str, int], after: dict[str, int]) -> str | None:
        for name, count in after.items():
            lost = before[name] - count
            if lost > 0 and lost / before[name] >= self.max_shrink:
                return (
                    f"the data has {count:,} {name}, {lost / before[name]:.0%} fewer than the {before[name]:,} of "
                    "the published run. If the export was cut short, ingest a whole one"
                )
        return None

    def _fall(self, before: dict[str, float], after: dict[str, float]) -> str | None:
        for name, title in _ACCURACIES.items():
            error = f"{name}_error"
            if error in before and error in after:
                noise = _STANDARD_ERRORS * math.hypot(before[error], after[error])
                if before[name] - after[name] > max(self.max_drop, noise):
                    return (
                        f"{title} fell from {before[name]:.3f} to {after[name]:.3f}, where chance explains "
                        f"{noise:.3f}. Check that the ratings are sound"
                    )
                break
        return None

    def _refuse(self, reason: str | None, refusal: type[GateError] = SuspectData) -> None:
        if reason is None:
            return
        if self.force:
            logger.warning("Going on because of --force, though %s.", reason)
            return
        stands = "" if self.served is None else f" Run {self.served.plan.run} is still served."
        raise refusal(f"Nothing was published, because {reason}.{stands} To publish anyway, add --force.")


def _described(snapshot: Snapshot, other: Snapshot) -> int:
    """How many items have any content, among those that both snapshots hold: a catalogue may shrink."""
    filled = np.zeros(len(snapshot.ids.items), bool)
    for values in (column.values for column in snapshot.columns):
        present = ~np.isnan(values) if values.dtype.kind == "f" else values != ""
        filled |= present.reshape(len(filled), -1).any(axis=1)
    return int(np.isin(snapshot.data.item_keys[filled], other.data.item_keys).sum())


def _comparable(old: Manifest, new: Manifest) -> bool:
    """Accuracy under other settings measures another thing. A threshold that moved by itself is no excuse."""
    before, after = old.plan.settings, new.plan.settings
    if new.plan.like_at_given and before.like_at != after.like_at:
        return False
    same = ("model", "extremes", "sharing", "targets")
    return old.plan.feedback == new.plan.feedback and all(getattr(before, n) == getattr(after, n) for n in same)
