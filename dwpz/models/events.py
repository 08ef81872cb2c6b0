"""What some people did, as a model reads it: returns have already cancelled their purchases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.numerics.rows import Rows, entries_of, owners_of, starts_of

_COLUMNS = ("items", "times", "values", "weights", "consumed", "baskets")


@dataclass(frozen=True)
class Events:
    """Person p has the events from starts[p] up to starts[p + 1], ordered by time, then basket, then item.

    Events that share a basket have no order. Those whose time is unknown come first.
    """

    starts: np.ndarray  # (people + 1,) int64
    items: np.ndarray  # (events,) int32: positions in the catalogue
    times: np.ndarray  # (events,) float64: seconds since 1970, or a mere position; NaN where unknown
    values: np.ndarray  # (events,) float32: a rating, or NaN for an event without one; with no ratings, a quantity
    weights: np.ndarray  # (events,) float32: 1 for a purchase or rating, less for a view, negative for a dislike
    consumed: np.ndarray  # (events,) bool: whether it keeps the item out of later lists, as a view does not
    baskets: np.ndarray  # (events,) int32: ascends within a person, and is equal for the events of one basket
    width: int  # the number of items in the catalogue

    @staticmethod
    def from_entries(
        owners: np.ndarray,
        items: np.ndarray,
        shape: tuple[int, int],
        *,
        times: np.ndarray | float = np.nan,
        values: np.ndarray | float = 1.0,
        weights: np.ndarray | float = 1.0,
        consumed: np.ndarray | bool = True,
        baskets: np.ndarray | None = None,
    ) -> Events:
        """Gather events given in any order. `baskets` are any labels; without them, one instant is one basket."""

        def column(given: np.ndarray | float, kind: type) -> np.ndarray:
            return np.broadcast_to(np.asarray(given, kind), len(owners))

        moments = np.nan_to_num(column(times, np.float64), nan=-np.inf)
        labels = column(0, np.int8) if baskets is None else baskets
        order = np.lexsort((column(weights, np.float32), column(values, np.float32), items, labels, moments, owners))
        steps = labels[order] if baskets is not None else moments[order]
        starts = starts_of(np.bincount(owners, minlength=shape[0]))
        changes = np.cumsum(np.append(False, steps[1:] != steps[:-1]))[: len(order)]
        return Events(
            starts,
            column(items, np.int32)[order],
            column(times, np.float64)[order],
            column(values, np.float32)[order],
            column(weights, np.float32)[order],
            column(consumed, np.bool_)[order],
            (changes - changes[starts[owners_of(starts)]]).astype(np.int32),
            shape[1],
        )

    @staticmethod
    def from_rows(rows: Rows) -> Events:
        """One event for each entry, with its value and no time."""
        return Events.from_entries(rows.owners, rows.columns, (len(rows), rows.width), values=rows.values)

    @staticmethod
    def empty(people: int, width: int) -> Events:
        return Events.from_rows(Rows.empty(people, width))

    @staticmethod
    def stack(parts: Sequence[Events]) -> Events:
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return Events(starts_of(np.concatenate([part.lengths for part in parts])), **columns, width=parts[0].width)

    def __len__(self) -> int:
        """The number of people."""
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def owners(self) -> np.ndarray:
        return owners_of(self.starts)

    def take(self, people: np.ndarray) -> Events:
        return self._select(self.starts[people + 1] - self.starts[people], entries_of(self.starts, people))

    def keep(self, events: np.ndarray) -> Events:
        """The same people, with only the events where the mask is true."""
        return self._select(np.diff(starts_of(events)[self.starts]), events)

    def _select(self, lengths: np.ndarray, events: np.ndarray) -> Events:
        return Events(starts_of(lengths), **{name: getattr(self, name)[events] for name in _COLUMNS}, width=self.width)

    def latest_ratings(self) -> Rows:
        """People by items: the last rating of each pair. Ratings that are equally late are averaged."""
        rated = self.keep(~np.isnan(self.values))
        order, firsts = rated._by_pair()
        values, moments = rated.values[order], np.nan_to_num(rated.times[order], nan=-np.inf)
        if len(firsts) < len(order):
            counted = moments == np.repeat(np.maximum.reduceat(moments, firsts), np.diff(firsts, append=len(order)))
            values = np.add.reduceat(values * counted, firsts) / np.add.reduceat(counted, firsts, dtype=np.int64)
        return rated._pairs(order[firsts], values)

    def totals(self, amounts: np.ndarray) -> Rows:
        """People by items: the sum of an amount that each event has. Events whose amount is 0 or less are left out."""
        counted = self.keep(amounts > 0)
        order, firsts = counted._by_pair()
        return counted._pairs(order[firsts], np.add.reduceat(amounts[amounts > 0][order], firsts, dtype=np.float64))

    def _by_pair(self) -> tuple[np.ndarray, np.ndarray]:
        """The events in order of person and item, and where in that order each pair begins."""
        pairs = self.owners.astype(np.int64) * self.width + self.items
        order = np.argsort(pairs, kind="stable")
        return order, np.flatnonzero(np.diff(pairs[order], prepend=-1))

    def _pairs(self, events: np.ndarray, values: np.ndarray) -> Rows:
        lengths = np.bincount(self.owners[events], minlength=len(self))
        return Rows.from_lengths(lengths, self.items[events], values, self.width)
