"""Accuracy, one number for each user. NaN marks a user for whom a metric is undefined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dwpz.evaluation.coverage import Listed
from dwpz.numerics.auc import auc_by_row
from dwpz.numerics.rows import Rows

BINS = 10
LEAST_PROBABILITY = 1e-6  # one confident miss would otherwise make the log loss infinite


@dataclass(frozen=True)
class Tally:
    """How one system did for some users."""

    metrics: dict[str, np.ndarray] = field(default_factory=dict)  # each (users,)
    calibration: np.ndarray | None = None  # (users, 3, BINS): see `calibration_bins`
    listed: Listed | None = None

    def __or__(self, other: Tally) -> Tally:
        """Different measures of the same users."""
        return Tally(
            self.metrics | other.metrics,
            other.calibration if self.calibration is None else self.calibration,
            other.listed if self.listed is None else self.listed,
        )

    @staticmethod
    def stack(parts: Sequence[Tally]) -> Tally:
        """The same measures of different users."""
        calibration = [part.calibration for part in parts if part.calibration is not None]
        listed = [part.listed for part in parts if part.listed is not None]
        return Tally(
            {name: np.concatenate([part.metrics[name] for part in parts]) for name in parts[0].metrics},
            np.concatenate(calibration) if calibration else None,
            Listed.stack(listed) if listed else None,
        )


def score_order(test: Rows, scores: np.ndarray) -> Tally:
    """`test` holds 1 for a like and 0 otherwise; `scores` has one number for each of its entries."""
    return Tally({"auc": auc_by_row(test.starts, scores, test.values > 0)})


def score_probabilities(test: Rows, p_like: np.ndarray) -> Tally:
    liked, p_like = test.values > 0, p_like.astype(np.float64)
    given_to_truth = _score_truth(test, np.where(liked, p_like, 1 - p_like))
    return score_order(test, p_like) | Tally(given_to_truth, calibration_bins(test, p_like, liked))


def score_lists(test: Rows, lists: Rows, top: int, places: np.ndarray | None = None) -> Tally:
    """Against each user's hidden likes. A user who has some, and an empty list, scores zero.

    `places` gives each entry's place from 0, for lists that have gaps.
    """
    places = _places(lists) if places is None else places
    likes, lists, places = test.keep(test.values > 0), lists.keep(places < top), places[places < top]
    owners, hit = lists.owners, is_in(lists, likes)
    discounts = 1 / np.log2(np.arange(top) + 2)
    best_gain = np.append(0, np.cumsum(discounts))[np.minimum(likes.lengths, top)]
    hits = np.bincount(owners[hit], minlength=len(test))
    metrics = {
        "ndcg": ratio(np.bincount(owners[hit], discounts[places[hit]], len(test)), best_gain),
        "recall": ratio(hits, likes.lengths),
        "precision": ratio(hits, top * (likes.lengths > 0)),
    }
    return Tally(metrics, listed=Listed.of(lists.columns, owners, len(test)))


def calibration_bins(test: Rows, stated: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """(users, 3, BINS): in each tenth of the scale, the sums of 1, of the probabilities and of the outcomes.

    Each user's entries weigh 1 together, so every user counts equally.
    """
    owners = test.owners.astype(np.int64)
    cells = owners * BINS + np.minimum((stated * BINS).astype(np.int64), BINS - 1)
    weights = 1 / test.lengths[owners]
    sums = [np.bincount(cells, weights * part, len(test) * BINS).reshape(-1, BINS) for part in (1, stated, happened)]
    return np.stack(sums, axis=1, dtype=np.float32)


def first(lists: Rows, top: int) -> Rows:
    return lists.keep(_places(lists) < top)


def is_in(rows: Rows, others: Rows) -> np.ndarray:
    """For each entry of `rows`, whether the same row of `others` has its column."""
    return np.isin(rows.pair_keys, others.pair_keys, kind="sort")


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def _score_truth(test: Rows, p_truth: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "log_loss": _row_means(test, -np.log(np.maximum(p_truth, LEAST_PROBABILITY))),
        "soft_accuracy": _row_means(test, p_truth),
    }


def _places(rows: Rows) -> np.ndarray:
    return np.arange(len(rows.columns)) - rows.starts[rows.owners]


def _row_means(test: Rows, values: np.ndarray) -> np.ndarray:
    return ratio(np.bincount(test.owners, values, len(test)), test.lengths)
