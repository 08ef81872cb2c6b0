"""The validation split: which of the panel's events are hidden from the tables, and the queries that ask for them.

A log with real dates is cut at one date, if enough people come back after it. Otherwise the last events of some users
are hidden, or a random share if the log has no order.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from dwpz.models.base import Context
from dwpz.models.events import Events
from dwpz.models.hybrid.retrieval.histories import Timeline, basket_firsts
from dwpz.models.inputs import People
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import starts_of

_ENOUGH_RETURNING, _ENOUGH_RETURNING_SHARE = 1000, 0.2  # either will do
_MOST_RETURNING = 7000  # each has many answers, so fewer queries are needed
_MOST_HIDDEN = 0.25  # of the events, by a cut at one date
_ASKED_SHARE, _ENOUGH_ASKED = 0.55, 150_000  # the events of the users who take part in a random split
_MOST_CUTS = 4  # of one user's history
_MOST_NEWCOMERS = 1000
_LONGEST_TAIL = {"position": 6, "time": 40}  # events


@dataclass(frozen=True)
class ListSplit:
    hidden: Annotated[np.ndarray, Array("panel events", "bool", "Whether the validation tables leave the event out.")]
    cold: Annotated[np.ndarray, Array("items", "bool", "Whether all of the item's events are hidden.")]
    asked: Annotated[np.ndarray, Array("items", "bool", "Whether the ranker is trained on the item.")]
    users: Annotated[np.ndarray, Array("queries", "int64", "The panel row that each query is about, ascending.")]
    cuts: Annotated[np.ndarray, Array("queries", "float64", "How many of their events it knows, or which share.")]
    kind: Literal["date", "tail", "random"]
    timeline: Timeline
    end: float = np.inf  # events after this time are not answers


def _basket_starts(events: Events) -> np.ndarray:
    """For each event, how many of its owner's are in earlier baskets."""
    places = np.arange(len(events.items))
    return np.maximum.accumulate(places * basket_firsts(events)) - events.starts[events.owners]


def _by_date(fold: int, context: Context) -> tuple[Timeline, float, np.ndarray] | None:
    """The timeline as of the cut-off, the end of the hidden period, and how many events each user has before it."""
    events, timeline = context.panel.events, Timeline.of(context)
    dated = events.times[~np.isnan(events.times)]
    if np.isnan(timeline.now) or not len(dated):
        return None
    regulars = np.count_nonzero(np.bincount(events.owners[_basket_starts(events) > 0]))

    def known_at(moment: float) -> np.ndarray:
        return np.diff(starts_of(~(events.times > moment))[events.starts])

    for horizons in (1, 2, 3):
        cutoff = max(timeline.now - horizons * timeline.horizon, float(np.quantile(dated, 1 - _MOST_HIDDEN)))
        known = known_at(cutoff)
        returning = np.count_nonzero((known > 0) & (known < events.lengths))
        if returning >= max(min(_ENOUGH_RETURNING, _ENOUGH_RETURNING_SHARE * regulars), 1):
            end = timeline.now - fold * (timeline.now - cutoff)
            cutoff = end - (timeline.now - cutoff)
            return replace(timeline, now=cutoff), end, known_at(cutoff)
    return None


def _repeated(chosen: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each chosen user as often as counted, and a number from 0 up for each time."""
    users = np.repeat(chosen, counts)
    return users, np.arange(len(users)) - np.repeat(starts_of(counts)[:-1], counts)


def plan_split(fold: int, context: Context) -> ListSplit:
    panel, config, seed = context.panel, context.config.ranking, context.settings.seed + 7919 * fold
    events, lengths, owners = panel.events, panel.events.lengths, panel.events.owners
    described = context.shared("lists-content").vectors.lengths > 0
    cold = described & (draw(seed, "cold items", context.item_keys) < config.cold_share)
    places, lots = np.arange(len(owners)) - events.starts[owners], draw(seed, "validation users", panel.keys)
    if by_date := _by_date(fold, context):
        timeline, end, known = by_date
        users = np.unique(owners[(places >= known[owners]) & (events.times <= end)]).astype(np.int64)
        users, hidden = np.sort(users[np.argsort(lots[users])[:_MOST_RETURNING]]), places >= known[owners]
        return ListSplit(
            hidden | cold[events.items], cold, cold | True, users, 1.0 * known[users], "date", timeline, end
        )

    arrivals = np.append(events.times, np.nan)[events.starts[:-1]] if context.summary.clock == "time" else 0 * lots
    latest = np.lexsort((lots, -arrivals))[: min(int(config.newcomer_share * len(panel)), _MOST_NEWCOMERS)]
    newcomers = np.isin(np.arange(len(panel)), latest) & (lengths > 0)
    chosen = np.flatnonzero(~newcomers & (lengths > 1))
    chosen = np.sort(chosen[np.argsort(lots[chosen])[: config.queries]])
    most, hidden = int(np.clip(config.queries // max(len(chosen), 1), 1, _MOST_CUTS)), newcomers[owners]
    if context.summary.clock == "none":
        kind: Literal["tail", "random"] = "random"
        chosen = chosen[np.argsort(lots[chosen])]
        chosen = np.sort(chosen[starts_of(lengths[chosen])[:-1] < max(_ASKED_SHARE * lengths.sum(), _ENOUGH_ASKED)])
        share = np.zeros(len(panel))
        share[chosen] = config.hidden_share
        hidden |= event_lots(context, panel, f"hidden {fold}") < share[owners]
        # Further queries know only a few of the user's events.
        users, turns = _repeated(chosen, np.clip(lengths[chosen] // 24, 1, 2 if most < _MOST_CUTS else 3))
        cuts = np.where(turns, (3 / lengths[users]) ** draw(seed, "known", panel.keys[users], turns), 1)
    else:
        kind, firsts = "tail", _basket_starts(events)
        longest = _LONGEST_TAIL[context.summary.clock]
        tails = np.rint(config.hidden_share * lengths[chosen]).clip(1, longest).astype(int)
        counts = np.minimum(tails, most)
        users, turns = _repeated(chosen, counts)
        back = np.repeat((fold + 1) * tails, counts) - turns * np.repeat(tails // counts, counts)
        cuts = firsts[events.starts[users + 1] - np.minimum(back, lengths[users])]
        distinct = (cuts > 0) & ((np.diff(users, prepend=-1) != 0) | (np.diff(cuts, prepend=-1) != 0))
        users, cuts, known = users[distinct], cuts[distinct], lengths.copy()
        np.minimum.at(known, users, cuts)
        hidden |= places >= known[owners]
    users, cuts = np.append(users, np.flatnonzero(newcomers)), np.append(cuts, np.zeros(newcomers.sum()))
    order = np.argsort(users, kind="stable")
    # An item with no events may be new or dead stock. Only a cut at a date can tell. A rare item whose events
    # all happen to be hidden is left out too: it would teach that an item with no events is always an answer.
    asked = np.bincount(events.items[~hidden | cold[events.items]], minlength=events.width) > 0
    return ListSplit(hidden | cold[events.items], cold, asked, users[order], cuts[order], kind, Timeline.of(context))


def event_lots(context: Context, people: People, purpose: str) -> np.ndarray:
    """A uniform number for each event. Repeats of one item draw separately, so that some are known and some hidden."""
    events, places = people.events, np.arange(len(people.events.items))
    fresh = (np.diff(events.items, prepend=-1) != 0) | (np.diff(events.owners, prepend=-1) != 0)
    repeat = places - np.maximum.accumulate(places * fresh)
    keys = people.keys[events.owners], context.item_keys[events.items], events.baskets, repeat
    return draw(context.settings.seed, purpose, *keys)
