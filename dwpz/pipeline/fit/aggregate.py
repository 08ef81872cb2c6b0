"""Adds up the blocks on the cluster."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from dwpz.models.results import Flag, Holdout
from dwpz.store.recommender_runs import Block, RecommenderRun, Summary

_EXPOSED = 10


@dataclass(frozen=True)
class SparseSums:
    """A sparse vector, so that a block's totals do not grow with what lies outside it."""

    places: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(places: np.ndarray, values: np.ndarray | None = None) -> "SparseSums":
        distinct, inverse = np.unique(places, return_inverse=True)
        return SparseSums(distinct, np.bincount(inverse, values))

    def __add__(self, other: "SparseSums") -> "SparseSums":
        return SparseSums.of(np.r_[self.places, other.places], np.r_[self.values, other.values])

    def dense(self, length: int, kind: type) -> np.ndarray:
        return np.bincount(self.places, self.values, length).astype(kind)


@dataclass(frozen=True)
class BlockTotals:
    """Sums over some users."""

    counts: Counter[str]  # users, refitted, and each flag
    accuracy: np.ndarray  # (3,) over users without a flag: their number, their accuracies, and the squares of those
    log_bandwidths: np.ndarray  # (features,)
    helpfulness: SparseSums  # by source
    exposure: SparseSums  # by item

    def __add__(self, other: "BlockTotals") -> "BlockTotals":
        return BlockTotals(*map(add, vars(self).values(), vars(other).values()))


def totals_of(block: Block) -> BlockTotals:
    fits, scores = block.fits, block.lists.scores
    flagged = {name.lower(): int(np.count_nonzero(fits.flags & flag)) for name, flag in Flag.__members__.items()}
    return BlockTotals(
        Counter(flagged | {"users": len(fits.flags), "refitted": block.refitted}),
        _moments(fits.accuracy[fits.flags == 0]),
        np.log(fits.bandwidths, dtype=np.float64).sum(axis=0),
        SparseSums.of(fits.weights.columns, fits.weights.values),
        SparseSums.of(scores.columns[np.arange(len(scores.columns)) - scores.starts[scores.owners] < _EXPOSED]),
    )


def added(*totals: BlockTotals) -> BlockTotals:
    return reduce(add, totals)


def write_summary(run: RecommenderRun, total: BlockTotals) -> tuple[dict[str, int], dict[str, float]]:
    """Returns the counts and the metrics of the run's manifest. The arrays go to the store."""
    log = run.log.summary
    exposure = total.exposure.dense(log.items, np.int64)
    if not run.store.intact(run.path("summary")):
        helpfulness = total.helpfulness.dense(len(run.sources.keys), np.float64)
        bandwidths = np.exp(total.log_bandwidths / total.counts["users"])
        run.store.write(run.path("summary"), Summary(helpfulness, exposure, bandwidths, run.model.feature_names))
    metrics = _mean("soft_accuracy", *total.accuracy) if log.feedback == "ratings" else {}
    if run.plan.parent is None:  # an incremental fit holds nothing out
        metrics |= _holdout_metrics(run.model.holdout)
    if exposure.any():
        metrics["coverage"] = float(np.mean(exposure > 0))
    names = ["users", "refitted", *(name.lower() for name in Flag.__members__)]
    return {"items": log.items, "ratings": log.events} | {name: total.counts[name] for name in names}, metrics


def _holdout_metrics(holdout: Holdout) -> dict[str, float]:
    by_user = {
        "holdout_auc": holdout.auc,
        "holdout_ndcg": holdout.ndcg,
        "baseline_ndcg": holdout.baseline_ndcg,
        "candidate_recall": holdout.candidate_recall,
    }
    return {key: mean for name, values in by_user.items() for key, mean in _mean(name, *_moments(values)).items()}


def _moments(values: np.ndarray) -> np.ndarray:
    return np.array([len(values), values.sum(dtype=np.float64), np.square(values, dtype=np.float64).sum()])


def _mean(name: str, count: float, total: float, squares: float) -> dict[str, float]:
    """A mean over users and its standard error, which one user does not give."""
    if not count:
        return {}
    mean = float(total / count)
    if count < 2:
        return {name: mean}
    return {name: mean, f"{name}_error": math.sqrt(max(squares / count - mean**2, 0) / (count - 1))}
