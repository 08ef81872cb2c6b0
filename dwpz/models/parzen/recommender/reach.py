"""How likely a person is to come across each item. The paper has only p(like), which alone favours obscure items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context
from dwpz.models.inputs import People
from dwpz.models.parzen.recommender.overlap import (
    batches,
    closest_users,
    index_users,
    strongest,
    thinned,
    with_histories,
)
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

_NEIGHBOURS = 40
_ITEMS_PER_NEIGHBOUR = 1000
_POPULARITY_SHARE = 0.05


@dataclass(frozen=True)
class Audience:
    index: Annotated[Rows, Array("items, panel", "sparse", "A sample of each item's raters.")]
    popularity: Annotated[np.ndarray, Array("items", "float64", "The smoothed share of users who rated each item.")]
    by_popularity: Annotated[np.ndarray, Array("items", "int32", "The items, most popular first.")]


def _met(ratings: Rows) -> Rows:
    return ratings.with_values(np.ones(len(ratings.values), np.float32))


def count_audience(context: Context) -> Audience:
    data = context.panel
    counts = np.bincount(data.histories.columns, minlength=data.histories.width)
    index = index_users(_met(data.histories), data.keys, context.settings.seed)
    return Audience(
        index, (counts + 1) / (len(data.histories) + 2), np.argsort(-counts, kind="stable").astype(np.int32)
    )


@dataclass(frozen=True)
class Reach:
    """For one person: mostly the share of their neighbours who rated an item, and a little of its popularity."""

    audience: Audience
    items: np.ndarray  # ascending: those that some neighbour rated
    shares: np.ndarray

    def of(self, items: np.ndarray) -> np.ndarray:
        popularity = self.audience.popularity[items]
        if len(self.items) == 0:
            return popularity
        at = np.minimum(np.searchsorted(self.items, items), len(self.items) - 1)
        local = np.where(self.items[at] == items, self.shares[at], 0.0)
        return _POPULARITY_SHARE * popularity + (1 - _POPULARITY_SHARE) * local

    def best(self, count: int, open_items: np.ndarray, popular: np.ndarray) -> np.ndarray:
        """The `count` items of greatest reach in the mask, greatest first. `popular` holds its `count` most popular."""
        items = np.concatenate([self.items, popular[~np.isin(popular, self.items, assume_unique=True)]])
        items = items[open_items[items]]
        reach = self.of(items)
        chosen = strongest(reach, count)
        return items[chosen[np.argsort(-reach[chosen], kind="stable")]]


class Reaches:
    def __init__(self, context: Context) -> None:
        self.audience: Audience = context.shared("audience")
        self._item_luck = draw(context.settings.seed, "items", context.item_keys)
        self._met = _met(thinned(context.panel.histories, _ITEMS_PER_NEIGHBOUR, -self.audience.popularity)).csr()

    def of(self, people: People) -> Iterator[Reach]:
        for batch in batches(with_histories(people, _met(people.histories))):
            near = closest_users(batch, self.audience.index, self._item_luck, _NEIGHBOURS)
            votes = near.values.astype(np.float64) ** 2
            votes /= np.bincount(near.owners, votes)[near.owners]
            shares = Rows.from_csr((near.with_values(votes).csr() @ self._met).sorted_indices())
            for span in map(shares.span, range(len(batch))):
                yield Reach(self.audience, shares.columns[span], shares.values[span])
