"""What a run records about itself."""

from dataclasses import dataclass

import numpy as np

from dwpz.model.inputs import Feedback, Settings


@dataclass(frozen=True)
class Plan:
    """Fixed before any task runs, so a resumed job does the same work."""

    run: str  # an id derived from the rest of the plan
    snapshot: str
    parent: str | None  # the run that an incremental fit builds on
    feedback: Feedback
    settings: Settings
    bounds: tuple[int, ...]  # block b holds the users from bounds[b] up to bounds[b + 1]
    version: str  # of dwpz


@dataclass(frozen=True)
class Summary:
    """The reduction over all blocks."""

    helpfulness: np.ndarray  # (users,) float64: the weight that the others list for each user, summed
    exposure: np.ndarray  # (items,) int64: how many stored lists have each item in their first ten
    bandwidths: np.ndarray  # (features,) float64: geometric mean over users
    feature_names: tuple[str, ...]


@dataclass(frozen=True)
class Manifest:
    """Written last: a run that has one is whole."""

    plan: Plan
    finished: str  # ISO 8601, UTC
    counts: dict[str, int]  # users, items, ratings, refitted, and one for each flag in lower case
    metrics: dict[str, float]  # soft_accuracy, coverage, and holdout_auc with holdout_auc_error where there is one
    seconds: dict[str, float]  # by phase
