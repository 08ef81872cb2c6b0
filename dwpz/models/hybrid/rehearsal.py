"""Hides some ratings, so that everything shared can be learned on predictions of what the model has not seen.

One holdout rehearses every case: users as they are, users cut to a few ratings or none, and items that lose all.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dwpz.models.events import Events
from dwpz.models.hybrid.vanishing import vanishing_items
from dwpz.models.inputs import People
from dwpz.numerics.declarations import Array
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
    hidden: Annotated[np.ndarray, Array("ratings", "bool", "Hidden ratings.")]
    users: Annotated[np.ndarray, Array("users", "int64", "Who takes part.")]
    vanished: Annotated[np.ndarray, Array("items", "bool", "Cold items.")]

    def seen(self, data: People) -> People:
        return replace(data, events=Events.from_rows(data.histories.keep(~self.hidden)))

    def unseen(self, data: People) -> Rows:
        """The hidden ratings of those who take part."""
        return data.histories.take(self.users).keep(self.hidden[data.histories.entries_of(self.users)])

    def asked(self, data: People, item_keys: np.ndarray) -> Rows:
        unseen = self.unseen(data)
        return unseen.keep(at_most(unseen, _MOST_ASKED, ~data.keys[self.users], item_keys))


def folds(events: int) -> int:
    """Little data teaches little in one rehearsal, and a second costs little."""
    return int(np.clip(_RATINGS_REHEARSED // max(events, 1), 1, _MOST_FOLDS))


def plan_rehearsal(data: People, item_keys: np.ndarray, content: list[Rows], seed: int, fold: int) -> Rehearsal:
    ratings, seed = data.histories, seed * _MOST_FOLDS + fold
    wanted = np.clip(_RATINGS_WANTED * len(ratings) // max(len(ratings.columns), 1), *_USERS_BETWEEN)
    users = np.argsort(draw(seed, "rehearse", data.keys))[:wanted]
    keys, histories = data.keys[users], ratings.take(users)
    kept = np.floor(draw(seed, "kept", keys) * (_MOST_KEPT + 1))
    cut = (draw(seed, "cut", keys) < _CUT_SHARE) & (histories.lengths > kept)
    share = np.where(cut, 1 - kept / np.maximum(histories.lengths, 1), _HIDDEN_SHARE)

    vanished = vanishing_items(data, item_keys, content, seed)
    hidden, owners = vanished[ratings.columns], histories.owners
    hidden[ratings.entries_of(users)] |= draw(seed, "hide", keys[owners], item_keys[histories.columns]) < share[owners]
    return Rehearsal(hidden, users, vanished)
