"""What a model gives back."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from dwpz.numerics.rows import Rows


class Flag(IntFlag):
    """Why a user's fit leans on the crowd."""

    FEW_RATINGS = 1  # fewer than two, so none can be left out
    ONE_CLASS = 2  # identical ratings, or only likes, or only dislikes
    FAILED = 4  # the fit raised an error or was not finite
    SKIPPED = 8  # not among the targets of this fit


@dataclass(frozen=True)
class Fits:
    """Everything that is learned per user. Nothing in it is NaN."""

    bandwidths: np.ndarray  # (people, features) float32: the kernel's standard deviations
    weights: Rows  # people by stored users: the weight of each listed source
    rest_weight: np.ndarray  # (people,) float32: the weight of every source that is not listed
    flags: np.ndarray  # (people,) uint8 of Flag
    accuracy: np.ndarray  # (people,) float32: leave-one-out soft accuracy; meaningful where no flag is set
    gain: np.ndarray  # (people,) float32: how much of that accuracy is owed to other users' data
    steps: np.ndarray  # (people,) int32: optimiser steps taken


@dataclass(frozen=True)
class Lists:
    scores: Rows  # people by items, best first
    p_like: np.ndarray  # (entries,) float32; all NaN for clicks, where there is nothing to like


@dataclass(frozen=True)
class Holdout:
    """Accuracy on ratings that were hidden from the fit."""

    auc: np.ndarray  # (held-out users with both classes,) float32
    p_like: np.ndarray  # (held-out ratings,) float32
    liked: np.ndarray  # (held-out ratings,) bool
    crowd_auc: np.ndarray  # like `auc`, for each item's average rating


@dataclass(frozen=True)
class Explanation:
    """One probability in parts: prior + own.sum() + others.sum() + rest is what `predict` gives."""

    prior: float
    own_items: np.ndarray  # (n,) the items that the user rated
    own: np.ndarray  # (n,) float64
    sources: np.ndarray  # (m,) stored users
    others: np.ndarray  # (m,) float64
    rest: float  # all sources that are not listed
    own_evidence: float  # kernel mass, in ratings' worth
    others_evidence: float
    score_factors: dict[str, float]  # named factors whose product is the item's `score`
