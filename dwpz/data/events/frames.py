"""Frames of events, as files are read, to columns of numbers."""

import numpy as np
import polars as pl

from dwpz.data.events.rows import UNKNOWN_TIME, EventRows, Labels, constant, hashed
from dwpz.data.ids import keys_of, text_array


def keyed(events: pl.DataFrame) -> pl.DataFrame:
    """With NAME_key beside each column of text that holds any, and with no nulls among the numbers."""
    texts = [column for column in events if column.dtype == pl.String and column.count()]
    # Adding 0 turns -0 into 0.
    times, values = events["time"].to_numpy() + 0.0, events["value"].to_numpy() + np.float32(0)
    return events.with_columns(
        *(_keys(column) for column in texts),
        time=np.where(np.isnan(times), UNKNOWN_TIME, times),
        value=np.where(np.isnan(values), np.float32("nan"), values),
    )


def _keys(texts: pl.Series) -> pl.Series:
    distinct = texts.unique().drop_nulls()
    return pl.Series(f"{texts.name}_key", keys_of(distinct)).gather(texts.cast(pl.Enum(distinct)).to_physical())


def key_column(events: pl.DataFrame, name: str) -> np.ndarray:
    found = events.get_column(f"{name}_key", default=None)
    return constant(0, np.uint64, len(events)) if found is None else found.fill_null(0).to_numpy()


def rows_of(events: pl.DataFrame, users: np.ndarray, items: np.ndarray, night: int = 0) -> EventRows:
    """The rows of a keyed frame, in its order."""
    baskets, kinds, ids = (key_column(events, name) for name in ("basket", "kind", "event_id"))
    times, values = events["time"].to_numpy(), events["value"].to_numpy()
    nights = constant(night, np.int32, len(events))
    return EventRows(
        users, times, baskets, items, values, kinds, ids, constant(0, np.int64, len(events)), nights, nights
    )


def labels_of(events: pl.DataFrame, name: str) -> Labels:
    if f"{name}_key" not in events:
        return Labels.union([])
    firsts = events.select(name, f"{name}_key").filter(pl.nth(1).is_first_distinct()).drop_nulls().sort(pl.nth(1))
    return Labels(firsts[:, 1].to_numpy(), text_array(firsts[name]))


def digest_of(events: pl.DataFrame) -> int:
    """Adds up over the batches of a file to a number that knows it again, in any format and any order."""
    keys = [key_column(events, name) for name in ("user", "item", "basket", "kind", "event_id")]
    return int(hashed(*keys, events["time"].to_numpy(), events["value"].to_numpy()).sum())
