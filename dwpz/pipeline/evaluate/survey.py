"""One pass over the log, for all that an evaluation must know of it before fitting."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.evaluation.answers import Relevance
from dwpz.evaluation.baselines import RECENT_DAYS, ItemTotals
from dwpz.evaluation.splits import Cut, Split
from dwpz.evaluation.training import is_known
from dwpz.models.inputs import LogSummary
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.evaluate.protocols import DAY
from dwpz.store.log import EventLog


@dataclass(frozen=True)
class Survey:
    """Everything is about the training events, but `tested` and `answered`."""

    users: int
    events: int
    baskets: int
    tested: int  # users with something to be scored against
    items: ItemTotals
    seen: np.ndarray  # (items,) bool: whether it has any event
    answered: np.ndarray  # (items,) bool: whether it is among the answers
    times: tuple[float, ...]  # the extremes of each partition
    values: tuple[float, ...]

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(*map(add, vars(self).values(), vars(other).values()))

    def summary(self, whole: LogSummary) -> LogSummary:
        times, scale = ((min(ends), max(ends)) if ends else None for ends in (self.times, self.values))
        counted = replace(whole, users=self.users, events=self.events, baskets=self.baskets)
        timed = replace(counted, times=times, clock=whole.clock if times else "none")
        return replace(timed, scale=scale if whole.feedback == "ratings" else None)


def survey(tasks: Tasks, log: EventLog, split: Split, relevance: Relevance) -> Survey:
    parts = tasks.map("evaluate-survey", _survey_partition, range(log.partitions), log, split, relevance)
    total: Survey = tasks.result(tasks.reduce("evaluate-survey", _added, parts))
    return total


def _survey_partition(log: EventLog, split: Split, relevance: Relevance, partition: int) -> Survey:
    users, hidden = split.divide(log, KeyRange.part(partition, log.partitions))
    events, answers = users.people.events, relevance.answers(users.people, hidden)
    recent_from = split.cutoff - RECENT_DAYS * DAY if isinstance(split, Cut) else np.inf
    return Survey(
        users=int(is_known(users.people).sum()),
        events=len(events.items),
        baskets=int(np.count_nonzero(np.diff(events.owners, prepend=-1) | np.diff(events.baskets, prepend=-1))),
        tested=int(np.count_nonzero(answers.lengths)),
        items=ItemTotals.of(events, relevance.chosen(events), recent_from, relevance.like_at),
        seen=np.bincount(events.items, minlength=events.width) > 0,
        answered=np.bincount(answers.columns, minlength=events.width) > 0,
        times=extremes(events.times),
        values=extremes(events.values),
    )


def extremes(values: np.ndarray) -> tuple[float, ...]:
    """The least and the greatest, or nothing if all are NaN."""
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if len(known) else ()


def _added(*parts: Survey) -> Survey:
    return reduce(add, parts)
