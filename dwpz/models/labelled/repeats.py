"""Rows of one unit, such as a patient's visits, partly repeat each other, and so count for less than a row each."""

from collections.abc import Iterable

import numpy as np

_SAMPLE = 2_000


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


def design_effects(
    features: Iterable[np.ndarray], labels: np.ndarray, sets: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """(rows,) as in a regression on clustered data: rows repeat each other as far as both features and labels do."""
    others = np.bincount(units)[units] - 1
    if not others.any():
        return np.ones(len(units))
    classes = (labels == label for label in np.unique(labels))
    return 1 + others * _correlation(map(_ranks, features), sets, units) * _correlation(classes, sets, units)


def twins_are_copies(inputs: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether some input is measured so finely that two rows cannot be equal by chance, as they can in a survey.

    Copies become one heavier row, since each would otherwise give away the other's label when that is left out.
    """
    sample = inputs[distinct[:: len(distinct) // _SAMPLE + 1]]
    return any((column % 1 > 0).any() and len(np.unique(column)) > 0.9 * len(sample) for column in sample.T)


def earlier_twins(hashes: np.ndarray) -> np.ndarray:
    """How many equal rows come before each, so that equal rows are drawn apart."""
    order = np.argsort(hashes, kind="stable")
    places, repeats = np.arange(len(order)), np.empty(len(order), np.int64)
    repeats[order] = places - np.maximum.accumulate(np.where(np.r_[True, np.diff(hashes[order]) != 0], places, 0))
    return repeats
