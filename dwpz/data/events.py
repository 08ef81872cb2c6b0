"""A ratings table to one value for each user and item."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from dwpz.data import limits
from dwpz.data.ids import positions
from dwpz.data.options import ReadOptions
from dwpz.data.roles import find_roles
from dwpz.data.scales import read_counts, read_ratings, without_unrated
from dwpz.data.snapshot import NO_TIME
from dwpz.data.tables import Source, read_table
from dwpz.data.times import read_times
from dwpz.errors import InputError
from dwpz.model.inputs import Feedback
from dwpz.model.rows import Rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Events:
    name: str
    item_column: str
    users: pl.Series  # sorted ids
    items: pl.Series  # sorted ids
    ratings: Rows
    times: np.ndarray | None
    feedback: Feedback


def read_events(source: Source, options: ReadOptions, accepted: np.ndarray, may_be_empty: bool) -> Events:
    """`accepted` holds the distinct ratings of the store that these will join."""
    hints = (options.user_column, options.item_column, options.rating_column, options.count_column, options.time_column)
    table = read_table(source, hints)
    roles = find_roles(table, options)
    log.info("%s: %s%s", table.name, roles, "" if roles.rating else "; no rating, so rows are clicks")
    if roles.rating:
        values = without_unrated(table, roles.rating, read_ratings(table, roles.rating), options.unrated, accepted)
    else:
        values = read_counts(table, roles.count) if roles.count else pl.ones(len(table), eager=True)
    if values.has_nulls():
        first = table.place(values.is_null().arg_true()[0])
        what = "rating" if roles.rating else "count"
        log.warning("Left out %s row(s) with no %s; the first is %s", f"{values.null_count():,}", what, first)
        table, values = table.keep(values.is_not_null()), values.drop_nulls()
    if not len(table) and not may_be_empty:
        raise InputError(f"{table.name} is empty: it has a header but no ratings. Check the export that wrote it.")
    times = read_times(table, roles.time, options.time_format) if roles.time else None
    users, user_of = _coded(table.ids(roles.user), limits.USERS, "users", table.name)
    items, item_of = _coded(table.ids(roles.item), limits.ITEMS, "items", table.name)
    name, feedback = table.name, "ratings" if roles.rating else "clicks"
    del table  # the text is most of the memory
    stamps = times.fill_null(NO_TIME).to_numpy() if times is not None and times.count() else None
    pairs, numbers, stamps = one_per_pair(user_of * len(items) + item_of, values.to_numpy(), stamps, not roles.rating)
    owners, columns = np.divmod(pairs, max(len(items), 1))
    ratings = Rows.from_lengths(np.bincount(owners, minlength=len(users)), columns, numbers + 0.0, len(items))
    return Events(name, roles.item, users, items, ratings, stamps, feedback)  # type: ignore[arg-type]


def _coded(ids: pl.Series, limit: int, what: str, name: str) -> tuple[pl.Series, np.ndarray]:
    distinct = ids.unique()
    limits.refuse_above(limit, len(distinct), what, name, "Check that the column holds ids, or split the data.")
    distinct = distinct.sort()
    return distinct, positions(distinct, ids)


def one_per_pair(
    pairs: np.ndarray, values: np.ndarray, times: np.ndarray | None, are_clicks: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Sort by pair. Clicks add up; of repeated ratings the latest wins, and those equally late are averaged."""
    order = pl.Series(pairs).arg_sort().to_numpy()
    pairs, values = pairs[order], values[order]
    times = None if times is None else times[order]
    starts = np.flatnonzero(np.diff(pairs, prepend=-1))
    if len(starts) == len(pairs):
        return pairs, values, times
    sizes = np.diff(starts, append=len(pairs))
    repeated = np.repeat(sizes > 1, sizes)
    # Summing in one order makes the rounding the same for any order of rows.
    within = np.flatnonzero(repeated)[np.lexsort((values[repeated], pairs[repeated]))]
    values[repeated] = values[within]
    counted, latest = np.ones(len(pairs), bool), None
    if times is not None:
        times[repeated] = times[within]
        latest = np.maximum.reduceat(times, starts)
        counted = are_clicks | (times == np.repeat(latest, sizes))
    totals = np.add.reduceat(values * counted, starts)
    rule = "they are added up" if are_clicks else "they are averaged" if times is None else "the latest wins"
    log.info("%s pair(s) of user and item have several rows; %s", f"{(sizes > 1).sum():,}", rule)
    return pairs[starts], totals if are_clicks else totals / np.add.reduceat(counted, starts, dtype=np.int64), latest
