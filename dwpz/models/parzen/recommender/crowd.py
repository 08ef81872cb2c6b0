"""Every stored user's classes, and one person's classifier among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context
from dwpz.models.inputs import People
from dwpz.models.parzen.background import Background
from dwpz.models.parzen.engine import Parzen, Target
from dwpz.models.parzen.recommender.classes import CLASSES, LIKE, cut_extremes, given_classes
from dwpz.models.parzen.recommender.overlap import batches, closest_users, index_users, strongest, with_histories
from dwpz.models.parzen.recommender.space import merge_items
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

ALL_LISTED_UP_TO = 1000  # users
MOST_LISTED = 200  # beyond that
MOST_SCORED = 256  # own points that are left out in turn
_LABELS = np.eye(CLASSES, dtype=np.float32)


@dataclass(frozen=True)
class Crowd:
    background: Background
    boundary: float | None  # set when the ratings are already two classes: a like is above it
    index: Annotated[Rows, Array("items, panel", "sparse", "Positive for a like, negative for a dislike.")]


def _classes(context: Context, ratings: Rows, keys: np.ndarray, boundary: float | None) -> Rows:
    if boundary is not None:
        return ratings.with_values(ratings.values > boundary)
    return cut_extremes(ratings, keys, context.item_keys, context.settings.extremes, context.settings.seed)


def _signed(classes: Rows) -> Rows:
    return classes.with_values(np.where(classes.values == LIKE, 1, -1))


def gather_crowd(context: Context) -> Crowd:
    data = context.panel
    boundary = given_classes(data.histories, context.settings.extremes)
    classes = _classes(context, data.histories, data.keys, boundary)
    points, point_of = merge_items(context.shared("space").features, classes)
    columns = point_of * CLASSES + classes.values.astype(np.int32)
    masses = Rows.from_lengths(classes.lengths, columns, np.ones(len(columns)), len(points) * CLASSES).csr()
    masses.sum_duplicates()
    background = Background.of(points, Rows.from_csr(masses), CLASSES)
    return Crowd(background, boundary, index_users(_signed(classes), data.keys, context.settings.seed))


class Classifiers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._crowd: Crowd = context.shared("crowd")
        self._features: np.ndarray = context.shared("space").features
        self._item_luck = draw(context.settings.seed, "items", context.item_keys)
        users = len(self._crowd.background.sets)
        self.listed_share = 1.0 if users <= ALL_LISTED_UP_TO else MOST_LISTED / users

    def classified(self, people: People) -> People:
        """The same people, with their classes in place of their ratings."""
        return with_histories(people, _classes(self._context, people.histories, people.keys, self._crowd.boundary))

    def sources(self, classified: People) -> Iterator[np.ndarray]:
        """For each person, the stored users who get a weight of their own."""
        if self.listed_share == 1:
            everyone = np.flatnonzero(self._crowd.background.sets.lengths)
            yield from (everyone[everyone != itself] for itself in classified.panel_rows)
            return
        for batch in batches(with_histories(classified, _signed(classified.histories))):
            closest = closest_users(batch, self._crowd.index, self._item_luck, MOST_LISTED)
            yield from (closest.columns[closest.span(person)] for person in range(len(batch)))

    def target(self, classified: People, person: int, listed: np.ndarray) -> Target:
        span = classified.histories.span(person)
        items, labels = classified.histories.columns[span], classified.histories.values[span].astype(np.intp)
        scored = strongest(self._item_luck[items], MOST_SCORED)
        return Target(self._features[items], _LABELS[labels], listed, classified.panel_rows[person], scored=scored)

    def parzen(self, target: Target) -> Parzen:
        return Parzen(self._crowd.background, target)
