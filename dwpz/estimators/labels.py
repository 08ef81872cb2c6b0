"""Sets, groups and classes, numbered in the order of their text, as a store numbers them."""

from typing import Any

import numpy as np

from dwpz.errors import InputError


def numbered(name: str, labels: Any, rows: int) -> tuple[list[Any], np.ndarray]:
    """The distinct labels, and each row's number among them."""
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise InputError(f"{name} has shape {labels.shape}, but X has {rows} rows. Give one label for each row.")
    _, first, codes = np.unique(
        labels.astype(str) if labels.dtype == object else labels, return_index=True, return_inverse=True
    )
    distinct = labels[first].tolist()
    for label, row in zip(distinct, first, strict=True):
        if is_gap(label):
            raise InputError(f"{name} has no value at row {row}. Give every row a label, or drop the row.")
    order = np.argsort([str(label) for label in distinct], kind="stable")
    return [distinct[place] for place in order], np.argsort(order)[codes]


def is_gap(value: Any) -> bool:
    """None, NaN, or pandas' NA, whose comparisons are neither true nor false."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def place_of(target: Any, names: list[Any]) -> int:
    """The target's number, or -1. The set 7 may be named as 7 or as "7"."""
    return next((place for place, name in enumerate(names) if name == target or str(name) == str(target)), -1)
