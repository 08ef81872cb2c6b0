"""The classes of the panel's users, and one person's classifier among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context
from dwpz.models.inputs import People
from dwpz.models.parzen.background import Background
from dwpz.models.parzen.engine import Parzen, Target
from dwpz.models.parzen.recommender.classes import CLASSES, LIKE, cut_extremes, given_classes
from dwpz.models.parzen.recommender.config import PaperConfig
from dwpz.models.parzen.recommender.neighbours import closest_users, index_users, strongest
from dwpz.models.parzen.recommender.space import merge_items
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

NOBODY = np.zeros(0, np.int64)
_LABELS = np.eye(CLASSES, dtype=np.float32)


@dataclass(frozen=True)
class PanelClasses:
    background: Background
    boundary: float | None  # set when the ratings are already two classes: a like is above it
    index: Annotated[Rows, Array("items, panel", "sparse", "Positive for a like, negative for a dislike.")]


@dataclass(frozen=True)
class UserClasses:
    classes: Rows  # people by items: LIKE or DISLIKE
    panel_rows: np.ndarray

    def take(self, rows: np.ndarray) -> "UserClasses":
        return UserClasses(self.classes.take(rows), self.panel_rows[rows])


def _classes(context: Context, people: People, boundary: float | None) -> Rows:
    ratings, settings = people.histories, context.settings
    if boundary is not None:
        return ratings.with_values(ratings.values > boundary)
    return cut_extremes(ratings, people.keys, context.item_keys, settings.extremes, settings.seed)


def _signed(classes: Rows) -> Rows:
    return classes.with_values(np.where(classes.values == LIKE, 1, -1))


def classify_panel(context: Context) -> PanelClasses:
    panel = context.panel
    boundary = given_classes(panel.histories, context.settings.extremes)
    classes = _classes(context, panel, boundary)
    points, point_of = merge_items(context.shared("space").features, classes, context.config.most_points)
    columns = point_of * CLASSES + classes.values.astype(np.int32)
    masses = Rows.from_lengths(classes.lengths, columns, np.ones(len(columns)), len(points) * CLASSES).csr()
    masses.sum_duplicates()
    background = Background.of(points, Rows.from_csr(masses), CLASSES)
    return PanelClasses(background, boundary, index_users(_signed(classes), panel.keys, context.settings.seed))


class UserClassifiers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.config: PaperConfig = context.config
        self._panel: PanelClasses = context.shared("classes")
        self._features: np.ndarray = context.shared("space").features
        self._item_luck = draw(context.settings.seed, "items", context.item_keys)
        self.panel_users = users = len(self._panel.background.sets)
        self.listed_share = 1.0 if users <= self.config.all_listed_up_to else self.config.most_listed / users

    def classified(self, people: People) -> UserClasses:
        return UserClasses(_classes(self._context, people, self._panel.boundary), people.panel_rows)

    def sources(self, users: UserClasses) -> Iterator[np.ndarray]:
        """For each person, the panel's users who get a weight of their own."""
        if self.listed_share == 1:
            everyone = np.flatnonzero(self._panel.background.sets.lengths)
            yield from (everyone[everyone != itself] for itself in users.panel_rows)
            return
        signed, most = _signed(users.classes), self.config.most_listed
        for closest in closest_users(signed, users.panel_rows, self._panel.index, self._item_luck, most):
            yield from (closest.columns[closest.span(person)] for person in range(len(closest)))

    def target(self, users: UserClasses, person: int, listed: np.ndarray) -> Target:
        span = users.classes.span(person)
        items, labels = users.classes.columns[span], users.classes.values[span].astype(np.intp)
        scored = strongest(self._item_luck[items], self.config.most_left_out)
        return Target(self._features[items], _LABELS[labels], listed, users.panel_rows[person], scored=scored)

    def parzen(self, target: Target) -> Parzen:
        return Parzen(self._panel.background, target)
