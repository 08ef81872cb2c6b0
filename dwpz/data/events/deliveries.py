"""Which delivered rows are the log. This depends on the rows alone, so any night can be taken out again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwpz.data.events.rows import CONTENT, IDENTITY, UNKNOWN_TIME, EventRows, hashed, places_in_runs


def numbered(rows: EventRows, apart_from_night: int = 0) -> EventRows:
    """One night's rows in order, with equal ones told apart. Equal rows that share an event id are one event.

    Two nights number their copies alike, so the log has as many as the night with the most. With
    `apart_from_night`, no other night has these numbers, and the copies add up.
    """
    rows = rows.take(rows.order())
    rows = rows.take(~(rows.repeats(IDENTITY) & (rows.ids != 0)))
    return replace(rows, copies=places_in_runs(rows.repeats(IDENTITY)) + (apart_from_night << 32))


def current(rows: EventRows, are_ratings: bool, totals_night: int | None = None) -> EventRows:
    """Each event once, without those that a later night has corrected. The rows are in order."""
    if totals_night is not None:
        rows = rows.take(~_in_totals(rows, totals_night))
    rows = rows.take(~np.roll(rows.repeats(IDENTITY), -1))
    if not len(rows):
        return rows
    corrected = np.zeros(len(rows), bool)
    if rows.ids.any():
        corrected |= (rows.ids != 0) & _outdated(rows, hashed(rows.users, rows.ids), rows.ids != 0)
        corrected |= _sent_before_ids(rows)
    if are_ratings:
        rated, pairs = ~np.isnan(rows.values), hashed(rows.users, rows.items)
        if (timed := rated & (rows.times != UNKNOWN_TIME)).any():
            corrected |= timed & _outdated(rows, hashed(pairs, rows.times), timed)
        if (untimed := rated & ~timed).any():
            corrected |= rated & _outdated(rows, pairs, untimed)
    return rows.take(~corrected)


def _outdated(rows: EventRows, subjects: np.ndarray, correcting: np.ndarray) -> np.ndarray:
    """Whether one of the `correcting` rows has the same subject and came on a later night."""
    distinct, groups = np.unique(subjects, return_inverse=True)
    newest = np.zeros(len(distinct), np.int32)
    np.maximum.at(newest, groups[correcting], rows.last[correcting])
    return rows.last < newest[groups]


def _sent_before_ids(rows: EventRows) -> np.ndarray:
    """An export may gain or lose its column of event ids. A row without one yields to an equal row that has one."""
    repeats = rows.repeats(CONTENT)
    groups = np.cumsum(~repeats) - 1
    return (rows.ids == 0) & (places_in_runs(repeats) < np.bincount(groups, rows.ids != 0)[groups])


def _in_totals(rows: EventRows, night: int) -> np.ndarray:
    """That night gave each pair's count at its last time. An export that repeats that moment repeats what led to it."""
    totals = (rows.first == night) & (rows.times != UNKNOWN_TIME)
    if not totals.any():
        return totals
    pairs = hashed(rows.users, rows.items)
    distinct, groups = np.unique(pairs, return_inverse=True)
    ends = np.full(len(distinct), np.nan)
    ends[groups[totals]] = rows.times[totals]
    exports, later = hashed(pairs, rows.first), rows.first != night
    return later & (rows.times <= ends[groups]) & np.isin(exports, exports[later & (rows.times == ends[groups])])


def condensed(rows: EventRows, nights: Sequence[int]) -> EventRows:
    """Only what these nights delivered, with one row for an event that came on several nights in a row."""
    numbers = np.array(nights, np.int32)
    first, last = np.searchsorted(numbers, rows.first), np.searchsorted(numbers, rows.last, "right") - 1
    delivered = first <= last
    rows, first, last = rows.take(delivered), first[delivered], last[delivered]
    continues = rows.repeats(IDENTITY) & (first == np.roll(last, 1) + 1)
    return replace(rows.take(~continues), first=numbers[first[~continues]], last=numbers[last[~np.roll(continues, -1)]])
