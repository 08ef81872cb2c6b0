"""Builds the tables of answers. Nothing here needs polars' threads, so it also works after a fork."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from dwpz.data.ids import text_series
from dwpz.data.queries.attributes import as_written
from dwpz.data.queries.item_index import ItemIndex
from dwpz.numerics.rows import entries_of
from dwpz.serving.options import ListOptions
from dwpz.store.runs import Run

_ANSWERS = ("user", "rank", "item", "score", "p_like", "basis", "run", "because", "similar", "similarity")


def texts_at(texts: np.ndarray, places: np.ndarray) -> pl.Series:
    """Null for the place -1 and for an empty text. Converts whichever is smaller: all the texts, or those picked."""
    if len(places) < len(texts):
        texts, places = texts[places], np.where(places < 0, -1, np.arange(len(places)))
    return pl.Series([*(text or None for text in texts.tolist()), None], dtype=pl.String).gather(places)


def repeated(text: str, count: int) -> pl.Series:
    return text_series([text]).new_from_index(0, count)


def numbers(values: np.ndarray) -> pl.Series:
    """NaN becomes a null, which files show as an empty cell."""
    return pl.Series(values, dtype=pl.Float32, nan_to_null=True)


def short(value: float) -> float:
    """A 32-bit number as a CSV file shows it: 3.7, not 3.700000047683716."""
    return float(str(np.float32(value)))


def ranks(lengths: np.ndarray) -> np.ndarray:
    """Each entry's place in its row, from 1."""
    return np.arange(1, lengths.sum() + 1) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def stamped(run: Run, table: pl.DataFrame) -> pl.DataFrame:
    return table.hstack([repeated(run.plan.run, len(table)).alias("run")])


def column_label(name: str) -> str:
    """What a column of the item table is called in an answer, whose own columns keep their names."""
    return f"item_{name}" if name in _ANSWERS else name


def described(index: ItemIndex, items: np.ndarray, options: ListOptions) -> list[pl.Series]:
    """The titles and columns that the options ask for, for each of these items."""
    columns = [index.column(name) for name in options.item_columns]
    wants_titles = options.titles or any(column.name == "title" for column in columns)
    added = {"title": texts_at(index.titles, items)} if wants_titles else {}
    for column in columns:
        distinct, places = np.unique(items, return_inverse=True)
        number = {"plain": pl.Float64, "truth": pl.Boolean, "date": pl.String}[column.form]
        cells = pl.Series(as_written(column, distinct), dtype=number if column.kind == "number" else pl.String)
        added.setdefault(column_label(column.name), cells.gather(places))
    return [cells.alias(name) for name, cells in added.items()]


def stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return reduce(lambda whole, table: whole.vstack(table, in_place=True), tables[1:], tables[0].clone())


def in_order(table: pl.DataFrame, column: str, order: Sequence[str] | None = None) -> pl.DataFrame:
    """Moves each run of rows with one id to that id's place in `order`, or else sorts the runs by id."""
    ids = table[column].rechunk()
    firsts = np.flatnonzero(np.append(True, (ids[1:] != ids[:-1]).to_numpy())[: len(ids)])
    names = ids.gather(firsts).to_list()
    if order is not None:
        places = {name: place for place, name in enumerate(order)}
        names = [places[name or ""] for name in names]
    runs = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    rows = entries_of(np.append(firsts, len(ids)), runs)
    return pl.DataFrame([cells.rechunk().gather(rows) for cells in table])
