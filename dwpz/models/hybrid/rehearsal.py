"""Hides some ratings, so that everything shared can be learned on predictions of what the model has not seen.

One holdout rehearses every case: users as they are, users cut to a few ratings or none, and items that lose all.
"""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.hybrid.vanishing import vanishing_items
from dwpz.models.inputs import Dataset
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most

_RATINGS_WANTED = 150_000  # of the users who take part
_RATINGS_REHEARSED, _MOST_FOLDS = 300_000, 3
_USERS_BETWEEN = (1500, 8000)
_HIDDEN_SHARE = 0.12
_CUT_SHARE = 0.12  # of those users
_MOST_KEPT = 20  # by a user who is cut
_MOST_ASKED = 48


@dataclass(frozen=True)
class Rehearsal:
    hidden: np.ndarray  # (ratings,) bool
    users: np.ndarray  # (taking part,) int64, in a seeded order, so that the first few are a fair sample
    vanished: np.ndarray  # (items,) bool

    def seen(self, data: Dataset) -> Dataset:
        return replace(data, ratings=data.ratings.keep(~self.hidden))

    def unseen(self, data: Dataset) -> Rows:
        """The hidden ratings of those who take part."""
        return data.ratings.take(self.users).keep(self.hidden[data.ratings.entries_of(self.users)])

    def asked(self, data: Dataset) -> Rows:
        unseen = self.unseen(data)
        return unseen.keep(at_most(unseen, _MOST_ASKED, ~data.user_keys[self.users], data.item_keys))


def folds(data: Dataset) -> int:
    """Little data teaches little in one rehearsal, and a second costs little."""
    return int(np.clip(_RATINGS_REHEARSED // max(len(data.ratings.columns), 1), 1, _MOST_FOLDS))


def plan_rehearsal(data: Dataset, content: list[Rows], seed: int, fold: int) -> Rehearsal:
    ratings, seed = data.ratings, seed * _MOST_FOLDS + fold
    wanted = np.clip(_RATINGS_WANTED * len(ratings) // max(len(ratings.columns), 1), *_USERS_BETWEEN)
    users = np.argsort(draw(seed, "rehearse", data.user_keys))[:wanted]
    keys, histories = data.user_keys[users], ratings.take(users)
    kept = np.floor(draw(seed, "kept", keys) * (_MOST_KEPT + 1))
    cut = (draw(seed, "cut", keys) < _CUT_SHARE) & (histories.lengths > kept)
    share = np.where(cut, 1 - kept / np.maximum(histories.lengths, 1), _HIDDEN_SHARE)

    vanished = vanishing_items(data, content, seed)
    hidden, owners = vanished[ratings.columns], histories.owners
    hidden[ratings.entries_of(users)] |= (
        draw(seed, "hide", keys[owners], data.item_keys[histories.columns]) < share[owners]
    )
    return Rehearsal(hidden, users, vanished)
