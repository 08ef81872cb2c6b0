"""Adds up the blocks on the cluster, as a tree whose shape depends on the plan alone."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from distributed import Future

from dwpz.models.results import Fits, Flag, Lists
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.store.manifest import Summary
from dwpz.store.runs import Run

_FAN_IN = 8
_EXPOSED = 10


@dataclass(frozen=True)
class Sums:
    """A sparse vector, so that a block's tally does not grow with the number of users outside it."""

    places: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(places: np.ndarray, values: np.ndarray | None = None) -> "Sums":
        distinct, inverse = np.unique(places, return_inverse=True)
        return Sums(distinct, np.bincount(inverse, values))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums.of(np.r_[self.places, other.places], np.r_[self.values, other.values])

    def dense(self, length: int, kind: type) -> np.ndarray:
        return np.bincount(self.places, self.values, length).astype(kind)


@dataclass(frozen=True)
class Tally:
    """Sums over some users."""

    flagged: Counter[str]
    accuracy: np.ndarray  # (3,) over users without a flag: their number, their accuracies, and the squares of those
    log_bandwidths: np.ndarray  # (features,)
    helpfulness: Sums  # by source
    exposure: Sums  # by item

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, vars(self).values(), vars(other).values()))


def tally_of(fits: Fits, lists: Lists | None) -> Tally:
    accuracy = fits.accuracy[fits.flags == 0].astype(np.float64)
    shown = np.zeros(0, np.int32)
    if lists is not None:
        scores = lists.scores
        shown = scores.columns[np.arange(len(scores.columns)) - scores.starts[scores.owners] < _EXPOSED]
    return Tally(
        Counter({name.lower(): int(np.count_nonzero(fits.flags & flag)) for name, flag in Flag.__members__.items()}),
        np.array([len(accuracy), accuracy.sum(), np.square(accuracy).sum()]),
        np.log(fits.bandwidths, dtype=np.float64).sum(axis=0),
        Sums.of(fits.weights.columns, fits.weights.values),
        Sums.of(shown),
    )


def submit_reduction(tasks: Tasks, tallies: list[Future]) -> Future:
    """The result is the run's counts of flags and its metrics. The arrays go to the store."""
    level = 0
    while len(tallies) > _FAN_IN:
        level += 1
        tallies = [
            tasks.submit(f"aggregate-level{level}", _added, *tallies[first : first + _FAN_IN], index=first, priority=1)
            for first in range(0, len(tallies), _FAN_IN)
        ]
    return tasks.submit("aggregate-summary", _write_summary, *tallies)


def _added(_: Run, *tallies: Tally) -> Tally:
    return reduce(add, tallies)


def _write_summary(run: Run, *tallies: Tally) -> tuple[dict[str, int], dict[str, float]]:
    total, users = reduce(add, tallies), len(run.data.ratings)
    exposure = total.exposure.dense(run.data.ratings.width, np.int64)
    if not run.store.intact(run.path("summary")):
        bandwidths = np.exp(total.log_bandwidths / users)
        summary = Summary(
            total.helpfulness.dense(users, np.float64), exposure, bandwidths, tuple(run.model.feature_names)
        )
        run.store.write(run.path("summary"), summary)
    metrics = _mean("soft_accuracy", *total.accuracy)
    if (holdout := run.model.holdout) is not None:
        auc = holdout.auc.astype(np.float64)
        metrics |= _mean("holdout_auc", len(auc), auc.sum(), np.square(auc).sum())
    if exposure.any():
        metrics["coverage"] = float(np.mean(exposure > 0))
    return {name.lower(): total.flagged[name.lower()] for name in Flag.__members__}, metrics


def _mean(name: str, count: float, total: float, squares: float) -> dict[str, float]:
    """A mean over users and its standard error, which one user does not give."""
    if not count:
        return {}
    mean = float(total / count)
    if count < 2:
        return {name: mean}
    return {name: mean, f"{name}_error": math.sqrt(max(squares / count - mean**2, 0) / (count - 1))}
