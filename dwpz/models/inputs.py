"""What a model is given. Users and items are positions; a grouped table's sets are users and its rows are items."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dwpz.numerics.rows import Rows

Feedback = Literal["ratings", "clicks", "classes"]
ModelName = Literal["hybrid", "paper"]
# own: w = 0. pooled: w = 1. prior: the values learned across all users. learned: optimised for each user.
Sharing = Literal["learned", "prior", "own", "pooled"]


@dataclass(frozen=True)
class Settings:
    model: ModelName = "hybrid"
    like_at: float | None = None  # a rating of at least this is a like; None when there are no ratings
    extremes: float = 0.1  # `paper` learns from this share of ratings at each end of a user's scale
    sharing: Sharing = "learned"
    top: int = 20  # length of the stored lists
    repeats: bool = False  # whether lists may hold items that the user has already met
    seed: int = 0
    targets: tuple[int, ...] = ()  # the sets of a grouped table to fit, ascending; none named means all


@dataclass(frozen=True)
class Terms:
    """One column of text, lists or categories."""

    name: str
    weights: Rows  # items by terms: TF-IDF of unit length, or an empty row for a gap


@dataclass(frozen=True)
class Embedding:
    name: str
    vectors: np.ndarray  # (items, dimensions) float32 of unit length, or zeros for a gap


@dataclass(frozen=True)
class Content:
    """What is known of the items apart from their ratings. Any part may be empty."""

    numbers: np.ndarray  # (items, numbers) float64, unscaled, NaN for a gap
    number_names: tuple[str, ...]
    terms: tuple[Terms, ...]
    embeddings: tuple[Embedding, ...]
    topics: np.ndarray  # (items, at most 10) float32 of unit variance: the paper's features, built for `paper` alone
    topic_names: tuple[str, ...]


@dataclass(frozen=True)
class People:
    """Those to fit or serve: stored users, newcomers, or both."""

    histories: Rows  # people by items, columns ascending; may have empty rows
    keys: np.ndarray  # (people,) uint64: a hash of the id, for seeded draws
    users: np.ndarray  # (people,) int64: position among the stored users, or -1 for a newcomer

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> "People":
        return People(self.histories.take(rows), self.keys[rows], self.users[rows])


@dataclass(frozen=True)
class Dataset:
    ratings: Rows  # users by items, columns ascending: a rating, a count of clicks, or a class number
    feedback: Feedback
    user_keys: np.ndarray  # (users,) uint64: a hash of the id, for seeded draws
    item_keys: np.ndarray  # (items,) uint64
    classes: tuple[str, ...] = ()  # a grouped table's labels, sorted; a class number indexes them
    groups: np.ndarray | None = None  # (items,) uint64: rows of a set that share a key are left out together
    key_columns: tuple[str, ...] = ()  # what a grouped table calls its set column, and its id column if it has one

    def people(self, users: np.ndarray) -> People:
        return People(self.ratings.take(users), self.user_keys[users], np.asarray(users, np.int64))
