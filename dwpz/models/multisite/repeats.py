"""Rows of one unit, such as a patient's visits, partly repeat each other, and so count for less than a row each."""

from collections.abc import Iterable

import numpy as np


def _ranks(column: np.ndarray) -> np.ndarray:
    """Gaps come last."""
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[places] / len(column)


def _correlation(columns: Iterable[np.ndarray], sets: np.ndarray, units: np.ndarray) -> float:
    """Between two rows of one unit, apart from what their whole set shares."""
    others, set_sizes, shared, most = np.bincount(units) - 1, np.bincount(sets)[sets], 0.0, 1e-9
    for column in columns:
        values = column - np.bincount(sets, column)[sets] / set_sizes
        sums, squares = np.bincount(units, values), np.bincount(units, values**2)
        shared += float((sums**2 - squares).sum())
        most += float(others @ squares)
    return max(shared / most, 0.0)


def row_shares(features: Iterable[np.ndarray], labels: np.ndarray, sets: np.ndarray, units: np.ndarray) -> np.ndarray:
    """One over the design effect of a regression: rows repeat each other as far as both features and labels do."""
    others = np.bincount(units)[units] - 1
    if not others.any():
        return np.ones(len(units), np.float32)
    classes = (labels == label for label in np.unique(labels))
    alike = _correlation(map(_ranks, features), sets, units) * _correlation(classes, sets, units)
    return (1 / (1 + others * alike)).astype(np.float32)
