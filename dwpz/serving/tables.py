"""Columns that several answers share."""

import numpy as np
import polars as pl

from dwpz.data.ids import positions, text_series
from dwpz.store.runs import Run


def texts_at(texts: np.ndarray, places: np.ndarray) -> pl.Series:
    """Converts whichever is smaller: all the texts, or those picked."""
    return text_series(texts[places]) if len(places) < len(texts) else text_series(texts).gather(places)


def numbers(values: np.ndarray) -> pl.Series:
    """NaN becomes a null, which files show as an empty cell."""
    return pl.Series(values, dtype=pl.Float32, nan_to_null=True)


def ranks(lengths: np.ndarray) -> np.ndarray:
    """Each entry's place in its row, from 1."""
    return np.arange(1, lengths.sum() + 1) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def stamped(run: Run, table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(run=pl.lit(run.plan.run))


def with_titles(run: Run, table: pl.DataFrame, column: str) -> pl.DataFrame:
    """Adds the titles of the item ids in a column, null where there is none."""
    places = positions(run.ids.items, table[column])
    titles = texts_at(run.ids.titles, np.maximum(places, 0))
    return table.with_columns(title=pl.when(pl.Series(places >= 0) & (titles != "")).then(titles))
