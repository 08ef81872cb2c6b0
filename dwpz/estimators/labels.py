"""Sets, groups and classes, numbered in the order of their text, as a store numbers them."""

from typing import Any

import numpy as np

from dwpz.errors import InputError


def numbered(name: str, labels: Any, rows: int, kept: np.ndarray | slice = slice(None)) -> tuple[list[Any], np.ndarray]:
    """The distinct labels, and each row's number among them, for the rows that are kept."""
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise InputError(f"{name} has shape {labels.shape}, but X has {rows} rows. Give one label for each row.")
    comparable = labels = labels[kept]
    if labels.dtype == object:
        places: dict[str, int] = {}
        comparable = np.array([places.setdefault(str(label), len(places)) for label in labels.tolist()], np.int64)
    _, first, codes = np.unique(comparable, return_index=True, return_inverse=True)
    distinct = labels[first].tolist()
    for label, row in zip(distinct, first, strict=True):
        if is_gap(label):
            raise InputError(
                f"{name} has no value at row {np.arange(rows)[kept][row]}. Give every row a label, or drop the row."
            )
    order = np.argsort([str(label) for label in distinct], kind="stable")
    return [distinct[place] for place in order], np.argsort(order)[codes]


def is_gap(value: Any) -> bool:
    """None, NaN, or pandas' NA, whose comparisons are neither true nor false."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def places_of(wanted: list[Any], names: list[Any]) -> np.ndarray:
    """Each one's number among the names, or -1. The set 7 may be named as 7 or as "7"."""
    places = {spelling: place for place, name in enumerate(names) for spelling in (name, str(name))}
    return np.array([places.get(name, places.get(str(name), -1)) for name in wanted], np.int64)


def row_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """Whole numbers count rows. Others, such as a survey's, are relative: a mean of 1,000 must not drown the priors."""
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows. Give a weight for each row.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("sample_weight must be finite and not negative, and the weights cannot all be zero.")
    return weights / weights[weights > 0].mean() if (weights % 1).any() else weights
