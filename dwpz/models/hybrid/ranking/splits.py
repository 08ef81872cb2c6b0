"""The validation split: which of the panel's events are hidden from the tables, and the queries that ask for them.

A log with real dates is cut at one date, if enough people come back after it. Otherwise the last events of some users
are hidden, or a random share if the log has no order.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from dwpz.models.base import Context
from dwpz.models.events import Events
from dwpz.models.hybrid.retrieval.histories import HistoryReader, Timeline, basket_firsts
from dwpz.models.inputs import People
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows, entries_of, starts_of

_ENOUGH_RETURNING, _ENOUGH_RETURNING_SHARE = 1000, 0.2  # either will do
_MOST_HIDDEN = 0.25  # of the events, by a cut at one date
_MOST_CUTS = 4  # of one user's history
_MOST_NEWCOMERS = 1000
_LONGEST_TAIL = {"position": 6, "time": 40}  # events
_UNORDERED_SHARE = 0.04  # of the queries on an ordered log, which forget their order as a request's history may


@dataclass(frozen=True)
class ListSplit:
    hidden: Annotated[np.ndarray, Array("panel events", "bool", "Whether the validation tables leave the event out.")]
    cold: Annotated[np.ndarray, Array("items", "bool", "Whether all of the item's events are hidden.")]
    asked: Annotated[np.ndarray, Array("items", "bool", "Whether the ranker is trained on the item.")]
    users: Annotated[np.ndarray, Array("queries", "int64", "The panel row that each query is about, ascending.")]
    cuts: Annotated[np.ndarray, Array("queries", "float64", "How many of their events it knows, or which share.")]
    kind: Literal["date", "tail", "random"]
    timeline: Timeline


@dataclass(frozen=True)
class ListQueries:
    people: People  # with the events that are known
    answers: Rows  # people by items: what came next, weighted by how much it counts
    barred: Rows  # what is neither known nor an answer, although the tables have seen it


def _basket_starts(events: Events) -> np.ndarray:
    """For each event, how many of its owner's are in earlier baskets."""
    places = np.arange(len(events.items))
    return np.maximum.accumulate(places * basket_firsts(events)) - events.starts[events.owners]


def _by_date(context: Context) -> tuple[Timeline, np.ndarray] | None:
    """The timeline as of the cut-off, and how many events each user has before it."""
    events, timeline = context.panel.events, Timeline.of(context)
    dated = events.times[~np.isnan(events.times)]
    if np.isnan(timeline.now) or not len(dated):
        return None
    regulars = np.count_nonzero(np.bincount(events.owners[_basket_starts(events) > 0]))
    for horizons in (1, 2, 3):
        cutoff = max(timeline.now - horizons * timeline.horizon, float(np.quantile(dated, 1 - _MOST_HIDDEN)))
        known = np.diff(starts_of(~(events.times > cutoff))[events.starts])
        returning = np.count_nonzero((known > 0) & (known < events.lengths))
        if returning >= max(min(_ENOUGH_RETURNING, _ENOUGH_RETURNING_SHARE * regulars), 1):
            return replace(timeline, now=cutoff), known
    return None


def _repeated(chosen: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each chosen user as often as counted, and a number from 0 up for each time."""
    users = np.repeat(chosen, counts)
    return users, np.arange(len(users)) - np.repeat(starts_of(counts)[:-1], counts)


def plan_split(context: Context) -> ListSplit:
    panel, config, seed = context.panel, context.config.ranking, context.settings.seed
    events, lengths, owners = panel.events, panel.events.lengths, panel.events.owners
    described = context.shared("lists-content").vectors.lengths > 0
    cold = described & (draw(seed, "cold items", context.item_keys) < config.cold_share)
    places, lots = np.arange(len(owners)) - events.starts[owners], draw(seed, "validation users", panel.keys)
    if by_date := _by_date(context):
        timeline, known = by_date
        users = np.flatnonzero(known < lengths)
        users = np.sort(users[np.argsort(lots[users])[: config.queries]])
        return ListSplit(
            (places >= known[owners]) | cold[events.items],
            cold,
            cold | True,
            users,
            1.0 * known[users],
            "date",
            timeline,
        )

    arrivals = np.append(events.times, np.nan)[events.starts[:-1]] if context.summary.clock == "time" else 0 * lots
    latest = np.lexsort((lots, -arrivals))[: min(int(config.newcomer_share * len(panel)), _MOST_NEWCOMERS)]
    newcomers = np.isin(np.arange(len(panel)), latest) & (lengths > 0)
    chosen = np.flatnonzero(~newcomers & (lengths > 1))
    chosen = np.sort(chosen[np.argsort(lots[chosen])[: config.queries]])
    most, hidden = int(np.clip(config.queries // max(len(chosen), 1), 1, _MOST_CUTS)), newcomers[owners]
    if context.summary.clock == "none":
        kind: Literal["tail", "random"] = "random"
        share = np.zeros(len(panel))
        share[chosen] = config.hidden_share
        hidden |= _lots(context, panel, "hidden") < share[owners]
        # Further queries know only a few of the user's events.
        users, turns = _repeated(chosen, np.clip(lengths[chosen] // 24, 1, most))
        cuts = np.where(turns, (3 / lengths[users]) ** draw(seed, "known", panel.keys[users], turns), 1)
    else:
        kind, firsts = "tail", _basket_starts(events)
        tails = np.clip(np.rint(config.hidden_share * lengths[chosen]), 1, _LONGEST_TAIL[context.summary.clock]).astype(
            int
        )
        counts = np.minimum(tails, most)
        users, turns = _repeated(chosen, counts)
        cuts = firsts[events.starts[users + 1] - np.repeat(tails, counts) + turns * np.repeat(tails // counts, counts)]
        distinct = (cuts > 0) & ((np.diff(users, prepend=-1) != 0) | (np.diff(cuts, prepend=-1) != 0))
        users, cuts, known = users[distinct], cuts[distinct], lengths.copy()
        np.minimum.at(known, users, cuts)
        hidden |= places >= known[owners]
    users, cuts = np.append(users, np.flatnonzero(newcomers)), np.append(cuts, np.zeros(newcomers.sum()))
    order = np.argsort(users, kind="stable")
    # An item with no events may be new or dead stock. Only a cut at a date can tell.
    asked = np.bincount(events.items, minlength=events.width) > 0
    return ListSplit(hidden | cold[events.items], cold, asked, users[order], cuts[order], kind, Timeline.of(context))


def _lots(context: Context, people: People, purpose: str) -> np.ndarray:
    """A uniform number for each event. Repeats of one item draw separately, so that some are known and some hidden."""
    events, places = people.events, np.arange(len(people.events.items))
    fresh = (np.diff(events.items, prepend=-1) != 0) | (np.diff(events.owners, prepend=-1) != 0)
    repeat = places - np.maximum.accumulate(places * fresh)
    keys = people.keys[events.owners], context.item_keys[events.items], events.baskets, repeat
    return draw(context.settings.seed, purpose, *keys)


def _fading(split: ListSplit, context: Context, distances: np.ndarray, newcomer: np.ndarray) -> np.ndarray:
    """What an answer is worth that comes `distances` baskets after the query."""
    if split.kind == "random":
        return np.ones(len(distances))
    if context.summary.clock == "position":
        return np.where(newcomer, 1 / (1 + distances / 20), (1.0 + distances) ** -2)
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
        known, later, distances = ~hidden & (_lots(context, people, "known") < cuts), hidden, places
    else:
        known, later = (places < cuts) & ~cold, places >= cuts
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
