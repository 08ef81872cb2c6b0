"""The stored events as a table."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from dwpz.data.events.rows import UNKNOWN_TIME, EventRows, Labels
from dwpz.data.ids import keys_of, text_series
from dwpz.data.log import KeyRange
from dwpz.errors import InputError, StoreError
from dwpz.io import limits
from dwpz.io.export import check_destination, write_parts
from dwpz.io.ids import id_text, spellings
from dwpz.io.locations import Location
from dwpz.numerics.keys import find_sorted
from dwpz.store.log import EventLog
from dwpz.store.nights import night_number
from dwpz.store.pointer import read_pointer
from dwpz.store.snapshots import forgotten
from dwpz.store.store import Store

_ISO_8601 = "%Y-%m-%dT%H:%M:%S%.f"  # with a fraction only where there is one


def events(
    store: Location | Store,
    user: Any = None,
    *,
    night: int | str | None = None,
    output: Location | Callable[[Iterator[pl.DataFrame], bool], None] | None = None,
) -> pl.DataFrame | None:
    """The events that the next fit starts from, each once. A return is a row with a negative count.

    Parameters
    ----------
    store : str or path
        A folder or an s3:// URL.
    user : id, optional
        Only this user's events.
    night : int, optional
        Only what this night delivered, even if it was refused.
    output : str or path, optional
        A .csv, .parquet or .jsonl file to write instead, a range of users at a time.

    Returns
    -------
    polars.DataFrame or None
        `user`, `item`, `time` (UTC), and `rating` or `count`; then `event` and `basket` if the log has them. Each
        user's rows are together, oldest first. None if `output` is given.

    Examples
    --------
    >>> dwpz.events("store", user="17").columns
    ['user', 'item', 'time', 'rating']
    """
    opened = Store.open(store)
    pointer, number = read_pointer(opened), None if night is None else night_number(opened, night)
    snapshot = next((each.own for each in pointer.refused if each.night == number), pointer.snapshot)
    if snapshot is None:
        raise StoreError(f"The store {opened.location} has no data yet. Run `dwpz ingest` first.")
    log = EventLog(opened, snapshot)
    ranges = [KeyRange.part(index, log.partitions) for index in range(log.partitions)]
    frames = (_frame(log, keys, number) for keys in (ranges if user is None else [_range_of(log, user)]))
    if output is None:
        remedy = "Give `output` a file's name, or ask for one user."
        limits.refuse_above(limits.ANSWER_ROWS, log.summary.events * (user is None), "events", "The store", remedy)
        return pl.concat(frames)
    if callable(output) or check_destination(output) != ".parquet":
        frames = (frame.with_columns(pl.col(pl.Datetime).dt.to_string(_ISO_8601)) for frame in frames)
    if callable(output):
        output(frames, False)
    else:
        write_parts(frames, output)
    return None


def _range_of(log: EventLog, user: Any) -> KeyRange:
    keys = keys_of(spellings(user))
    for key in keys[~forgotten(log.store, keys)].tolist():
        if len(log.reader.user_keys(KeyRange(key, key))):
            return KeyRange(key, key)
    raise InputError(f"The store has no user {id_text(user)!r}.")


def _frame(log: EventLog, keys: KeyRange, night: int | None) -> pl.DataFrame:
    rows, users = log.rows(keys) if night is None else log.reader.delivered(keys)
    if night is not None:
        rows = rows.take((rows.first <= night) & (night <= rows.last))
    rows, schema = rows.take(~forgotten(log.store, rows.users)), log.schema
    columns = [
        _texts("user", users, rows.users),
        text_series(log.catalogue.ids[rows.items], "item"),
        _times(rows, log),
        _values(rows, log),
    ]
    named = {"event": rows.kinds} if schema.event_types else {}
    named |= {"basket": rows.baskets} if schema.has("basket") else {}
    names = log.reader.names(keys) if named else users
    return pl.DataFrame([*columns, *(_texts(name, names, column) for name, column in named.items())])


def _texts(name: str, labels: Labels, keys: np.ndarray) -> pl.Series:
    return text_series(labels.texts, name).extend_constant(None, 1).gather(find_sorted(labels.keys, keys))


def _times(rows: EventRows, log: EventLog) -> pl.Series:
    times = pl.Series("time", np.where(rows.times == UNKNOWN_TIME, np.nan, rows.times), nan_to_null=True)
    if log.summary.clock == "time":
        return (times * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return times.cast(pl.Int64) if _are_whole(log, "times") else times


def _values(rows: EventRows, log: EventLog) -> pl.Series:
    values = pl.Series(
        "rating" if log.schema.feedback == "ratings" else "count", np.array(rows.values), nan_to_null=True
    )
    # By way of text, 4.1 stays 4.1 rather than 4.099999904632568.
    return values.cast(pl.Int64) if _are_whole(log, "values") else values.cast(pl.String).cast(pl.Float64)


def _are_whole(log: EventLog, column: str) -> bool:
    return not any(column in segment.fractional for segment in log.reader.layout.segments)
