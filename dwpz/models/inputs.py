"""What a model is given. Items are positions in the catalogue, and a user is known by a hash of their id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np

from dwpz.models.events import Events
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows

Feedback = Literal["ratings", "implicit"]
# time: real dates. position: an order within each user, which means nothing across users. none: neither.
Clock = Literal["time", "position", "none"]
ModelName = Literal["hybrid", "paper"]
# own: w = 0. pooled: w = 1. prior: the values learned across all users. learned: optimised for each user.
Sharing = Literal["learned", "prior", "own", "pooled"]


@dataclass(frozen=True)
class Settings:
    """The options of a fit. A model's own sizes and priors are in its config."""

    model: ModelName = "hybrid"
    like_at: float | None = None  # a rating of at least this is a like; None when there are no ratings
    extremes: float = 0.1  # `paper` learns from this share of ratings at each end of a user's scale
    sharing: Sharing = "learned"
    top: int = 20  # length of the stored lists
    repeats: bool = False  # whether lists may hold items that the user has already had
    seed: int = 0
    targets: tuple[str, ...] = ()  # the sets of a grouped table to fit, sorted; none named means all


@dataclass(frozen=True)
class LogSummary:
    """All that planning a job needs to know of an event log."""

    feedback: Feedback
    clock: Clock
    users: int
    items: int
    events: int
    baskets: int  # a user's events count as one basket where there are neither times nor a basket column
    times: tuple[float, float] | None = None  # the earliest and the latest
    scale: tuple[float, float] | None = None  # the lowest and the highest rating
    attributes: tuple[str, ...] = ()  # a name such as "country=France" for each column of People.attributes


@dataclass(frozen=True)
class Terms:
    """One column of text, lists or categories."""

    name: str
    weights: Annotated[Rows, Array("items, terms", "sparse", "TF-IDF of unit length, or an empty row for a gap.")]


@dataclass(frozen=True)
class Embedding:
    name: str
    vectors: Annotated[np.ndarray, Array("items, dimensions", "float32", "Unit vectors, or zeros for a gap.")]


@dataclass(frozen=True)
class Content:
    """What is known of the items apart from their events. Any part may be empty."""

    numbers: Annotated[np.ndarray, Array("items, numbers", "float64", "Numeric columns, unscaled, NaN for a gap.")]
    number_names: tuple[str, ...]
    terms: tuple[Terms, ...]
    embeddings: tuple[Embedding, ...]
    topics: Annotated[np.ndarray, Array("items, topics", "float32", "The paper's features, built for `paper` alone.")]
    topic_names: tuple[str, ...]


@dataclass(frozen=True)
class People:
    """Those to fit or serve: stored users, newcomers, or both. Any of them may have no events."""

    events: Events
    feedback: Feedback
    keys: np.ndarray  # (people,) uint64: a hash of the id, for seeded draws
    panel_rows: np.ndarray  # (people,) int64: their own row in the panel, so as not to be their own source; or -1
    attributes: Rows  # people by LogSummary.attributes: 1 for each that the users table gives them

    @staticmethod
    def newcomers(events: Events, summary: LogSummary) -> "People":
        """They share one key, so an answer depends on the history and not on what its owner is called."""
        count, attributes = len(events), Rows.empty(len(events), len(summary.attributes))
        return People(events, summary.feedback, np.zeros(count, np.uint64), np.full(count, -1), attributes)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: np.ndarray) -> "People":
        events, attributes = self.events.take(rows), self.attributes.take(rows)
        return People(events, self.feedback, self.keys[rows], self.panel_rows[rows], attributes)

    @cached_property
    def histories(self) -> Rows:
        """People by items, columns ascending: the latest rating, or the weighted quantity of the positive events."""
        events = self.events
        return events.latest_ratings() if self.feedback == "ratings" else events.totals(events.values * events.weights)

    def barred(self, repeats: bool) -> Rows:
        """People by items, columns ascending: what their lists leave out. With repeats, only what they disliked."""
        events = self.events
        return events.totals(events.consumed & (events.weights < 0) if repeats else events.consumed)
