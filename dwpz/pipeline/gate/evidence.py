"""The task that measures one night, on a sample of users whose size does not depend on the log's."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from dwpz.data.descriptions import filled
from dwpz.errors import StoreError
from dwpz.evaluation.answers import Relevance, has_only_views
from dwpz.models.inputs import People
from dwpz.pipeline.fit.sample import driver_sample
from dwpz.pipeline.gate.arrivals import Arrivals, compare_events
from dwpz.pipeline.gate.content import content_loss
from dwpz.pipeline.gate.figures import mean_figure
from dwpz.pipeline.gate.patterns import Figures, patterns
from dwpz.pipeline.gate.served import score_served
from dwpz.store.log import EventLog
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.snapshots import forgotten
from dwpz.store.verdicts import Figure


@dataclass(frozen=True)
class Evidence:
    sizes: dict[str, tuple[int, int]]  # before and after, by what they count. Forgotten users are left out
    arrived: int = 0
    rewritten: float = 0.0
    content_loss: str | None = None
    figures: dict[str, Figure] = field(default_factory=dict)
    expected: dict[str, Figure] = field(default_factory=dict)


def measure_night(served: RecommenderRun | None, old: EventLog, new: EventLog, max_shrink: float) -> Evidence:
    keys = driver_sample(max(old.summary, new.summary, key=lambda summary: summary.events))
    stored = old.users(keys).people
    (before, old_sizes), (after, new_sizes) = _remembered(old, stored), _remembered(new, new.users(keys).people)
    noun = "ratings" if new.summary.feedback == "ratings" else "events"
    sizes = dict(zip((noun, "users"), zip(old_sizes, new_sizes, strict=True), strict=True))
    if old.summary.feedback != new.summary.feedback:
        return Evidence(sizes, rewritten=1.0)
    arrived, rewritten = compare_events(before, old.catalogue.keys, after, new.catalogue.keys)
    # Every rating counts here, so any threshold will do.
    relevance = Relevance(0.0 if noun == "ratings" else None, repeats=True, views=has_only_views(before.events))
    arrivals = Arrivals.sample(after, new.catalogue.keys, arrived & relevance.chosen(after.events))
    figures: Figures = {}
    expected: Figures = {}
    if len(arrivals):
        chosen = replace(before, events=before.events.keep(relevance.chosen(before.events)))
        figures, expected = patterns(chosen, old.catalogue.keys, old.summary.clock, arrivals)
        figures["live_known_items"] = _known_items(old, new, arrivals)
        if served is not None and served.log.summary.feedback == new.summary.feedback:
            with suppress(StoreError):  # a damaged run, which this fit will replace
                seen = stored if served.log.id == old.id else served.log.users(keys).people
                figures |= score_served(served, keys, seen, arrivals)
    count = _scaled(new.summary.events, int(arrived.sum()), len(arrived))
    return Evidence(
        sizes, count, rewritten, content_loss(old, new, max_shrink), _measured(figures), _measured(expected)
    )


def _remembered(log: EventLog, sample: People) -> tuple[People, tuple[int, int]]:
    """The sample without forgotten users, who are no loss, and the events and users that this leaves of the log."""
    kept = sample.take(np.flatnonzero(~forgotten(log.store, sample.keys)))
    events = _scaled(log.summary.events, len(kept.events.items), len(sample.events.items))
    return kept, (events, _scaled(log.summary.users, len(kept), len(sample)))


def _known_items(old: EventLog, new: EventLog, arrivals: Arrivals) -> Figure | None:
    """The share of the arrivals whose item is not just an id that nothing else knows."""
    described = reduce(np.logical_or, (filled(each.values) for each in new.item_columns), new.catalogue.titles != "")
    known = np.isin(arrivals.items, np.append(old.catalogue.keys, new.catalogue.keys[described]))
    return mean_figure(known.astype(np.float64), arrivals.users, arrivals.items)


def _scaled(total: int, part: int, sample: int) -> int:
    return round(total * part / sample) if sample else total


def _measured(figures: Figures) -> dict[str, Figure]:
    return {name: figure for name, figure in figures.items() if figure is not None}
