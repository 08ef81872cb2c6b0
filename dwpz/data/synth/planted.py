"""Made-up ratings whose structure is known: taste groups, some of them opposed, over items with real content.

Times hold sequences and trends: a rating is part of a binge on one genre, or comes soon after its item's peak.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from dwpz.data.synth.activity import long_tailed, user_blocks
from dwpz.data.synth.planted_items import GENRES, Films, plant_items
from dwpz.errors import InputError

_FIRST_SECOND, _SECONDS = 1_577_836_800, 4 * 365 * 86_400  # 2020 to 2023
_BINGE_SHARE, _BINGE_SECONDS = 0.6, 14 * 86_400
_FADING_SECONDS = 45 * 86_400  # the mean delay after an item's peak
_DRAWS = 40  # most rounds of drawing with replacement, before the users still short are ranked over every item


@dataclass(frozen=True)
class Planted:
    ratings: pl.DataFrame  # user, item, rating (1 to 5), timestamp
    items: pl.DataFrame  # item, title, genres, synopsis, minutes, budget
    groups: pl.DataFrame  # user, group, opposed (the group whose taste is the reverse, or null)


def planted(users: int, items: int, ratings: int, seed: int = 0, groups: int = 4, noise: float = 0.6) -> Planted:
    """Exactly this many users, items and ratings. Groups 0 and 1 are opposed, as are 4 and 5, 8 and 9, and so on."""
    world = Viewers(users, items, ratings, seed, groups, noise)
    return Planted(pl.concat(world.rating_blocks()), world.catalogue.table, world.group_table())


class Viewers:
    def __init__(self, users: int, items: int, ratings: int, seed: int, groups: int = 4, noise: float = 0.6) -> None:
        if min(users, items, groups) < 1 or seed < 0 or not users <= ratings <= users * items:
            raise InputError(
                f"Cannot plant {ratings:,} ratings among {users:,} users and {items:,} items with seed {seed}: each "
                "user has at least one rating and at most one for each item, and a seed is not negative."
            )
        random = np.random.default_rng(seed)
        self._random, self._noise, self._group_count = random, noise, groups
        self.catalogue: Films = plant_items(items, random)
        self._group = random.permutation(users) % groups
        # Where there is room, nobody has rated everything.
        self._activity = long_tailed(
            users, ratings, min(items, max(int(0.7 * items), 2 * -(-ratings // users))), random
        )
        self._clock = np.random.default_rng([seed, 1])
        self._peak, self._place_in_binge = self._clock.random((2, items))
        traits = self.catalogue.traits.shape[1]
        self._tastes = random.normal(size=(groups, traits))
        self._tastes /= np.linalg.norm(self._tastes, axis=1, keepdims=True)
        self._tastes[1::4] = -self._tastes[0::4][: len(self._tastes[1::4])]
        self._by_genre = np.argsort(self.catalogue.genre, kind="stable")
        self._cumulative = np.cumsum(self.catalogue.popularity[self._by_genre])
        self._genre_mass = np.bincount(self.catalogue.genre, self.catalogue.popularity, len(GENRES))

    def group_table(self) -> pl.DataFrame:
        group = pl.col("group")
        opposed = pl.when((group % 4 < 2) & (group.xor(1) < self._group_count)).then(group.xor(1))
        return pl.DataFrame({"user": _ids(np.arange(len(self._group))), "group": self._group}).with_columns(
            opposed=opposed
        )

    def rating_blocks(self) -> Iterator[pl.DataFrame]:
        """About a million ratings at a time, so that any number fits in memory."""
        return map(self._block, user_blocks(self._activity))

    def _block(self, users: np.ndarray) -> pl.DataFrame:
        random, catalogue = self._random, self.catalogue
        quirks = random.normal(size=(len(users), self._tastes.shape[1])) / np.sqrt(self._tastes.shape[1])
        tastes = (self._tastes[self._group[users]] + 0.5 * quirks).astype(np.float32)
        # People seek out genres that suit them, and each has habits besides.
        leaning = np.exp(0.5 * tastes @ catalogue.genre_traits.T + random.normal(size=(len(users), len(GENRES))))
        row, item = np.divmod(self._rated_pairs(self._activity[users], leaning), len(catalogue.genre))
        liking = np.einsum("ij,ij->i", tastes[row], catalogue.traits[item]) + catalogue.quality[item]
        level = random.normal(3.3, 0.3, len(users))[row]
        stars = np.rint(level + 0.9 * liking + self._noise * random.standard_normal(len(row))).clip(1, 5)
        seconds = _FIRST_SECOND + self._seconds(row, item)
        return pl.DataFrame({"user": _ids(users[row]), "item": _ids(item), "rating": stars, "timestamp": seconds})

    def _seconds(self, row: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Everyone goes through a genre in the same order, each in a fortnight of their own."""
        starts = self._clock.random((row[-1] + 1, len(GENRES))) * (_SECONDS - _BINGE_SECONDS)
        binged = starts[row, self.catalogue.genre[item]] + _BINGE_SECONDS * self._place_in_binge[item]
        trending = _SECONDS * self._peak[item] + self._clock.exponential(_FADING_SECONDS, len(row))
        return np.where(self._clock.random(len(row)) < _BINGE_SHARE, binged, trending).astype(np.int64) % _SECONDS

    def _rated_pairs(self, activity: np.ndarray, leaning: np.ndarray) -> np.ndarray:
        """Sorted `row * items + item`: for each user, distinct items drawn by popularity times leaning."""
        items, short, pairs = len(self.catalogue.genre), activity, np.zeros(0, np.int64)
        for _ in range(_DRAWS):
            drawn = np.concatenate([pairs, np.sort(self._drawn(short, leaning))])
            drawn.sort(kind="stable")  # merges the two sorted runs
            pairs = drawn[np.diff(drawn, prepend=-1) > 0]
            short = activity - np.bincount(pairs // items, minlength=len(activity))
            if np.count_nonzero(short) * items <= 2 * len(pairs):
                break
        rest = []
        for row in np.flatnonzero(short):
            waits = self._random.standard_exponential(items) / (
                self.catalogue.popularity * leaning[row, self.catalogue.genre]
            )
            first, last = np.searchsorted(pairs, [row * items, (row + 1) * items])
            waits[pairs[first:last] % items] = np.inf
            rest.append(row * items + np.argpartition(waits, short[row] - 1)[: short[row]])
        return np.sort(np.concatenate([pairs, *rest]))

    def _drawn(self, counts: np.ndarray, leaning: np.ndarray) -> np.ndarray:
        rows, mass, items = np.flatnonzero(counts), self._genre_mass, len(self.catalogue.genre)
        chances = leaning[rows] * mass
        per_genre = self._random.multinomial(counts[rows], chances / chances.sum(axis=1, keepdims=True))
        # Genre by genre, the look-ups stay within a small part of memory.
        genre, place = np.divmod(np.repeat(np.arange(per_genre.size), per_genre.T.ravel()), len(rows))
        points = np.cumsum(mass)[genre] - mass[genre] * self._random.random(len(genre))
        return rows[place] * items + self._by_genre[np.searchsorted(self._cumulative, points).clip(max=items - 1)]


def _ids(places: np.ndarray) -> pl.Series:
    return pl.Series(places + 1).cast(pl.String)
