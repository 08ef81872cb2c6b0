"""What a run records about itself."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.inputs import Feedback, Settings


@dataclass(frozen=True)
class Plan:
    """Fixed before any task runs, so a resumed job does the same work."""

    run: str  # an id derived from the rest of the plan
    snapshot: str
    parent: str | None  # the run that an incremental fit builds on
    feedback: Feedback
    settings: Settings
    bounds: tuple[int, ...]  # block b holds the users from bounds[b] up to bounds[b + 1]
    version: str  # of dwpz, with a digest of the models' source
    like_at_given: bool = False  # whether the user chose the like threshold, rather than the data
    drift: float = 0.0  # the share of the data that has changed since the last full fit


@dataclass(frozen=True)
class Changes:
    """How an incremental run's data differs from its parent's."""

    users: np.ndarray  # (users,) int64: each user's position in the parent, or -1
    items: np.ndarray  # (items,) int64
    unchanged: np.ndarray  # (users,) bool: whose ratings are exactly as before
    share: float  # of ratings, or of items if that is more
    noise: float  # the share of ratings that are new and look random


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
    metrics: dict[str, float]  # coverage, soft_accuracy and holdout_auc where they exist; the last two have an _error
    seconds: dict[str, float]  # by phase
