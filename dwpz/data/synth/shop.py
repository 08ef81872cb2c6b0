"""A made-up year of purchases, with planted tastes, baskets, sequences, trends and repeat cycles.

A customer's purchases are a number of episodes. Each starts from a product on one of their favourite shelves, and
goes on as that product's kind says.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from dwpz.data.synth.activity import long_tailed, user_blocks
from dwpz.data.synth.products import DAYS, FAMILY, Kind, plant_products
from dwpz.errors import InputError
from dwpz.numerics.rows import owners_of, starts_of

_FIRST_SECOND, _DAY = 1_704_067_200, 86_400  # 2024
_BASKET = 4  # purchases on an average visit
_FAVOURITES, _LOYALTY = 8, 0.8  # a customer's shelves, and the share of episodes that start from them
_SEASON_DAYS = 10  # the standard deviation around a peak
_REGIONS = ("North", "South", "East", "West")


@dataclass(frozen=True)
class PlantedShop:
    events: pl.DataFrame  # user, item, timestamp, basket, quantity
    items: pl.DataFrame  # item, title, category, brand, price
    users: pl.DataFrame  # user, region (which mostly follows the taste group), age (which means nothing)
    patterns: pl.DataFrame  # item, bought_with, followed_by, cycle_days, peak_day


def planted_shop(users: int, items: int, events: int, seed: int = 0, groups: int = 4) -> PlantedShop:
    """Exactly this many users, items and purchases."""
    shop = Shop(users, items, events, seed, groups)
    return PlantedShop(pl.concat(shop.event_blocks()), shop.products.table, shop.user_table, shop.products.patterns())


class Shop:
    def __init__(self, users: int, items: int, events: int, seed: int, groups: int) -> None:
        if min(users, items, groups) < 1 or seed < 0 or events < users:
            raise InputError(
                f"Cannot plant {events:,} purchases among {users:,} users and {items:,} items with seed {seed}: each "
                "user has at least one purchase, and a seed is not negative."
            )
        self._random = random = np.random.default_rng(seed)
        self.products = products = plant_products(items, random)
        self._activity = long_tailed(users, events, 10 * -(-events // users), random)
        self._group = random.permutation(users) % groups
        region = np.where(random.random(users) < 0.8, self._group, random.integers(len(_REGIONS), size=users))
        self.user_table = pl.DataFrame(
            {
                "user": pl.Series(np.arange(1, users + 1)).cast(pl.String),
                "region": pl.Series(_REGIONS).gather(region % len(_REGIONS)),
                "age": random.integers(18, 80, users),
            }
        )
        # Shelf by shelf, each product as often as it is popular: a draw is then one look-up.
        copies = np.ceil(4 * products.popularity).astype(np.int64)
        by_shelf = np.argsort(products.shelf, kind="stable")
        self._pool = np.repeat(by_shelf, copies[by_shelf]).astype(np.int32)
        self._shelf_sizes = np.bincount(products.shelf[self._pool])
        self._leaning = self._shelf_sizes * random.lognormal(0, 1, (groups, len(self._shelf_sizes)))
        self._baskets = 0

    def event_blocks(self) -> Iterator[pl.DataFrame]:
        """About a million purchases at a time, so that any number fits in memory."""
        return map(self._block, user_blocks(self._activity))

    def _block(self, users: np.ndarray) -> pl.DataFrame:
        random, activity = self._random, self._activity[users]
        visits = (activity // _BASKET).clip(1, DAYS)
        row, item, day = self._purchases(users, activity, DAYS / visits)
        # A customer's year is cut into equal spans, with one visit at some moment of each.
        first_visit = starts_of(visits)
        visitor = owners_of(first_visit)
        spans = np.arange(len(visitor)) - first_visit[visitor] + random.random(len(visitor))
        moments = (spans / visits[visitor] * DAYS * _DAY).astype(np.int64)
        visit = first_visit[row] + (day % DAYS * visits[row] / DAYS).astype(np.int64).clip(max=visits[row] - 1)
        items = len(self.products.kind)
        lines = np.sort(visit * items + item)
        visit, item = np.divmod(lines, items)
        # A product that comes up twice on one visit is bought in a second order, a minute later.
        place = np.arange(len(lines))
        again = place - np.maximum.accumulate(np.where(np.diff(lines, prepend=-1) > 0, place, 0))
        orders = np.zeros(len(visitor), np.int64)
        np.maximum.at(orders, visit, again + 1)
        basket = self._baskets + starts_of(orders)[visit] + again + 1
        self._baskets += int(orders.sum())
        return pl.DataFrame(
            {
                "user": self.user_table["user"].gather(users[visitor[visit]]),
                "item": self.products.table["item"].gather(item),
                "timestamp": pl.Series(1000 * (_FIRST_SECOND + moments[visit] + 60 * again)).cast(pl.Datetime("ms")),
                "basket": basket,
                "quantity": 1 + random.integers(8, size=len(item)) // 6,
            }
        )

    def _purchases(self, users: np.ndarray, activity: np.ndarray, gap: np.ndarray) -> tuple[np.ndarray, ...]:
        """The row, product and day of each purchase. `gap` is the days between a customer's visits."""
        random, products = self._random, self.products
        # Every episode has a purchase, so this many are always enough.
        starts = starts_of(activity)
        row = owners_of(starts)
        first = self._draw(users, row)
        kind, chance = products.kind[first], random.random(len(row))
        first = np.where(kind == Kind.SERIES, first - first % FAMILY, first)
        interval = np.where(kind == Kind.STAPLE, np.maximum(products.cycle[first], gap[row]), gap[row])
        staple, pair, series = DAYS / interval * np.minimum(1, 0.1 + 1.2 * chance), 1.7 + chance, 2 + 3 * chance
        lengths = np.choose(kind, [staple, pair, np.minimum(series, DAYS / interval), 1]).astype(np.int64).clip(min=1)
        before = starts_of(lengths)
        lengths = np.minimum(lengths, activity[row] - (before[:-1] - before[starts[row]])).clip(min=0)

        begins = starts_of(lengths)
        episode = owners_of(begins)
        step = np.arange(len(episode)) - begins[episode]
        row, first, kind = row[episode], first[episode], kind[episode]
        item = np.choose(kind, [first, first ^ step, first + step, first]).clip(max=len(products.kind) - 1)
        began = DAYS * random.random(len(lengths))[episode]
        later = began + step * interval[episode]
        season = products.peak[first] + _SEASON_DAYS * random.standard_normal(len(row), np.float32)
        return row, item, np.choose(kind, [later, began, later, season])

    def _draw(self, users: np.ndarray, row: np.ndarray) -> np.ndarray:
        random, sizes = self._random, self._shelf_sizes
        leaning = np.cumsum(self._leaning[self._group[users]], axis=1)
        points = random.random((len(users), _FAVOURITES, 1)) * leaning[:, None, -1:]
        shelf = (points > leaning[:, None]).sum(axis=2)[row, random.integers(_FAVOURITES, size=len(row))]
        within = random.random(len(row))
        favoured = starts_of(sizes)[shelf] + within * sizes[shelf]
        return self._pool[np.where(random.random(len(row)) < _LOYALTY, favoured, within * len(self._pool)).astype(int)]
