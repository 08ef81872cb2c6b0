"""Turns a pandas, polars or pyarrow table into features."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np

from dwpz.errors import InputError
from dwpz.estimators.labels import is_gap
from dwpz.models.labelled.features import FeatureTable, TableFeature, category_name

_STRAY = 0.1  # up to this share of words, ingest too takes a column for numbers


def as_frame(table: Any) -> Any:
    """A pyarrow table or batch becomes a polars frame, and anything else stays as it is."""
    if not hasattr(table, "column_names"):
        return table
    import polars as pl

    return pl.from_arrow(table)


def _text(value: Any) -> str:
    """One gap turns a frame's whole numbers into floats."""
    if is_gap(value):
        return ""
    return category_name(str(int(value) if isinstance(value, float) and value.is_integer() else value))


def _coded(column: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """The sorted categories, and each row's place among them, or NaN."""
    texts = [value if type(value) is str else _text(value) for value in column.tolist()]
    names = {text: category_name(text) for text in set(texts)}
    places = {name: place for place, name in enumerate(sorted(set(names.values()) - {""}))}
    return tuple(places), np.array([places.get(names[text], np.nan) for text in texts], np.float64)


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


def _is_categorical(name: Any, column: Any) -> bool:
    """One "?" makes pandas read a whole column as text. As categories, its numbers would lose their order."""
    if str(column.dtype).lower().startswith(("categor", "enum", "dictionary")):
        return True
    with suppress(TypeError, ValueError):
        _numbers(np.asarray(column))
        return False
    categories, codes = _coded(np.asarray(column))
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
    words = np.flatnonzero([not _is_number(text) for text in categories])
    if 0 < counts[words].sum() <= _STRAY * counts.sum():
        raise InputError(
            f"Column {name!r} of X holds numbers, but also {categories[words[0]]!r}. "
            "Replace that with a number or a gap, or give the column a categorical type."
        )
    return True


def categorical_columns(frame: Any) -> list[bool]:
    return [_is_categorical(name, frame[name]) for name in frame.columns]


def number_features(values: np.ndarray) -> FeatureTable:
    """Features are named by their places."""
    return FeatureTable(tuple(TableFeature(str(place)) for place in range(values.shape[1])), values)


def frame_features(frame: Any, categorical: Sequence[bool]) -> FeatureTable:
    is_frame, features, values = hasattr(frame, "columns"), [], []
    columns = (np.asarray(frame[name]) for name in frame.columns) if is_frame else np.asarray(frame, object).T
    for place, (column, has_categories) in enumerate(zip(columns, categorical, strict=True)):
        try:
            categories, numbers = _coded(column) if has_categories else (None, _numbers(column))
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {place} of X held numbers when fitted, and now does not: {error}") from None
        features.append(TableFeature(str(place), categories))
        values.append(numbers)
    return FeatureTable(tuple(features), np.column_stack(values))
