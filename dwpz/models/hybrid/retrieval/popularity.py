"""What is known of each item from everyone's events: popularity, trend, season and repeat cycle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dwpz.models.events import Events
from dwpz.models.hybrid.retrieval import histories as own
from dwpz.models.hybrid.retrieval.histories import DAY, HistoryReader
from dwpz.numerics.declarations import Array

TREND_HALF_LIVES = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)  # in horizons
_YEAR = 365.25 * DAY


@dataclass(frozen=True)
class Popularity:
    """Every array but `extremes` is a sum over people."""

    sums: Annotated[np.ndarray, Array("statistics, items", "float64", "Sums over each item's users, as `names` says.")]
    names: tuple[str, ...]
    extremes: Annotated[np.ndarray, Array("2, items", "float64", "The age of the first event, and minus the last's.")]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.sums[self.names.index(name)]

    def scaled(self, share: float) -> "Popularity":
        return replace(self, sums=self.sums * share)


def count_popularity(reader: HistoryReader, events: Events) -> Popularity:
    histories, timeline = reader(events), reader.timeline
    table, items, owners = histories.table, histories.items.columns, histories.owners
    strengths, repeats, lengths = table[own.STRENGTH], table[own.VISITS] - 1, histories.items.lengths[owners]
    amounts = {
        "people": np.ones(len(items)),
        "strength": strengths,
        "likes": table[own.TASTE] > 0,
        "dislikes": table[own.TASTE] < 0,
        "repeaters": repeats > 0,
        "repeats": repeats,
        "history length": np.log(lengths),
        "light users": strengths / np.sqrt(lengths),
    }
    if reader.ordered:
        before = histories.events[owners] - table[own.AGE]
        amounts |= {
            "stage": np.log(before),
            "openings": strengths / before,
            "closings": strengths / (3 + table[own.AGE]),
        }
        amounts["basket gaps"] = table[own.FIRST_BASKET] - table[own.LAST_BASKET]
        amounts["later baskets"] = table[own.FIRST_BASKET]
    timed = not np.isnan(timeline.now)
    if timed:
        amounts |= {f"recent {life:g}": strengths * np.exp2(-table[own.LAST_TIME] / life) for life in TREND_HALF_LIVES}
        amounts["time gaps"] = table[own.FIRST_TIME] - table[own.LAST_TIME]
    sums = {name: np.bincount(items, amount, events.width) for name, amount in amounts.items()}
    extremes = np.full((2, events.width), -np.inf)
    if timed:
        np.maximum.at(extremes[0], items, table[own.FIRST_TIME].astype(np.float64))
        np.maximum.at(extremes[1], items, -table[own.LAST_TIME].astype(np.float64))
        periods, strengths = (events.times - timeline.now + _YEAR) / timeline.horizon, reader.opinions(events)[0]
        covered = timeline.now - _YEAR - timeline.horizon >= timeline.start
        for name, first in (("a year ago, before", -1), ("a year ago, after", 0)):
            within = (periods >= first) & (periods < first + 1) & covered
            sums[name] = np.bincount(events.items[within], strengths[within], events.width)
    return Popularity(np.array(list(sums.values()), np.float64), tuple(sums), extremes)


def add_popularity(parts: Sequence[Popularity]) -> Popularity:
    sums, extremes = np.sum([part.sums for part in parts], axis=0), np.max([part.extremes for part in parts], axis=0)
    return Popularity(sums, parts[0].names, extremes)


def demand(popularity: Popularity) -> dict[str, np.ndarray]:
    """Each item's share of all demand, by several measures. Each is a distribution over the catalogue."""
    timed = ("recent 0.25", "recent 1", "recent 4", "recent 16")
    wanted = ("strength", *(timed if timed[0] in popularity.names else ("openings", "closings")))
    measures = {name: popularity[name] for name in wanted if name in popularity.names}
    return {name: (values / max(values.sum(), 1e-9)).astype(np.float32) for name, values in measures.items()}
