"""Scores the served run's stored lists and its probabilities on the events that have arrived since."""

from dataclasses import replace

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.evaluation.metrics import first, is_in
from dwpz.models.inputs import People
from dwpz.models.records import concatenate, take
from dwpz.models.registry import recommender_class
from dwpz.numerics.keys import find, find_sorted
from dwpz.numerics.rows import Rows
from dwpz.pipeline.gate.arrivals import Arrivals
from dwpz.pipeline.gate.figures import auc_figure, mean_figure
from dwpz.pipeline.gate.patterns import Figures
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.verdicts import Figure

TOP = 10
_PREDICTED_USERS = 1_000
_LATE = 7 * 86_400  # older events than this are a backfill, which no list was meant to foresee


def score_served(run: RecommenderRun, keys: KeyRange, people: People, arrivals: Arrivals) -> Figures:
    """`people` are the users in the range as the run saw them."""
    rows, items = find_sorted(people.keys, arrivals.users), find(run.log.catalogue.keys, arrivals.items)
    known = (rows >= 0) & (items >= 0)
    if not known.any():
        return {}
    arrivals, (tested, owners) = arrivals.keep(known), np.unique(rows[known], return_inverse=True)
    people, blocks = people.take(tested), keys.parts(run.plan.blocks)
    members = find_sorted(np.concatenate([run.members(block).keys for block in blocks]), people.keys)
    asked = Rows.from_lengths(np.bincount(owners), items[known], arrivals.values, people.events.width)
    lists = first(Rows.stack([run.lists(block).scores for block in blocks]).take(members), TOP)
    figures = {"live_hit_rate": _hit_rate(run, people, asked, arrivals, lists)}
    settings = run.plan.settings
    if settings.like_at is not None and run.plan.version == recommender_class(settings.model).version:
        some = np.arange(min(len(people), _PREDICTED_USERS))
        people, asked = people.take(some), asked.take(some)
        people = replace(people, panel_rows=find_sorted(run.sources.keys, people.keys))
        fits = take(concatenate([run.fits(block) for block in blocks]), members[some])
        p_like = run.model.predict(people, fits, asked.with_values(0 * asked.values))
        figures["live_auc"] = auc_figure(p_like, asked.values >= settings.like_at, asked.owners, asked.columns)
    return figures


def _hit_rate(run: RecommenderRun, people: People, asked: Rows, arrivals: Arrivals, lists: Rows) -> Figure | None:
    """The share of the likes or purchases that were in their user's list, among those that could have been."""
    settings, summary = run.plan.settings, run.log.summary
    counted = ~is_in(asked, people.barred(settings.repeats))
    if settings.like_at is not None:
        counted &= asked.values >= settings.like_at
    if summary.clock == "time" and summary.times is not None:
        counted &= ~(arrivals.times < summary.times[1] - _LATE)
    asked = asked.keep(counted)
    return mean_figure(is_in(asked, lists).astype(np.float64), asked.owners, asked.columns, scale=0.5)
