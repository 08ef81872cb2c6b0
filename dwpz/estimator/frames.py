"""Turns a pandas or polars frame into numbers, importing neither."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dwpz.errors import InputError
from dwpz.estimator.labels import is_gap
from dwpz.model.grouped.categories import common_categories, indicators


def _columns(table: Any) -> list[np.ndarray]:
    if hasattr(table, "columns"):
        return [np.asarray(table[name]) for name in table.columns]
    return list(np.asarray(table, object).T)


def _texts(column: np.ndarray) -> np.ndarray:
    """As in a store, letter case does not tell categories apart."""
    return np.array(["" if is_gap(value) else str(value).strip().lower() for value in column], np.dtypes.StringDType())


def _numbers(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind in "mM":
        return (column - np.zeros((), column.dtype)) / np.timedelta64(1, "s")
    if column.dtype == object:
        column = np.array([np.nan if is_gap(value) or value == "" else value for value in column], object)
    return column.astype(np.float64)


def _categories(column: np.ndarray) -> np.ndarray | None:
    """None for a column of numbers."""
    try:
        _numbers(column)
    except (TypeError, ValueError):
        names, codes = np.unique(texts := _texts(column), return_inverse=True)
        return names[common_categories(np.where(texts == "", -1, codes))]
    return None


@dataclass(frozen=True)
class Encoder:
    """Numbers come first, then each categorical column's indicators, as in a store."""

    categories: list[np.ndarray | None]  # by column

    @staticmethod
    def of(frame: Any) -> "Encoder":
        return Encoder([_categories(column) for column in _columns(frame)])

    @property
    def origins(self) -> np.ndarray:
        """The column that each encoded feature came from."""
        order = np.argsort([kept is not None for kept in self.categories], kind="stable")
        widths = np.array([1 if kept is None else max(len(kept), 1) for kept in self.categories])
        return np.repeat(order, widths[order])

    def encode(self, frame: Any) -> np.ndarray:
        numbers, marks = [], []
        for place, (column, kept) in enumerate(zip(_columns(frame), self.categories, strict=True)):
            if kept is not None:
                marks.append(indicators(_texts(column), kept))
                continue
            try:
                numbers.append(_numbers(column))
            except (TypeError, ValueError) as error:
                raise InputError(f"Column {place} of X held numbers when fitted, and now does not: {error}") from None
        return np.column_stack([*numbers, *marks])
