"""The users that the page is drawn from: all of them in a small run, and a bounded random sample in a large one."""

from dataclasses import dataclass

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.models.inputs import People
from dwpz.models.records import concatenate, take
from dwpz.models.results import Fits, Lists
from dwpz.numerics.keys import find_sorted
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.snapshots import forgotten

MOST_USERS = 20_000
MOST_EVENTS = 1_000_000


@dataclass(frozen=True)
class Sample:
    """Without the forgotten."""

    keys: KeyRange
    ids: np.ndarray
    people: People
    fits: Fits
    lists: Lists


def sample_of(run: RecommenderRun) -> Sample:
    summary = run.log.summary
    return users_within(run, KeyRange.sample(min(MOST_USERS / summary.users, MOST_EVENTS / max(summary.events, 1))))


def users_within(run: RecommenderRun, keys: KeyRange) -> Sample:
    """Only the blocks that overlap the range are read."""
    users = run.users_in(keys)
    users = users.take(np.flatnonzero(~forgotten(run.store, users.people.keys)))
    blocks = [run.block(number) for number in keys.parts(run.plan.blocks)]
    rows = find_sorted(np.concatenate([block.members.keys for block in blocks]), users.people.keys)
    fits, lists = concatenate([block.fits for block in blocks]), [block.lists for block in blocks]
    return Sample(keys, users.ids, users.people, take(fits, rows), take(concatenate(lists), rows))


def titles_of(run: RecommenderRun, items: np.ndarray) -> list[str]:
    """An item without a title goes by its id."""
    catalogue = run.log.catalogue
    return [catalogue.titles[item] or catalogue.ids[item] for item in items]
