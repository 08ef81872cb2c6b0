"""Parts a snapshot into what a scratch run learns from and what it is tested on."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dwpz.data.snapshot import Snapshot
from dwpz.errors import InputError
from dwpz.evaluation import splits
from dwpz.models.inputs import Dataset, People, Settings
from dwpz.models.parzen.recommender.classes import cut_extremes
from dwpz.models.threshold import choose_like_at
from dwpz.numerics.rows import Rows

logger = logging.getLogger(__name__)

PAPER_USERS = 134
PAPER_EXTREMES = 0.1


@dataclass(frozen=True)
class Exam:
    """The tested users, in the order of `users`. No model sees it."""

    users: np.ndarray  # (tested,) int64 ascending: position in the training data, or -1 if all their ratings are hidden
    keys: np.ndarray  # (tested,) uint64
    answers: Rows  # tested by items: 1 for a like or a click and 0 otherwise, or a class number
    allowed: np.ndarray | None  # (items,) bool: what a list may hold, if not everything
    top: int | None  # the length of the lists; None if there are none

    def histories(self, training: Dataset) -> np.ndarray:
        return np.where(self.users >= 0, training.ratings.lengths[self.users], 0)

    def people(self, training: Dataset, rows: np.ndarray) -> People:
        users = self.users[rows]
        newcomers = Rows.empty(int(np.sum(users < 0)), training.ratings.width)
        return People(Rows.stack([newcomers, training.ratings.take(users[users >= 0])]), self.keys[rows], users)


@dataclass(frozen=True)
class Trial:
    training: Snapshot
    settings: Settings
    exam: Exam


def trials_of(snapshot: Snapshot, protocol: splits.Protocol, settings: Settings) -> list[Trial]:
    """One trial; or several, when the sets of a grouped table take turns. No user is tested twice."""
    _check_fits_data(snapshot, protocol, settings)
    if protocol == "paper":
        snapshot = _two_classes(snapshot, settings.seed)
        settings = replace(settings, like_at=1.0, extremes=0.5)
    trials = [
        _trial(snapshot, protocol, settings, hidden, tested)
        for hidden, tested in _masks(snapshot, protocol, settings)
        if tested.any() and not hidden.all()
    ]
    if not trials:
        raise InputError(f"The {protocol} protocol cannot split this data: it needs {_NEEDS[protocol]}.")
    return trials


_NEEDS = {
    "warm": "more users with several ratings, or sets with several rows or groups",
    "few": f"a user with over {splits.FEW_RATINGS} ratings, or a set with over {splits.FEW_ROWS} rows. Try warm",
    "cold": "at least two rated items",
    "time": "ratings from at least two different times. Try warm",
    "paper": "a user with about twenty ratings, of more than one value. Try warm",
}


def _check_fits_data(snapshot: Snapshot, protocol: splits.Protocol, settings: Settings) -> None:
    feedback = snapshot.data.feedback
    if feedback == "classes" and protocol not in ("warm", "few"):
        raise InputError(f"A grouped table is evaluated by the warm or the few protocol, not by {protocol}.")
    if protocol == "time" and snapshot.times is None:
        raise InputError("The time protocol needs the time of each rating. Ingest a table with a timestamp column.")
    if protocol == "paper" and feedback != "ratings":
        raise InputError("The paper protocol needs ratings, and this store holds clicks. Try warm.")
    if protocol == "paper" and settings.like_at is not None:
        raise InputError("The paper protocol sets each user's best tenth against their worst. Leave out --like-at.")


def _two_classes(snapshot: Snapshot, seed: int) -> Snapshot:
    """The most active users' best ratings as 1 and their worst as 0. Nothing else is kept."""
    data = snapshot.data
    active = data.ratings.keep(splits.most_active(data, PAPER_USERS)[data.ratings.owners])
    classes = cut_extremes(active, data.user_keys, data.item_keys, PAPER_EXTREMES, seed)
    return replace(snapshot, data=replace(data, ratings=classes), times=None)


def _masks(snapshot: Snapshot, protocol: str, settings: Settings) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each trial, the entries that are hidden, and those of them that are scored."""
    data, seed = snapshot.data, settings.seed
    if data.feedback == "classes":
        yield from _grouped_masks(data, protocol, settings)
        return
    if protocol == "time" and snapshot.times is not None:
        hidden = splits.latest(snapshot.times)
    else:
        split = {"warm": splits.warm, "few": splits.few, "cold": splits.cold, "paper": splits.half_of_each_class}
        hidden = split[protocol](data, seed)
    yield hidden, hidden


def _grouped_masks(data: Dataset, protocol: str, settings: Settings) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    sets, seed = np.arange(len(data.ratings)), settings.seed
    targets = np.isin(sets, settings.targets or sets)
    turns = [splits.warm_sets(data, targets, seed)] if protocol == "warm" else splits.few_sets(data, targets, seed)
    for tested in turns:
        hidden = splits.with_whole_groups(data, tested)
        if elsewhere := np.count_nonzero(hidden & ~tested):
            logger.info(
                "%s more rows are hidden because their group is tested in another set. "
                "If each set numbers its groups from 1, ingest ids that differ between sets.",
                f"{elsewhere:,}",
            )
        yield hidden, tested


def _trial(snapshot: Snapshot, protocol: str, settings: Settings, hidden: np.ndarray, tested: np.ndarray) -> Trial:
    data = snapshot.data
    shown, answers = data.ratings.keep(~hidden), data.ratings.keep(tested)
    known = np.flatnonzero(shown.lengths)
    training = replace(data, ratings=shown.take(known), user_keys=data.user_keys[known])
    if protocol != "paper":
        settings = replace(settings, like_at=choose_like_at(training, settings.like_at), targets=())
    if data.feedback != "classes":
        answers = answers.with_values(answers.values >= (-np.inf if settings.like_at is None else settings.like_at))

    places = np.full(len(shown), -1)
    places[known] = np.arange(len(known))
    users = np.flatnonzero(answers.lengths)
    users = users[np.argsort(places[users], kind="stable")]
    allowed = np.bincount(answers.columns, minlength=answers.width) > 0 if protocol == "cold" else None
    top = None if protocol == "paper" or data.feedback == "classes" else settings.top
    return Trial(
        replace(snapshot, ids=replace(snapshot.ids, users=snapshot.ids.users[known]), data=training, times=None),
        settings,
        Exam(places[users], data.user_keys[users], answers.take(users), allowed, top),
    )
