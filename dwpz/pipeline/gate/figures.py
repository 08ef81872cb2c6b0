"""The figures by which a night is judged, and their standard errors."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwpz.store.verdicts import Figure


def mean_figure(values: np.ndarray, users: np.ndarray, items: np.ndarray, scale: float = 1.0) -> Figure | None:
    """The mean of a value for each event, whose range is about `scale`.

    Events of one user are not independent, and neither are those of one item, so the error is clustered by both. A few
    clusters may agree by luck, so it never falls below `scale` over their number.
    """
    if not len(values):
        return None
    residuals = (values - values.mean(dtype=np.float64)) / len(values)
    clusters = [np.unique(labels, return_inverse=True)[1] for labels in (users, items)]
    by_user, by_item = (np.square(np.bincount(cluster, residuals)).sum() for cluster in clusters)
    variance = max(by_user + by_item - np.square(residuals).sum(), by_user, by_item)
    effective = min(len(values) ** 2 / np.square(np.bincount(cluster)).sum() for cluster in clusters)
    return Figure(float(values.mean(dtype=np.float64)), math.hypot(variance**0.5, scale / effective), float(effective))


def auc_figure(scores: np.ndarray, liked: np.ndarray, users: np.ndarray, items: np.ndarray) -> Figure | None:
    """The AUC over all events, with DeLong's error."""
    if liked.all() or not liked.any():
        return None
    right = np.where(liked, share_below(scores[~liked], scores), 1 - share_below(scores[liked], scores))
    auc, shares = right[liked].mean(), np.where(liked, liked.mean(), 1 - liked.mean())
    figure = mean_figure((right - auc) / shares, users, items, scale=0.5 / shares.min())
    return figure and replace(figure, value=float(auc))


def share_below(others: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that are lower. A tie counts half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(ordered))


def pooled(figures: Sequence[Figure]) -> Figure:
    """Of several nights together."""
    values, errors, weights = np.array([(each.value, each.error, each.weight) for each in figures]).T
    total = float(weights.sum())
    return Figure(float(weights @ values / total), float(np.linalg.norm(weights * errors) / total), total)


def usual(figures: Sequence[Figure]) -> Figure:
    """Like `pooled`, but the error includes how much the nights differ beyond their own errors."""
    together = pooled(figures)
    excess = sum(each.weight * ((each.value - together.value) ** 2 - each.error**2) for each in figures)
    return replace(together, error=math.sqrt(together.error**2 + max(excess / together.weight, 0)))
