"""Systems that need no fitting, to set a model beside."""

from dataclasses import dataclass
from operator import add

import numpy as np

from dwpz.evaluation.metrics import first, is_in
from dwpz.models.events import Events
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

SMOOTHING = 5  # ratings' worth of the overall mean in each item's mean
RECENT_DAYS = 28


@dataclass(frozen=True)
class ItemTotals:
    """Sums over users, each with one number for each item."""

    users: np.ndarray  # who rated or bought it
    recent_users: np.ndarray
    ratings: np.ndarray
    likes: np.ndarray

    @staticmethod
    def of(events: Events, chosen: np.ndarray, recent_from: float, like_at: float | None) -> "ItemTotals":
        """`chosen` is a mask of the events that count as a rating or a purchase."""
        pairs = events.totals(chosen) if like_at is None else events.latest_ratings()
        liked = pairs.values >= (np.inf if like_at is None else like_at)
        recent = popularity(events.totals(chosen & (events.times > recent_from)))
        sums = (np.bincount(pairs.columns, values, pairs.width) for values in (pairs.values, liked))
        return ItemTotals(popularity(pairs), recent, *sums)

    def __add__(self, other: "ItemTotals") -> "ItemTotals":
        return ItemTotals(*map(add, vars(self).values(), vars(other).values()))

    def mean(self, totals: np.ndarray) -> np.ndarray:
        """Smoothed, so that an unrated item has the overall mean."""
        return (totals + SMOOTHING * totals.sum() / self.users.sum()) / (self.users + SMOOTHING)

    @property
    def best_sellers(self) -> np.ndarray:
        """A score by recent buyers, with ties broken by all buyers."""
        return self.recent_users + self.users / (self.users.max() + 1)


def popularity(pairs: Rows) -> np.ndarray:
    """(items,) how many users have each item."""
    return np.bincount(pairs.columns, minlength=pairs.width).astype(np.float64)


def best_first(scores: np.ndarray, item_keys: np.ndarray, allowed: np.ndarray, seed: int) -> np.ndarray:
    """The allowed items in order. Ties are drawn, because the order of ids often follows popularity."""
    order = np.lexsort((draw(seed, "baseline ties", item_keys), -scores))
    return order[allowed[order]]


def same_for_all(order: np.ndarray, barred: Rows, top: int) -> Rows:
    """Each user's first `top` items of one order that are not barred."""
    lengths = np.minimum(barred.lengths + top, len(order))
    places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    candidates = Rows.from_lengths(lengths, order[places], -places, barred.width)
    return first(candidates.keep(~is_in(candidates, barred)), top)


def most_bought(purchases: Rows, order: np.ndarray, barred: Rows, top: int) -> Rows:
    """Each user's own items, by how often they bought them. `order` breaks ties and fills up short lists."""
    place = np.full(purchases.width, -1)
    place[order] = np.arange(len(order))
    own = purchases.keep((place[purchases.columns] >= 0) & ~is_in(purchases, barred))
    filling = same_for_all(order, barred, top)
    filling = filling.keep(~is_in(filling, own))
    owners, items = np.append(own.owners, filling.owners), np.append(own.columns, filling.columns)
    counts = np.append(own.values, np.zeros(len(filling.columns)))
    ranked = np.lexsort((place[items], -counts, owners))
    return first(Rows.from_lengths(own.lengths + filling.lengths, items[ranked], counts[ranked], own.width), top)
