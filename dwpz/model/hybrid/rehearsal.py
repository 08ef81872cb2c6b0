"""Hides some ratings, so that everything shared can be learned on predictions of what the model has not seen.

One holdout rehearses every case: users as they are, users cut to a few ratings or none, and items that lose all.
"""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.model.draws import draw
from dwpz.model.hybrid.sampling import at_most
from dwpz.model.hybrid.scale import Scale
from dwpz.model.inputs import Dataset
from dwpz.model.rows import Rows

_RATINGS_WANTED = 150_000  # of the users who take part
_RATINGS_REHEARSED, _MOST_FOLDS = 300_000, 3
_USERS_BETWEEN = (1500, 8000)
_HIDDEN_SHARE = 0.12
_CUT_SHARE = 0.12  # of those users
_MOST_KEPT = 20  # by a user who is cut
_VANISHED_SHARE = 0.07  # of items
_DRAWS = 200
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


def _vanishing(data: Dataset, seed: int) -> np.ndarray:
    """A mask of items. A few popular ones sway any sample, so of many draws it is the one most like the whole."""
    ratings = data.ratings
    shares = np.repeat(1 / np.maximum(ratings.lengths, 1), ratings.lengths)
    labels = Scale.of(ratings.values).standard(ratings.values)
    presence, merit = (np.bincount(ratings.columns, weights, ratings.width) for weights in (shares, shares * labels))
    average = merit / np.maximum(presence, 1e-12)
    traits = np.array([presence, merit, merit * average, presence**1.5])
    traits /= np.maximum(np.linalg.norm(traits, axis=1, keepdims=True), 1e-12)
    places = draw(seed, "vanish", data.item_keys)
    order = np.argsort(places)
    # Each draw is an arc of the circle of places.
    firsts, size = np.linspace(0, len(order), _DRAWS, endpoint=False).astype(int), round(_VANISHED_SHARE * len(order))
    running = np.pad(np.cumsum(np.tile(traits[:, order], 2), axis=1), ((0, 0), (1, 0)))
    departures = running[:, firsts + size] - running[:, firsts] - _VANISHED_SHARE * traits.sum(axis=1, keepdims=True)
    vanished = np.zeros(ratings.width, bool)
    vanished[np.roll(order, -firsts[(departures**2).sum(axis=0).argmin()])[:size]] = True
    return vanished


def folds(data: Dataset) -> int:
    """Little data teaches little in one rehearsal, and a second costs little."""
    return int(np.clip(_RATINGS_REHEARSED // max(len(data.ratings.columns), 1), 1, _MOST_FOLDS))


def plan_rehearsal(data: Dataset, seed: int, fold: int) -> Rehearsal:
    ratings, seed = data.ratings, seed * _MOST_FOLDS + fold
    wanted = np.clip(_RATINGS_WANTED * len(ratings) // max(len(ratings.columns), 1), *_USERS_BETWEEN)
    users = np.argsort(draw(seed, "rehearse", data.user_keys))[:wanted]
    keys, histories = data.user_keys[users], ratings.take(users)
    kept = np.floor(draw(seed, "kept", keys) * (_MOST_KEPT + 1))
    cut = (draw(seed, "cut", keys) < _CUT_SHARE) & (histories.lengths > kept)
    share = np.where(cut, 1 - kept / np.maximum(histories.lengths, 1), _HIDDEN_SHARE)

    vanished = _vanishing(data, seed)
    hidden, owners = vanished[ratings.columns], histories.owners
    hidden[ratings.entries_of(users)] |= (
        draw(seed, "hide", keys[owners], data.item_keys[histories.columns]) < share[owners]
    )
    return Rehearsal(hidden, users, vanished)
