"""People's latest rating of each item, with its place in their own order of time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class RatingHistories:
    ratings: Rows  # people by items, columns ascending
    positions: np.ndarray  # (ratings,) float32: how many of the person's events came first, counting ties as half
    keys: np.ndarray  # these three are as in People
    panel_rows: np.ndarray
    attributes: Rows

    @staticmethod
    def of(people: People) -> RatingHistories:
        ratings = people.histories
        return RatingHistories(
            ratings, _positions(people.events, ratings), people.keys, people.panel_rows, people.attributes
        )

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: np.ndarray) -> RatingHistories:
        ratings, positions = self.ratings.take(rows), self.positions[self.ratings.entries_of(rows)]
        return RatingHistories(ratings, positions, self.keys[rows], self.panel_rows[rows], self.attributes.take(rows))

    def keep(self, entries: np.ndarray) -> RatingHistories:
        return replace(self, ratings=self.ratings.keep(entries), positions=self.positions[entries])

    def ages(self) -> np.ndarray:
        """(ratings,) float32: how many events lie between each and the person's latest. Without times, all are 0."""
        lengths = self.ratings.lengths
        latest = np.maximum.reduceat(self.positions, self.ratings.starts[:-1][lengths > 0])
        return np.repeat(latest, lengths[lengths > 0]) - self.positions


def _positions(events: Events, ratings: Rows) -> np.ndarray:
    positions = np.zeros(len(ratings.columns), np.float32)
    if np.isnan(events.times).all():
        return positions
    events = events.keep(~np.isnan(events.values))
    owners, moments = events.owners, np.nan_to_num(events.times, nan=-np.inf)
    opens = np.ones(len(owners), bool)
    opens[1:] = (moments[1:] != moments[:-1]) | (owners[1:] != owners[:-1])
    edges = np.append(np.flatnonzero(opens), len(owners))
    middles = np.repeat((edges[:-1] + edges[1:] - 1) / 2, np.diff(edges)) - events.starts[owners]
    pairs = np.searchsorted(ratings.pair_keys, owners.astype(np.int64) * events.width + events.items)
    np.maximum.at(positions, pairs, middles.astype(np.float32))
    return positions
