"""Each person's distinct items, with how often and how lately they had each: the points of their Parzen sums."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dwpz.models.base import Context
from dwpz.models.events import Events
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.draws import draw
from dwpz.numerics.jit import exactly, kernel
from dwpz.numerics.rows import Rows, starts_of

DAY = 86_400.0
HALF_LIVES = (0.25, 1.0, 4.0)  # in horizons
BASKET_HALF_LIVES = (2.0, 8.0)
_LONG_AGO = 100.0  # horizons

# Columns of OwnItems.table. Ages count backwards from now: in events, in baskets, and in horizons of time.
STRENGTH, TASTE, CONSUMED, VISITS, AMOUNT, AGE, PLACE, LAST_BASKET, FIRST_BASKET, LAST_TIME, FIRST_TIME = range(11)
BY_BASKETS, BY_TIME, _COLUMNS = 11, 13, 16


@dataclass(frozen=True)
class Timeline:
    start: float  # seconds; NaN without real times
    now: float
    horizon: float  # seconds

    @staticmethod
    def of(context: Context) -> "Timeline":
        summary, longest = context.summary, context.config.retrieval.horizon_days * DAY
        if summary.clock != "time" or summary.times is None:
            return Timeline(np.nan, np.nan, longest)
        return Timeline(*summary.times, float(np.clip((summary.times[1] - summary.times[0]) / 8, 1, longest)))

    def ages(self, events: Events) -> np.ndarray:
        """In horizons. A history that goes on past the log ends now, and so does one that has no times at all."""
        if np.isnan(self.now):
            return np.zeros(len(events.items), np.float32)
        latest = np.repeat(np.append(events.times, np.nan)[events.starts[1:] - 1], events.lengths)
        ages = (np.maximum(latest, self.now) - events.times) / self.horizon
        return np.where(np.isnan(latest), 0, np.nan_to_num(ages, nan=_LONG_AGO)).astype(np.float32)


def basket_firsts(events: Events) -> np.ndarray:
    """Whether each event is the first of its basket."""
    return (np.diff(events.baskets, prepend=-1) != 0) | (np.diff(events.owners, prepend=-1) != 0)


@kernel
def _summarise(
    starts: np.ndarray,
    items: np.ndarray,
    baskets: np.ndarray,
    columns: np.ndarray,
    shuffle: np.ndarray,
    slots: np.ndarray,
    result: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Walks back through the baskets. `columns` are the events' strengths, tastes, consumption, amounts and ages."""
    (found_starts, found, table), filled = result, 0
    for person in range(len(starts) - 1):
        end, ago = starts[person + 1], 0
        while end > starts[person]:
            begin, earlier = end - 1, filled
            while begin > starts[person] and baskets[begin - 1] == baskets[begin]:
                begin -= 1
            age = columns[4, end - 1]
            by_baskets = 0.5 ** (ago / BASKET_HALF_LIVES[0]), 0.5 ** (ago / BASKET_HALF_LIVES[1])
            by_time = 0.5 ** (age / HALF_LIVES[0]), 0.5 ** (age / HALF_LIVES[1]), 0.5 ** (age / HALF_LIVES[2])
            for event in range(end - 1, begin - 1, -1):
                item, strength = items[event], columns[0, event]
                if slots[item] < found_starts[person]:
                    slots[item], found[filled] = filled, item
                    table[filled, AGE] = starts[person + 1] - end + (end - begin - 1) / 2
                    table[filled, LAST_BASKET], table[filled, FIRST_BASKET], table[filled, LAST_TIME] = ago, -1, age
                    filled += 1
                row = slots[item]
                # The latest opinion stands: a dislike undoes the purchases before it.
                table[row, TASTE] = table[row, TASTE] if table[row, TASTE] != 0 else columns[1, event]
                if table[row, TASTE] < 0 and columns[1, event] >= 0:
                    continue
                table[row, STRENGTH] = strength if strength > table[row, STRENGTH] else table[row, STRENGTH]
                table[row, CONSUMED] = 1.0 if columns[2, event] else table[row, CONSUMED]
                table[row, AMOUNT] += columns[3, event]
                if table[row, FIRST_BASKET] != ago:
                    table[row, VISITS] += 1
                    table[row, FIRST_BASKET], table[row, FIRST_TIME] = ago, age
                    for scale in range(2):
                        table[row, BY_BASKETS + scale] += strength * by_baskets[scale]
                    for scale in range(3):
                        table[row, BY_TIME + scale] += strength * by_time[scale]
            for row in range(earlier, filled):
                table[row, PLACE] = earlier - found_starts[person] + shuffle[found[row]] * (filled - earlier)
            end, ago = begin, ago + 1
        found_starts[person + 1] = filled


@dataclass(frozen=True)
class OwnItems:
    items: Rows  # people by items, latest basket first. A value is how much the item says about the person
    table: np.ndarray  # (columns, entries) float32
    events: np.ndarray  # (people,) how many each has had
    baskets: np.ndarray  # (people,)

    @cached_property
    def owners(self) -> np.ndarray:
        return self.items.owners

    def totals(self, values: np.ndarray) -> np.ndarray:
        return row_sums(self.items, values)

    def latest(self, count: int) -> np.ndarray:
        """A mask of about `count` entries for each person. Within a basket, the items' keys decide."""
        return self.table[PLACE] < count


class HistoryReader:
    def __init__(self, context: Context, timeline: Timeline) -> None:
        summary, self.timeline = context.summary, timeline
        self.ordered = summary.clock != "none"
        self._like_at, self._dislike = context.settings.like_at, context.config.retrieval.dislike_strength
        self._rated = summary.feedback == "ratings" and self._like_at is not None
        # Breaks ties between items, which their ids must not do.
        self.shuffle = draw(context.settings.seed, "ties", context.item_keys).astype(np.float32)

    def opinions(self, events: Events) -> tuple[np.ndarray, np.ndarray]:
        """Each event's strength, from 0 up, and its taste: 1 for a like, -1 for a dislike, 0 for neither."""
        strengths, tastes = np.maximum(events.weights, 0), -(events.weights < 0).astype(np.float32)
        if self._rated:
            like_at = np.float32(self._like_at)
            tastes += (events.values >= like_at) & (events.weights >= 0)
            tastes[events.values < like_at] = -1
            strengths = np.where(tastes < 0, strengths * np.float32(self._dislike), strengths)
        return strengths, tastes

    def __call__(self, events: Events) -> OwnItems:
        (strengths, tastes), size = self.opinions(events), len(events.items)
        amounts = strengths if self._rated else strengths * np.nan_to_num(events.values, nan=1).clip(0)
        columns = np.array([strengths, tastes, events.consumed, amounts, self.timeline.ages(events)], np.float32)
        baskets = exactly(events.baskets, np.int32) if self.ordered else np.zeros(size, np.int32)
        starts, items = np.zeros(len(events) + 1, np.int64), np.empty(size, np.int32)
        table = np.zeros((size, _COLUMNS), np.float32)
        given = exactly(events.starts, np.int64), exactly(events.items, np.int32), baskets
        _summarise(*given, columns, self.shuffle, np.full(events.width, -1), (starts, items, table))
        table = table[: starts[-1]].T.copy()
        if not self.ordered:  # a play count is all that tells of repeats
            table[VISITS] = np.maximum(table[AMOUNT] / np.maximum(table[STRENGTH], 1e-6), 1)
            table[BY_BASKETS:] *= table[VISITS]
        weights = table[STRENGTH] * (1 + np.float32(0.4) * np.log(np.maximum(table[VISITS], 1)))
        counts = np.diff(starts_of(basket_firsts(events))[events.starts])
        return OwnItems(Rows(starts, items[: starts[-1]], weights, events.width), table, events.lengths, counts)
