"""A users table as a bounded set of yes-or-no attributes, such as country=France or age=25..34."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from dwpz.data.descriptions import Descriptions
from dwpz.data.events.rows import Labels
from dwpz.data.ids import keys_of, text_series
from dwpz.data.log import Column, KeyRange
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows

_BINS = 8
_MOST_IN_A_COLUMN = 64
_MOST = 256
_FEWEST_USERS = 2  # what only one user has says nothing of others, and would name them


@dataclass(frozen=True)
class Attributes:
    users: Labels
    rows: Annotated[Rows, Array("users, attributes", "sparse", "1 for each attribute that the user has.")]

    def within(self, keys: KeyRange) -> "Attributes":
        span = keys.within(self.users.keys)
        return Attributes(self.users.take(span), self.rows.take(np.arange(span.start, span.stop)))


def attributes_of(table: Descriptions) -> tuple[tuple[str, ...], Attributes]:
    """The commonest attributes' names, and who has them, in order of key."""
    keys = keys_of(table.ids)
    order = np.argsort(keys)
    cells = [_cells(column, order) for column in table.columns if column.kind != "embedding"]
    pairs = pl.concat([pl.DataFrame(schema={"user": pl.UInt32, "name": pl.String}), *cells])
    names = _commonest(pairs, _MOST)
    pairs = pairs.with_columns(pl.col("name").cast(pl.Enum(names), strict=False).to_physical()).drop_nulls()
    users, columns = (pairs[name].cast(pl.Int64).to_numpy() for name in ("user", "name"))
    rows = Rows.from_entries(users, columns, np.ones(len(pairs)), (len(keys), len(names)))
    return tuple(names), Attributes(Labels(keys[order], table.ids[order]), rows)


def _cells(column: Column, order: np.ndarray) -> pl.DataFrame:
    values = column.values[order]
    texts = _binned(values) if column.kind == "number" else text_series(values)
    cells = pl.DataFrame({"name": texts}).with_row_index("user")
    if column.kind == "list":
        cells = cells.with_columns(pl.col("name").str.split("|")).explode("name").unique()
    elif column.kind == "text":
        cells = cells.with_columns(pl.col("name").str.to_lowercase().str.extract_all(r"\w+")).explode("name").unique()
    cells = cells.filter(pl.col("name") != "").with_columns(name=f"{column.name}=" + pl.col("name"))
    return cells.filter(pl.col("name").is_in(_commonest(cells, _MOST_IN_A_COLUMN).implode()))


def _binned(numbers: np.ndarray) -> pl.Series:
    """Bins of about equal size, each named by its lowest and highest value."""
    known = np.sort(numbers[~np.isnan(numbers)])
    lows = np.unique(known)
    if len(lows) > _BINS:
        lows = np.unique(known[np.arange(_BINS) * len(known) // _BINS])
    highs = known[np.append(np.searchsorted(known, lows[1:]), len(known))[: len(lows)] - 1]
    names = [
        f"{low:.10g}" if low == high else f"{low:.10g}..{high:.10g}" for low, high in zip(lows, highs, strict=True)
    ]
    return pl.Series([*names, ""]).gather(
        np.where(np.isnan(numbers), len(lows), lows.searchsorted(numbers, "right") - 1)
    )


def _commonest(cells: pl.DataFrame, most: int) -> pl.Series:
    counts = cells.group_by("name").len().filter(pl.col("len") >= _FEWEST_USERS)
    return counts.sort("len", "name", descending=[True, False])["name"].head(most).sort()
