"""What differs between two states of a log, for the same users."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.inputs import People
from dwpz.numerics.draws import draw
from dwpz.numerics.keys import find_sorted

_DAY = 86_400
_EVENTS_A_USER = 25  # so that one busy user or robot cannot decide a night
_MOST_USERS = 5_000


@dataclass(frozen=True)
class Arrivals:
    """A bounded sample of new events, as flat columns in order of user."""

    users: np.ndarray  # uint64 keys
    items: np.ndarray  # uint64 keys
    values: np.ndarray
    times: np.ndarray

    @staticmethod
    def sample(people: People, item_keys: np.ndarray, chosen: np.ndarray) -> "Arrivals":
        """Of the events in the mask, each pair of a user and an item at most once."""
        events, at = people.events, np.flatnonzero(chosen)[::-1]
        users, items = people.keys[events.owners[at]], item_keys[events.items[at]]
        shuffled = np.unique(draw(0, "arrivals", users, items), return_index=True)[1]
        order = shuffled[np.argsort(users[shuffled], kind="stable")]
        _, firsts, numbers = np.unique(users[order], return_index=True, return_inverse=True)
        order = order[(np.arange(len(order)) - firsts[numbers] < _EVENTS_A_USER) & (numbers < _MOST_USERS)]
        return Arrivals(users[order], items[order], events.values[at[order]], events.times[at[order]])

    def __len__(self) -> int:
        return len(self.users)

    def keep(self, mask: np.ndarray) -> "Arrivals":
        return Arrivals(*(column[mask] for column in vars(self).values()))


def compare_events(old: People, old_items: np.ndarray, new: People, new_items: np.ndarray) -> tuple[np.ndarray, float]:
    """A mask of the events of `new` that have arrived, and the share of those of `old` that were changed or lost.

    An event is its user, its item, its rating and its sign. A later time or a larger quantity is an update, as in an
    export with one row for each pair.
    """
    current = ~_expired(old.events.times, new.events.times)
    (before, old_order), (after, new_order) = _hashed(old, old_items, current), _hashed(new, new_items)
    found = find_sorted(_numbered(after), _numbered(before))
    arrived = np.ones(len(new.events.items), bool)
    arrived[new_order[found[found >= 0]]] = False
    latest = new_order[np.searchsorted(after, before[found >= 0], "right") - 1]
    then, now = old.events.times[old_order[found >= 0]], new.events.times[latest]
    moved_back = (now < then - _DAY) | (np.isnan(now) & ~np.isnan(then))
    return arrived, float((np.count_nonzero(found < 0) + np.count_nonzero(moved_back)) / max(len(before), 1))


def _expired(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The old events that have dropped off the far end of a rolling window."""
    if np.isnan(old).all() or np.isnan(new).all() or 2 * _span(new) < _span(old):
        return np.zeros(len(old), bool)
    return np.asarray(old < min(np.nanmin(new), np.nanmedian(old)))


def _span(times: np.ndarray) -> float:
    return float(np.nanmax(times) - np.nanmin(times))


def _hashed(people: People, item_keys: np.ndarray, mask: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """An ascending hash for each event, and the events in that order. Equal ones stay in order of time."""
    events = people.events
    ratings = np.nan_to_num(events.values).view(np.uint32) * (people.feedback == "ratings")
    draws = draw(0, "event", people.keys[events.owners], item_keys[events.items], ratings, events.weights < 0)
    order = np.argsort(draws, kind="stable")
    order = order if mask is None else order[mask[order]]
    return (draws[order] * 2.0**53).astype(np.int64), order


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """Makes ascending hashes distinct, so that the first of some repeats matches the first."""
    return np.asarray(hashes + np.arange(len(hashes)) - np.searchsorted(hashes, hashes))
