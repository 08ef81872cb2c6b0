"""What a run records about itself, whatever its model."""

from dataclasses import dataclass
from typing import Any, Literal

from dwpz.models.inputs import Settings

Task = Literal["recommender", "classifier"]


@dataclass(frozen=True)
class Plan:
    """Fixed before any task runs, so a resumed job does the same work."""

    run: str  # an id derived from the rest of the plan
    snapshot: str
    task: Task
    settings: Settings
    config: dict[str, Any]  # the model's Config
    version: int  # the model's; 0 for a run that keeps its lists and weights, but has no model
    blocks: int  # how many records hold the results of single users or sets
    parent: str | None = None  # the run that an incremental fit builds on
    like_at_given: bool = False  # whether the user chose the like threshold, rather than the data
    drift: float = 0.0  # the share of the data that has changed since the last full fit
    generation: int = 0  # how many incremental fits there have been since the last full one
    panel_share: float = 1.0  # of all users


@dataclass(frozen=True)
class Manifest:
    """Written last: a run that has one is whole."""

    plan: Plan
    finished: str  # ISO 8601, UTC
    counts: dict[str, int]  # users, items, ratings (that is, events), refitted, and one for each flag in lower case
    metrics: dict[str, float]  # a mean over users has its standard error beside it, as NAME_error
    seconds: dict[str, float]  # by phase
