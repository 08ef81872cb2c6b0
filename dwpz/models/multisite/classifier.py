"""What the batch job and the estimator ask of both ways of fitting. A target is a set's position, or -1 for none."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dwpz.models.multisite.labelled import Labelled

MOST_LISTED = 1_000


@dataclass(frozen=True)
class TargetFit:
    bandwidths: np.ndarray  # (features,) float32
    listed: np.ndarray  # (listed,) ascending: the sources that have a weight of their own
    weights: np.ndarray  # (listed,) float32
    rest_weight: float
    steps: int = 0

    @staticmethod
    def of(parameters: np.ndarray, listed: np.ndarray, steps: int = 0) -> "TargetFit":
        """From log bandwidths, the listed sources' log weights and that of the rest, rounded as a store keeps them."""
        values, features = np.exp(parameters).astype(np.float32), len(parameters) - len(listed) - 1
        return TargetFit(values[:features], listed, values[features:-1], float(values[-1]), steps)

    @property
    def parameters(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.r_[self.bandwidths, self.weights, self.rest_weight], dtype=np.float64)


@dataclass(frozen=True)
class Parts:
    """One row's probabilities in parts: start + added.sum(axis=0)."""

    start: np.ndarray  # (classes,)
    sets: np.ndarray  # (n,) the target may be among them; -1 is all sources that are not listed
    added: np.ndarray  # (n, classes)
    evidence: np.ndarray  # (n,) weighted kernel mass, in rows' worth


class Classifier(Protocol):
    def fit(self, target: int) -> TargetFit: ...

    def appraise(self, target: int, fit: TargetFit) -> tuple[float, float]:
        """The leave-one-out soft accuracy of a target with at least two rows, and what it would be by itself."""

    def probabilities(self, target: int, fit: TargetFit, values: np.ndarray) -> np.ndarray:
        """(rows, classes) for unscaled (rows, features)."""

    def parts(self, target: int, fit: TargetFit, values: np.ndarray) -> Parts:
        """For one unscaled (1, features) row."""


def shortlist(data: Labelled, target: int, promise: np.ndarray) -> np.ndarray:
    """The other sets that have rows, or if they are too many, the most promising."""
    sources = np.flatnonzero((data.sizes > 0) & (np.arange(data.set_count) != target))
    return np.sort(sources[np.argsort(-promise[sources], kind="stable")[:MOST_LISTED]])
