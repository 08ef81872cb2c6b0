"""People whose events come with the question: a table of histories, a basket, or a stored user's latest events."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dwpz.data.ids import text_array
from dwpz.errors import InputError
from dwpz.io.forks import refuse_after_fork
from dwpz.io.ids import id_text
from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.numerics.keys import find_sorted
from dwpz.serving.lists.recipients import Recipients, StoredUsers, Visitors
from dwpz.serving.run import ServedRun, by_block

if TYPE_CHECKING:
    from dwpz.data.queries.history import Scale
    from dwpz.io.formats.tables import Source

VISITOR = "new"  # the name in an answer of someone who gave a basket
_PEOPLE_AT_ONCE = 512
_TELLING_EVENTS = 5  # a shorter history may equal a stored user's by chance


@dataclass(frozen=True)
class FreshEvent:
    item: Any  # an id
    time: float | None = None  # seconds since 1970; those without one are a basket that is being filled now
    value: float | None = None  # a rating, or a quantity
    event: str | None = None  # a usual kind of event, such as "view", or one that the store knows


@dataclass(frozen=True)
class Histories:
    """Newcomers, or users of one block."""

    ids: np.ndarray  # (people,) text
    events: Events
    stored: StoredUsers | None = None  # the same people, if the run knows them

    def recipients(self, run: ServedRun) -> list[Recipients]:
        """Those whose history is just what the store holds get the stored answer. The others are fitted."""
        if self.stored is not None:
            people = self.stored.people(run)
            twins = np.where(_same(self.events, people.events), people.keys, 0)
        else:
            people, twins = People.newcomers(self.events, run.log.summary), _twins(run, self.events)
        changed, same = np.flatnonzero(twins == 0), np.flatnonzero(twins)
        groups: list[Recipients] = []
        if len(changed):
            groups.append(Visitors(self.ids, replace(people, events=_dated(run, self.events))).take(changed))
        for block, some in by_block(run.block_of(twins[same])):
            rows = find_sorted(run.members(block).keys, twins[same[some]])
            groups.append(StoredUsers(self.ids[same[some]], block, rows, "history"))
        return groups


def read_histories(run: ServedRun, source: Source, scale: Scale | None) -> list[Histories]:
    """A table of histories, in parts that are each a task."""
    from dwpz.data.queries import history as reader

    refuse_after_fork("read a table of histories")
    log = run.log
    history = reader.read_history(source, log.catalogue, run.items.columns, log.summary, run.schema, scale)
    if history.users.tolist() == [reader.NEWCOMER]:
        return [Histories(history.users, history.events)]
    found, parts = run.find_users(history.users.tolist()), []
    for block, people in by_block(np.where(found.rows < 0, -1, run.block_of(found.keys))):
        people = people[np.argsort(found.keys[people], kind="stable")]
        for some in np.array_split(people, math.ceil(len(people) / _PEOPLE_AT_ONCE)):
            stored = None if block < 0 else StoredUsers(found.ids[some], block, found.rows[some])
            parts.append(Histories(found.ids[some], history.events.take(some), stored))
    return parts


def with_fresh_events(
    run: ServedRun, name: str, person: People | None, fresh: Sequence[FreshEvent]
) -> tuple[Visitors, list[str]]:
    """One stored person, or a newcomer, after these events. Also gives the ids that are not in the catalogue."""
    summary, places = run.log.summary, run.items.find([event.item for event in fresh])
    known = [event for event, place in zip(fresh, places, strict=True) if place >= 0]
    unknown = [id_text(event.item) for event, place in zip(fresh, places, strict=True) if place < 0]
    person = People.newcomers(Events.empty(1, len(run.items)), summary) if person is None else person
    before, kinds = person.events, [_kind(run, event) for event in known]

    times = np.array([np.nan if event.time is None else event.time for event in known], np.float64)
    if summary.clock == "none":
        times[:], baskets = np.nan, np.full(len(known), before.baskets.max(initial=0))
    else:
        latest = summary.times[1] if summary.times and summary.clock == "time" else 0.0
        latest = np.nanmax(np.r_[latest, before.times])
        if summary.clock == "position":  # the caller cannot know the stored positions, so theirs give only an order
            times = np.where(np.isnan(times), np.nan, latest + 1 + np.unique(times, return_inverse=True)[1])
        follows = len(before.items) > 0 or not np.isnan(times).all()
        times[np.isnan(times)] = np.nanmax(np.r_[latest, times]) + follows
        baskets = before.baskets.max(initial=-1) + 1 + np.unique(times, return_inverse=True)[1]
    # An event that last night's run already has may well be sent again.
    seen = set(zip(before.items.tolist(), before.times.tolist(), strict=True))
    new = np.array([pair not in seen for pair in zip(places[places >= 0].tolist(), times.tolist(), strict=True)], bool)

    def joined(stored: np.ndarray, added: Any) -> np.ndarray:
        return np.concatenate([stored, np.asarray(added, stored.dtype)[new]])

    items = joined(before.items, places[places >= 0])
    events = Events.from_entries(
        np.zeros(len(items), np.int64),
        items,
        (1, len(run.items)),
        times=joined(before.times, times),
        values=joined(before.values, [_value(run, event) for event in known]),
        weights=joined(before.weights, [weight for weight, _ in kinds]),
        consumed=joined(before.consumed, [consumes for _, consumes in kinds]),
        baskets=joined(before.baskets, baskets),
    )
    return Visitors(text_array([name]), replace(person, events=events), "history" if len(items) else "crowd"), unknown


def _kind(run: ServedRun, event: FreshEvent) -> tuple[float, bool]:
    """Its weight, and whether it keeps the item out of lists."""
    if event.event is None:
        return 1.0, True
    from dwpz.io.schema.event_types import meaning_of

    kind = meaning_of("_".join(event.event.lower().replace("-", " ").split()), {}, run.schema.event_types)
    if kind is None or kind.cancels:
        names = dict.fromkeys(["view", "purchase", *(each.name for each in run.schema.event_types if not each.cancels)])
        raise InputError(f"A fresh event cannot be of the kind {event.event!r}. Use one such as {', '.join(names)}.")
    return kind.weight, kind.consumes


def _value(run: ServedRun, event: FreshEvent) -> float:
    scale = run.log.summary.scale if run.log.summary.feedback == "ratings" else None
    if event.time is not None and not math.isfinite(event.time):
        raise InputError(f"The time {event.time} of item {event.item!r} is not a number of seconds.")
    if event.value is None:  # an item that somebody picks is taken as one that they like
        return 1.0 if scale is None else np.nan if event.event else scale[1]
    low, high = scale or (1e-6, 1e9)
    if not low <= event.value <= high:
        wanted = "a quantity above 0" if scale is None else f"a rating from {low:g} to {high:g}"
        raise InputError(f"The value {event.value:g} of item {event.item!r} is not {wanted}.")
    return event.value


def _dated(run: ServedRun, events: Events) -> Events:
    """In a log with dates, a history without any is taken as recent."""
    summary, undated = run.log.summary, _sums(events, ~np.isnan(events.times)) == 0
    if summary.clock != "time" or summary.times is None or not undated.any():
        return events
    return replace(events, times=np.where(undated[events.owners], summary.times[1], events.times))


def _sums(events: Events, amounts: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(amounts) + 1, np.uint64)
    np.cumsum(amounts, dtype=np.uint64, out=totals[1:])
    return np.diff(totals[events.starts])


def _digests(events: Events, timed: bool) -> np.ndarray:
    """A hash of each person's events, whatever their order."""
    mixed = events.items.astype(np.uint64) + np.uint64(1)
    for column in events.values, events.weights, *([events.times] if timed else []):
        mixed = mixed * np.uint64(0x9E3779B97F4A7C15) ^ np.nan_to_num(column, nan=-1e30).astype(float).view(np.uint64)
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed ^= mixed >> np.uint64(29)
    return _sums(events, mixed)


def _same(given: Events, stored: Events) -> np.ndarray:
    """Person by person. Times count only where the history has some."""
    undated = _sums(given, ~np.isnan(given.times)) == 0
    return np.where(undated, *(_digests(given, timed) == _digests(stored, timed) for timed in (False, True)))


def _twins(run: ServedRun, given: Events) -> np.ndarray:
    """The key of a member of the panel with each history, or 0. They would otherwise be their own best source."""
    twins, telling = np.zeros(len(given), np.uint64), given.lengths >= _TELLING_EVENTS
    if not telling.any():
        return twins
    panel = run.context.panel
    rows = np.flatnonzero(np.isin(panel.events.lengths, given.lengths[telling]) & ~run.forgotten.among(panel.keys))
    digests = _digests(panel.events.take(rows), timed=False)
    order = np.argsort(digests, kind="stable")
    places = find_sorted(digests[order], _digests(given, timed=False))
    matched = np.flatnonzero(telling & (places >= 0))
    rows = rows[order[places[matched]]]
    twins[matched] = np.where(_same(given.take(matched), panel.events.take(rows)), panel.keys[rows], 0)
    return twins
