"""A ratings table to one value for each user and item."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from dwpz.data.clicks import already_counted, digest
from dwpz.data.ids import keys_of, positions
from dwpz.data.snapshot import NO_TIME, Snapshot
from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.formats.tables import Source, read_table
from dwpz.io.options import ReadOptions
from dwpz.io.schema.roles import Roles, find_roles
from dwpz.io.schema.scales import read_counts, read_ratings, without_unrated
from dwpz.io.schema.times import read_times
from dwpz.io.table import Table
from dwpz.models.inputs import Feedback
from dwpz.numerics.rows import Rows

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
    click_batches: tuple[str, ...]


def read_events(source: Source, options: ReadOptions, joining: Snapshot | None) -> Events:
    """`joining` is the snapshot that these will be appended to. Clicks that it already counts get the value 0."""
    hints = (options.user_column, options.item_column, options.rating_column, options.count_column, options.time_column)
    table = read_table(source, hints)
    limits.refuse_above(limits.RATINGS, len(table), "rows", table.name, "Ingest the most recent ones.")
    roles = find_roles(table, options)
    log.info("%s: %s%s", table.name, roles, "" if roles.rating else "; no rating, so rows are clicks")
    table, values = _with_values(table, roles, options, joining)
    times = read_times(table, roles.time, options.time_format) if roles.time else None
    stamps = times.fill_null(NO_TIME).to_numpy() if times is not None and times.count() else None
    users, user_of = _coded(table.ids(roles.user), limits.USERS, "users", table.name)
    items, item_of = _coded(table.ids(roles.item), limits.ITEMS, "items", table.name)
    name, row_pairs = table.name, user_of * len(items) + item_of
    del table  # the text is most of the memory
    pairs, numbers, latest = one_per_pair(row_pairs, values, stamps, are_clicks=not roles.rating)
    batches = () if roles.rating else (digest(keys_of(users), keys_of(items), pairs, numbers, latest),)
    if not roles.rating and joining and stamps is not None:
        place = np.searchsorted(pairs, row_pairs)
        fresh = ~already_counted(joining, users, items, pairs, place, stamps)
        numbers = np.bincount(place, values * fresh, len(pairs))
    owners, columns = np.divmod(pairs, max(len(items), 1))
    numbers = numbers + 0.0  # -0 becomes 0
    ratings = Rows.from_lengths(np.bincount(owners, minlength=len(users)), columns, numbers, len(items))
    return Events(name, roles.item, users, items, ratings, latest, "ratings" if roles.rating else "clicks", batches)


def _with_values(
    table: Table, roles: Roles, options: ReadOptions, joining: Snapshot | None
) -> tuple[Table, np.ndarray]:
    """The rows that have a rating or a count, and those values."""
    if roles.rating:
        accepted = np.unique(joining.data.ratings.values).tolist() if joining else []
        values = without_unrated(table, roles.rating, read_ratings(table, roles.rating), options.unrated, accepted)
    else:
        values = read_counts(table, roles.count) if roles.count else pl.ones(len(table), eager=True)
    if values.has_nulls():
        first = table.place(values.is_null().arg_true()[0])
        what = "rating" if roles.rating else "count"
        log.warning("Left out %s row(s) with no %s; the first is %s", f"{values.null_count():,}", what, first)
        table, values = table.keep(values.is_not_null()), values.drop_nulls()
    if not len(table) and not joining:  # a quiet night may bring only items
        raise InputError(f"{table.name} is empty: it has a header but no ratings. Check the export that wrote it.")
    return table, values.to_numpy()


def _coded(ids: pl.Series, limit: int, what: str, name: str) -> tuple[pl.Series, np.ndarray]:
    distinct = ids.unique()
    limits.refuse_above(limit, len(distinct), what, name, "Check that the column holds ids, or split the data.")
    distinct = distinct.sort()
    return distinct, positions(distinct, ids)


def one_per_pair(
    pairs: np.ndarray, values: np.ndarray, times: np.ndarray | None, are_clicks: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Sort by pair. Clicks add up; of repeated ratings the latest wins, and those equally late are averaged."""
    order = np.argsort(pairs)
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
