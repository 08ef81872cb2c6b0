"""Systems that need no fitting, to set a model beside."""

import numpy as np

from dwpz.evaluation.metrics import first, is_in
from dwpz.models.inputs import Dataset
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

SMOOTHING = 5  # ratings' worth of the overall mean in each item's mean


def popularity(ratings: Rows) -> np.ndarray:
    """(items,) how many users met each item."""
    return np.bincount(ratings.columns, minlength=ratings.width).astype(np.float64)


def item_means(ratings: Rows) -> np.ndarray:
    """(items,) smoothed, so that an unrated item has the overall mean."""
    totals = np.bincount(ratings.columns, ratings.values, ratings.width)
    return (totals + SMOOTHING * ratings.values.mean(dtype=np.float64)) / (popularity(ratings) + SMOOTHING)


def class_shares(labels: Rows, classes: int) -> np.ndarray:
    """(sets, classes) each set's own share of each class, counting one more row of each."""
    cells = labels.owners * np.int64(classes) + labels.values.astype(np.int64)
    counts = np.bincount(cells, minlength=len(labels) * classes).reshape(-1, classes) + 1
    return counts / counts.sum(axis=1, keepdims=True)


def best_first(data: Dataset, scores: np.ndarray, allowed: np.ndarray | None, seed: int) -> np.ndarray:
    """The allowed items in order. Ties are drawn, because the order of ids often follows popularity."""
    order = np.lexsort((draw(seed, "baseline ties", data.item_keys), -scores))
    return order if allowed is None else order[allowed[order]]


def same_for_all(order: np.ndarray, seen: Rows, top: int) -> Rows:
    """Each user's first `top` unseen items of one order."""
    lengths = np.minimum(seen.lengths + top, len(order))
    places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    candidates = Rows.from_lengths(lengths, order[places], -places, seen.width)
    return first(candidates.keep(~is_in(candidates, seen)), top)
