"""Runs a model's Steps and Reductions in this process, on arrays: no store, log or cluster."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dwpz.models.base import Context, Parent, Step
from dwpz.models.events import Events
from dwpz.models.inputs import Content, LogSummary, People, Settings
from dwpz.models.registry import recommender_class
from dwpz.numerics.rows import Rows


def keys(count, salt):
    """Ascending, as those of a log's users are."""
    return np.sort(np.random.default_rng(salt).integers(2**64, size=count, dtype=np.uint64))


def people_of(events, feedback="ratings", attributes=None):
    """From Events, or from Rows of users by items."""
    events = Events.from_rows(events) if isinstance(events, Rows) else events
    attributes = Rows.empty(len(events), 0) if attributes is None else attributes
    return People(events, feedback, keys(len(events), 1), np.full(len(events), -1), attributes)


def no_content(items):
    return Content(np.zeros((items, 0)), (), (), (), np.zeros((items, 0), np.float32), ())


def _range(values):
    return (float(np.nanmin(values)), float(np.nanmax(values))) if np.isfinite(values).any() else None


def summary_of(people, clock=None):
    events, times = people.events, _range(people.events.times)
    return LogSummary(
        people.feedback,
        clock or ("time" if times else "none"),
        len(people),
        events.width,
        len(events.items),
        int((events.baskets[events.starts[1:][events.lengths > 0] - 1] + 1).sum()),
        times,
        _range(events.values) if people.feedback == "ratings" else None,
        tuple(f"attribute={number}" for number in range(people.attributes.width)),
    )


@dataclass
class Prepared:
    kind: Any
    context: Context
    people: People  # everyone, with their rows in the panel
    results: dict[str, Any]  # by step

    @cached_property
    def model(self):
        return self.kind(self.context)

    @cached_property
    def fits(self):
        return self.model.fit(self.people)

    def lists(self, top=10, allowed=None):
        return self.model.rank(self.people, self.fits, top, allowed, self.people.barred(self.context.settings.repeats))

    def p_like(self):
        """Users by items."""
        return self.model.predict(self.people, self.fits, all_items(self.people)).reshape(len(self.people), -1)

    def as_parent(self, items=None, panel_rows=None):
        """For a night with the same items and panel, unless told where tonight's were."""
        items = np.arange(self.context.summary.items) if items is None else items
        panel_rows = np.arange(len(self.context.panel)) if panel_rows is None else panel_rows
        return Parent(self.context.shared, self.context.summary, items, panel_rows)


def prepare(
    people,
    content=None,
    settings=None,
    *,
    config=None,
    parent=None,
    clock=None,
    partitions=2,
    kind=None,
    item_keys=None,
):
    """Each step sees only the results that it needs, directly or not, and the model sees no scratch result."""
    settings, summary = settings or Settings(), summary_of(people, clock)
    kind = kind or recommender_class(settings.model)
    config, rows = config or kind.Config(), np.arange(len(people))
    in_panel = people.events.starts[1:] <= config.panel_events
    people = replace(people, panel_rows=np.where(in_panel, rows, -1))
    panel = people if in_panel.all() else people.take(rows[in_panel])
    if item_keys is None:
        item_keys = np.random.default_rng(2).integers(2**64, size=summary.items, dtype=np.uint64)
    results, visible, kept = {}, {}, {}
    context = Context(
        summary, item_keys, content or no_content(summary.items), settings, config, kept.__getitem__, lambda: panel
    )
    for step in kind.steps(summary, settings, config, parent is not None):
        visible[step.name] = set(step.needs).union(*(visible[name] for name in step.needs))
        given = replace(context, shared={name: results[name] for name in visible[step.name]}.__getitem__, parent=parent)
        if isinstance(step, Step):
            result = step.compute(given)
        else:
            parts = [step.map(given, people.take(part)) for part in np.array_split(rows, partitions)]
            result = step.finish(given, step.combine(given, parts))
        assert isinstance(result, step.result)
        results[step.name] = result
        if not step.scratch:
            kept[step.name] = result
    return Prepared(kind, context, people, results)


def all_items(people):
    count, width = len(people), people.events.width
    return Rows.from_lengths(np.full(count, width), np.tile(np.arange(width), count), np.zeros(count * width), width)
