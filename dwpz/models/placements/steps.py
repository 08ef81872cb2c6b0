"""One pass over every user, for what all runs store about their items' sales and baskets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.models.base import Context, Reduction
from dwpz.models.events import Events
from dwpz.models.inputs import LogSummary, People
from dwpz.models.placements.records import STEP, Pairs, Placements, Sales

DAY = 86_400
NEW_DAYS = 30  # or a tenth of a shorter log, in which everything would be new


@dataclass(frozen=True)
class _Counts:
    users: np.ndarray
    earlier: np.ndarray  # (items,) bool: whether anybody had it before the time in which items are new
    pairs: Pairs


def placement_steps(summary: LogSummary) -> Sequence[Reduction]:
    return (Reduction(STEP, _count, _add, _finish, Placements),)


def has_baskets(summary: LogSummary) -> bool:
    """Ratings that share a second were typed in together, which says nothing of the items."""
    return summary.feedback == "implicit" and summary.events > 1.05 * summary.baskets


def stores_pairs(summary: LogSummary) -> bool:
    """Where each user is one basket, few people ask what goes together, and those who do wait for the count."""
    return has_baskets(summary) and summary.baskets > summary.users


def positive(events: Events, like_at: float | None) -> Events:
    """Without dislikes and low ratings."""
    return events.keep((events.weights > 0) & ~(events.values < (-np.inf if like_at is None else like_at)))


def _count(context: Context, people: People) -> _Counts:
    summary, events = context.summary, people.events
    earlier = events.items
    if summary.clock == "time" and summary.times:
        first, last = summary.times
        earlier = earlier[~(events.times > last - min(NEW_DAYS * DAY, (last - first) / 10))]
    pairs = Pairs.empty(summary.items)
    if stores_pairs(summary):
        from dwpz.models.placements.together import count_pairs

        pairs = count_pairs(context, people)
    users = np.bincount(people.histories.columns, minlength=summary.items)
    return _Counts(users, np.bincount(earlier, minlength=summary.items) > 0, pairs)


def _add(context: Context, parts: Sequence[_Counts]) -> _Counts:
    pairs = parts[0].pairs
    if stores_pairs(context.summary) and len(parts) > 1:
        from dwpz.models.placements.together import add_pairs

        pairs = add_pairs([part.pairs for part in parts])
    return _Counts(np.sum([part.users for part in parts], 0), np.any([part.earlier for part in parts], 0), pairs)


def _finish(context: Context, counts: _Counts) -> Placements:
    return Placements(Sales(counts.users, ~counts.earlier), counts.pairs)
