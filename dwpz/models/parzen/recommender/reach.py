"""How likely a person is to come across each item. The paper has only p(like), which alone favours obscure items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.inputs import People
from dwpz.models.parzen.recommender.neighbours import closest_users, index_users, strongest, thinned
from dwpz.numerics.algebra import column_counts
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

_NEIGHBOURS = 40
_ITEMS_PER_NEIGHBOUR = 1000
_POPULARITY_SHARE = 0.05


@dataclass(frozen=True)
class RatedShares:
    shares: Annotated[np.ndarray, Array("items", "float64", "The smoothed share of all users who rated each item.")]


@dataclass(frozen=True)
class WhoRatedWhat:
    by_item: Annotated[Rows, Array("items, panel", "sparse", "A sample of each item's raters.")]
    by_user: Annotated[Rows, Array("panel, items", "sparse", "1 for each of the most popular items that a user rated.")]


def _rated(people: People) -> Rows:
    return people.histories.with_values(np.ones(len(people.histories.values), np.float32))


def _who_rated_what(context: Context) -> WhoRatedWhat:
    rated = _rated(context.panel)
    by_user = thinned(rated, _ITEMS_PER_NEIGHBOUR, -column_counts(rated))
    return WhoRatedWhat(index_users(rated, context.panel.keys, context.settings.seed), by_user)


REACH_STEPS = (
    Reduction(
        "popularity",
        map=lambda context, people: column_counts(people.histories),
        combine=lambda context, counts: sum(counts),
        finish=lambda context, counts: RatedShares((counts + 1) / (context.summary.users + 2)),
        result=RatedShares,
    ),
    Step("raters", _who_rated_what, WhoRatedWhat),
)


@dataclass(frozen=True)
class Reach:
    """For one person: mostly the share of their neighbours who rated an item, and a little of its popularity."""

    popularity: np.ndarray
    items: np.ndarray  # ascending: those that some neighbour rated
    shares: np.ndarray

    def of(self, items: np.ndarray) -> np.ndarray:
        popularity = self.popularity[items]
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
        self.popularity: np.ndarray = context.shared("popularity").shares
        self.most_popular = np.argsort(-self.popularity, kind="stable").astype(np.int32)
        self._raters: WhoRatedWhat = context.shared("raters")
        self._item_luck = draw(context.settings.seed, "items", context.item_keys)

    def of(self, people: People) -> Iterator[Reach]:
        for near in closest_users(
            _rated(people), people.panel_rows, self._raters.by_item, self._item_luck, _NEIGHBOURS
        ):
            votes = near.values.astype(np.float64) ** 2
            votes /= np.bincount(near.owners, votes)[near.owners]
            shares = Rows.from_csr((near.with_values(votes).csr() @ self._raters.by_user.csr()).sorted_indices())
            for span in map(shares.span, range(len(near))):
                yield Reach(self.popularity, shares.columns[span], shares.values[span])
