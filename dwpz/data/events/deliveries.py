"""Which delivered rows are the log. This depends on the rows alone, so any night can be taken out again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwpz.data.events.rows import CONTENT, IDENTITY, UNKNOWN_TIME, EventRows, hashed, places_in_runs
from dwpz.data.ids import keys_of
from dwpz.numerics.keys import find

TOTAL = "total"  # the type of an event that stands for all that a user did with an item up to its time
_TOTAL_KEY = keys_of([TOTAL])[0]
_COPY_BITS = 21  # enough for all of one user's events


def numbered(rows: EventRows, digest: int = 0) -> EventRows:
    """One night's rows in order, with equal ones told apart. Equal rows that share an event id are one event.

    Two nights number their copies alike, so the log has as many as the night with the most. Given the
    night's `digest`, only a resend of the same file has these numbers, and the copies of other nights add to them.
    """
    rows = rows.take(rows.order())
    rows = rows.take(~(rows.repeats(IDENTITY) & (rows.ids != 0)))
    return replace(rows, copies=places_in_runs(rows.repeats(IDENTITY)) + (digest >> (_COPY_BITS + 1) << _COPY_BITS))


def current(rows: EventRows, are_ratings: bool) -> EventRows:
    """Each event once, without those that a later night has corrected. The rows are in order."""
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
    return _with_totals_reduced(rows.take(~corrected))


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


def are_totals(rows: EventRows) -> np.ndarray:
    return rows.kinds == _TOTAL_KEY


def covering_totals(rows: EventRows, totals: EventRows) -> np.ndarray:
    """For each row, the place of the total that stands for it, or -1."""
    if not len(totals):
        return np.full(len(rows), -1)
    places = find(hashed(totals.users, totals.items), hashed(rows.users, rows.items))
    return np.where((rows.times <= totals.times[places]) & (rows.values > 0) & ~are_totals(rows), places, -1)


def _with_totals_reduced(rows: EventRows) -> EventRows:
    """A total keeps only what the pair's single events do not account for."""
    if not (totals := are_totals(rows)).any():
        return rows
    places, values = covering_totals(rows, rows.take(totals)), np.array(rows.values)
    values[totals] -= np.bincount(places[places >= 0], values[places >= 0], np.count_nonzero(totals))
    return replace(rows, values=values).take(~totals | (values > 0))


def condensed(rows: EventRows, nights: Sequence[int]) -> EventRows:
    """Only what these nights delivered, with one row for an event that came on several nights in a row."""
    numbers = np.array(nights, np.int32)
    first, last = np.searchsorted(numbers, rows.first), np.searchsorted(numbers, rows.last, "right") - 1
    delivered = first <= last
    rows, first, last = rows.take(delivered), first[delivered], last[delivered]
    continues = rows.repeats(IDENTITY) & (first == np.roll(last, 1) + 1)
    return replace(rows.take(~continues), first=numbers[first[~continues]], last=numbers[last[~np.roll(continues, -1)]])
