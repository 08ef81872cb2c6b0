"""The queries of a validation split: histories, and what came next."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.ranking.splits import ListSplit, event_lots
from dwpz.models.hybrid.retrieval.histories import HistoryReader
from dwpz.models.inputs import People
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows, entries_of

_UNORDERED_SHARE = 0.04  # of the queries on an ordered log, which forget their order as a request's history may


@dataclass(frozen=True)
class ListQueries:
    people: People  # with the events that are known
    answers: Rows  # people by items: what came next, weighted by how much it counts
    barred: Rows  # what is neither known nor an answer, although the tables have seen it


def _fading(split: ListSplit, context: Context, distances: np.ndarray, newcomer: np.ndarray) -> np.ndarray:
    """What an answer is worth that comes `distances` baskets after the query."""
    if split.kind == "random":
        return np.ones(len(distances))
    if context.summary.clock == "position":
        return np.where(newcomer, 1 / (1 + distances / 200), (1.0 + distances) ** -2)
    return (1.0 + distances) ** -0.5


def queries_of(context: Context, split: ListSplit, rows: np.ndarray) -> ListQueries:
    config, users, seed = context.config.ranking, split.users[rows], context.settings.seed
    people, hidden = context.panel.take(users), split.hidden[entries_of(context.panel.events.starts, users)]
    events, owners = people.events, people.events.owners
    cuts, cold, places = (
        split.cuts[rows][owners],
        split.cold[events.items],
        np.arange(len(owners)) - events.starts[owners],
    )
    if split.kind == "random":
        known, later, distances = ~hidden & (event_lots(context, people, "known") < cuts), hidden, places
    else:
        known, later = (places < cuts) & ~cold, (places >= cuts) & ~(events.times > split.end)
        distances = (
            events.baskets - events.baskets[np.minimum(events.starts[owners] + cuts.astype(int), len(owners) - 1)]
        )
    strengths, tastes = HistoryReader(context, split.timeline).opinions(events)
    liking = np.where(tastes < 0, config.dislike_label * (strengths > 0), np.minimum(strengths, 1))
    worth = liking * later * _fading(split, context, np.maximum(distances, 0), cuts == 0)
    if split.kind != "date":
        # Had a new item been there all along, its users would have had it by now: so all its events are answers.
        rate = np.bincount(owners, worth * ~cold, len(rows)) / (np.bincount(owners, liking, len(rows)) + 1)
        worth = np.where(cold & (cuts > 0), liking * np.minimum(config.cold_boost * rate, 1)[owners], worth)
    answers = events.totals(worth)
    forgotten = (draw(seed, "forget order", people.keys, rows) < _UNORDERED_SHARE)[owners] & (split.kind != "random")
    events = replace(events, baskets=events.baskets * ~forgotten, times=np.where(forgotten, np.nan, events.times))
    barred = events.totals(~known & ~later & ~cold)
    return ListQueries(
        replace(people, events=events.keep(known)), answers.with_values(answers.values.clip(max=1)), barred
    )
