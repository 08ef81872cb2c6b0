"""Turns a pandas or polars frame into numbers, importing neither."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np

from dwpz.errors import InputError
from dwpz.estimators.labels import is_gap
from dwpz.models.multisite.categories import common_categories, indicators

_STRAY = 0.1  # up to this share of words, ingest too takes a column for numbers


def _columns(table: Any) -> list[np.ndarray]:
    if hasattr(table, "columns"):
        return [np.asarray(table[name]) for name in table.columns]
    return list(np.asarray(table, object).T)


def _text(value: Any) -> str:
    """As in a store, letter case does not tell categories apart. One gap turns a frame's whole numbers into floats."""
    if is_gap(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().lower()


def _texts(column: np.ndarray) -> np.ndarray:
    return np.array(list(map(_text, column.tolist())), np.dtypes.StringDType())


def _number(value: Any) -> Any:
    if is_gap(value) or value == "":
        return np.nan
    if type(value) is date:
        value = datetime.combine(value, time(), UTC)
    return value.timestamp() if isinstance(value, datetime) else value


def _numbers(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind in "mM":
        return (column - np.zeros((), column.dtype)) / np.timedelta64(1, "s")
    if column.dtype == object:
        column = np.array(list(map(_number, column)), object)
    return column.astype(np.float64)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _refuse_stray_words(name: Any, texts: np.ndarray, counts: np.ndarray) -> None:
    """One "?" makes pandas read a whole column as text. As categories, its numbers would lose their order."""
    words = np.array([text != "" and not _is_number(text) for text in texts.tolist()], bool)
    if 0 < counts[words].sum() <= _STRAY * counts[texts != ""].sum():
        raise InputError(
            f"Column {name!r} of X holds numbers, but also {texts[words][0]!r}. "
            "Replace that with a number or a gap, or give the column a categorical type."
        )


def _categories(name: Any, column: np.ndarray, dtype: Any) -> np.ndarray | None:
    """None for a column of numbers, unless its type says that they are categories."""
    declared = str(dtype).lower().startswith(("categor", "enum"))
    if not declared:
        with suppress(TypeError, ValueError):
            _numbers(column)
            return None
    names, codes, counts = np.unique(texts := _texts(column), return_inverse=True, return_counts=True)
    if not declared:
        _refuse_stray_words(name, names, counts)
    return names[common_categories(np.where(texts == "", -1, codes))]


@dataclass(frozen=True)
class Encoder:
    """Numbers come first, then each categorical column's indicators, as in a store."""

    categories: list[np.ndarray | None]  # by column

    @staticmethod
    def of(frame: Any) -> "Encoder":
        return Encoder([_categories(name, np.asarray(frame[name]), frame[name].dtype) for name in frame.columns])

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
