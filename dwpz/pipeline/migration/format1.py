"""The records of format 1 that differ from format 2's. Their files and checksums are laid out alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dwpz.data.log import Column
from dwpz.numerics.rows import Rows

NO_TIME = -(2**62)
# What a run held besides its plan, manifest, summary and inventory, which format 2 has under the same names.
RUN_PARTS = ("changes", "basis", "content", "shared", "fits", "lists")


@dataclass(frozen=True)
class OldPointer:
    run: str | None = None
    history: tuple[str, ...] = ()
    snapshot: str | None = None
    undo: str | None = None  # the data before the ingest of a job that has not passed the gate
    has_forgotten: bool = False


@dataclass(frozen=True)
class OldIds:
    users: np.ndarray  # sorted; a grouped table's sets
    items: np.ndarray  # sorted; a grouped table's rows
    titles: np.ndarray


@dataclass(frozen=True)
class OldMatrix:
    ratings: Rows  # users by items: a rating, a count, or a position in `classes`
    feedback: str  # ratings, clicks or classes
    user_keys: np.ndarray
    item_keys: np.ndarray
    classes: tuple[str, ...]
    groups: np.ndarray | None
    key_columns: tuple[str, ...]  # a grouped table's set column, and its id column if it has one


@dataclass(frozen=True)
class OldSnapshot:
    ids: OldIds
    data: OldMatrix
    times: np.ndarray | None  # each pair's last, in milliseconds since 1970, or NO_TIME
    columns: tuple[Column, ...]
    click_batches: tuple[str, ...]


@dataclass(frozen=True)
class OldPlan:
    run: str
    snapshot: str
    parent: str | None
    feedback: str
    settings: dict[str, Any]  # as now, but `targets` are positions
    bounds: tuple[int, ...]  # block b holds the users from bounds[b] up to bounds[b + 1]
    version: str
    like_at_given: bool
    drift: float


@dataclass(frozen=True)
class OldManifest:
    plan: OldPlan
    finished: str
    counts: dict[str, int]
    metrics: dict[str, float]
    seconds: dict[str, float]


@dataclass(frozen=True)
class OldLists:
    scores: Rows
    p_like: np.ndarray
