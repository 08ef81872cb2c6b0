"""Which events each protocol hides.

A split decides for each user alone, from hashes of the seed and the ids. It therefore gives the same result for any
order of rows and any division of the users into tasks.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dwpz.data.log import KeyRange, Users
from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.models.parzen.recommender.classes import cut_extremes
from dwpz.numerics.draws import draw
from dwpz.numerics.keys import find_sorted
from dwpz.numerics.rows import Rows
from dwpz.store.log import EventLog

Protocol = Literal["warm", "few", "cold", "time", "paper"]

HIDDEN_SHARE = 0.2
FEW_USERS_SHARE = 0.3
FEW_ITEMS = 10
PAPER_USERS = 134
PAPER_EXTREMES = 0.1


class Split:
    """Its repr names it, so it holds plain values only."""

    def divide(self, log: EventLog, keys: KeyRange) -> tuple[Users, Events]:
        """The users in the range with the events that a fit may see, and the same users' hidden events."""
        users = log.users(keys)
        events, hidden = users.people.events, self.hides(users.people, log.catalogue.keys)
        return _with_events(users, _without_gaps(events.keep(~hidden))), events.keep(hidden)

    def shown(self, log: EventLog, keys: KeyRange) -> Users:
        return self.divide(log, keys)[0]

    def hides(self, people: People, item_keys: np.ndarray) -> np.ndarray:
        """A mask of the events."""
        raise NotImplementedError


@dataclass(frozen=True)
class Warm(Split):
    """A fifth of each user's items, with all their events, but never the user's last item."""

    seed: int

    def hides(self, people: People, item_keys: np.ndarray) -> np.ndarray:
        order, lengths = _shuffled_items(people, item_keys, self.seed)
        return order < fifth(lengths, people.keys, self.seed)[people.events.owners]


@dataclass(frozen=True)
class Few(Split):
    """All but ten items of the users whose draw is at most `limit`."""

    seed: int
    limit: float

    @staticmethod
    def of(sample: People, seed: int) -> "Few":
        """It takes 30% of the users who have more than ten items."""
        return Few(seed, _limit(draw(seed, "few users", sample.keys)[item_counts(sample) > FEW_ITEMS], FEW_USERS_SHARE))

    def hides(self, people: People, item_keys: np.ndarray) -> np.ndarray:
        chosen = draw(self.seed, "few users", people.keys) <= self.limit
        return chosen[people.events.owners] & (_shuffled_items(people, item_keys, self.seed)[0] >= FEW_ITEMS)


@dataclass(frozen=True)
class Cold(Split):
    """Every event of the items whose draw is at most `limit`."""

    seed: int
    limit: float

    @staticmethod
    def of(sample: People, item_keys: np.ndarray, seed: int) -> "Cold":
        """It takes a fifth of the items that have events."""
        return Cold(seed, _limit(draw(seed, "cold items", item_keys[np.unique(sample.events.items)]), HIDDEN_SHARE))

    def hides(self, people: People, item_keys: np.ndarray) -> np.ndarray:
        return (draw(self.seed, "cold items", item_keys) <= self.limit)[people.events.items]


@dataclass(frozen=True)
class LastBasket(Split):
    """Each user's last basket, unless it is their only one. This is for positions, which no cut-off can compare."""

    def hides(self, people: People, item_keys: np.ndarray) -> np.ndarray:
        events = people.events
        last = events.baskets[events.starts[1:][events.owners] - 1]
        return (events.baskets == last) & (last > 0)


@dataclass(frozen=True)
class Cut(Split):
    """Everything after the cut-off. Events up to `end` are tested, and later ones are not used."""

    cutoff: float
    end: float | None = None

    def divide(self, log: EventLog, keys: KeyRange) -> tuple[Users, Events]:
        # Each side is read as the log stood at its end, so that a later return cancels no earlier purchase.
        everyone, earlier = replace(log, until=self.end).users(keys), self.shown(log, keys)
        events, rows = everyone.people.events, find_sorted(earlier.people.keys, everyone.people.keys)
        shown = Events.stack([earlier.people.events, Events.empty(1, events.width)])
        shown = shown.take(np.where(rows < 0, len(earlier.ids), rows))
        return _with_events(everyone, shown), events.keep(events.times > self.cutoff)

    def shown(self, log: EventLog, keys: KeyRange) -> Users:
        return replace(log, until=self.cutoff).users(keys)


@dataclass(frozen=True)
class PaperExperiment(Split):
    """These users' best ratings as 1 and their worst as 0, with half of each class hidden. Nothing else is kept."""

    seed: int
    user_keys: tuple[int, ...]

    def divide(self, log: EventLog, keys: KeyRange) -> tuple[Users, Events]:
        users, item_keys = log.users(keys), log.catalogue.keys
        users = users.take(np.flatnonzero(np.isin(users.people.keys, np.array(self.user_keys, np.uint64))))
        classes = cut_extremes(users.people.histories, users.people.keys, item_keys, PAPER_EXTREMES, self.seed)
        strata = 2 * classes.owners.astype(np.int64) + (classes.values > 0)
        draws = draw(self.seed, "evaluation", users.people.keys[classes.owners], item_keys[classes.columns])
        hidden = places(strata, draws) < (np.bincount(strata) // 2)[strata]
        return _with_events(users, Events.from_rows(classes.keep(~hidden))), Events.from_rows(classes.keep(hidden))


def newest_fifth(times: np.ndarray) -> float | None:
    """The cut-off that hides about a fifth of these times, or None if they are all the same."""
    times = times[~np.isnan(times)]
    earlier = times[times < times.max(initial=-np.inf)]
    return float(min(np.quantile(times, 1 - HIDDEN_SHARE, method="lower"), earlier.max())) if len(earlier) else None


def places(owners: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """For each entry, how many of its owner's entries have a lower draw."""
    sizes = np.bincount(owners)
    found = np.empty(len(owners), np.int64)
    found[np.argsort(owners + draws / 2, kind="stable")] = np.arange(len(owners))
    return found - (np.cumsum(sizes) - sizes)[owners]


def fifth(lengths: np.ndarray, keys: np.ndarray, seed: int) -> np.ndarray:
    """Rounded at random, so that users with under five items are tested too."""
    return np.minimum(np.floor(HIDDEN_SHARE * lengths + draw(seed, "rounding", keys)), lengths - 1)


def item_counts(people: People) -> np.ndarray:
    """(people,) how many different items each has an event for."""
    return _pairs(people.events).lengths


def _pairs(events: Events) -> Rows:
    return events.totals(np.ones(len(events.items)))


def _shuffled_items(people: People, item_keys: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """For each event, its item's place in a random order of its user's items; and each user's number of items."""
    events = people.events
    pairs, pair_of = np.unique(events.owners * np.int64(events.width) + events.items, return_inverse=True)
    owners, items = np.divmod(pairs, events.width)
    order = places(owners, draw(seed, "evaluation", people.keys[owners], item_keys[items]))
    return order[pair_of], np.bincount(owners, minlength=len(people))


def _limit(draws: np.ndarray, share: float) -> float:
    """The highest of the lowest share of the draws, rounded up."""
    return float(np.sort(draws)[: int(np.ceil(share * len(draws)))].max(initial=-1))


def _without_gaps(events: Events) -> Events:
    """A gap in the baskets' numbers would show where something is hidden."""
    counted = np.cumsum(np.diff(events.baskets, prepend=0) != 0)
    return replace(events, baskets=(counted - counted[events.starts[events.owners]]).astype(np.int32))


def _with_events(users: Users, events: Events) -> Users:
    return Users(users.ids, replace(users.people, events=events))
