"""Divides the users into blocks. Nothing here knows the number of workers, so no result depends on it."""

import hashlib
import math
from dataclasses import replace

import numpy as np

import dwpz.models
from dwpz.models.inputs import Dataset, ModelName, Settings
from dwpz.models.registry import model_class
from dwpz.pipeline.cluster.checks import source_version
from dwpz.pipeline.cluster.memory import block_bytes, room_for_blocks
from dwpz.store.manifest import Plan

# Work is counted in ratings. Ranking the catalogue for one user costs about as much as fitting this many.
_USER_WORK = 100
_BLOCK_WORK = 250_000  # about a second, against some tens of milliseconds to store a block
_SMALL_WORK = {"hybrid": 4_000_000, "paper": 1_000_000}
_FEWEST_BLOCKS = 4


def make_plan(
    snapshot: str,
    data: Dataset,
    settings: Settings,
    *,
    parent: str | None = None,
    drift: float = 0.0,
    like_at_given: bool = False,
    memory: int | None = None,
) -> Plan:
    """The same arguments give the same run id, which is how a job finds the work that it left unfinished."""
    bounds = _bounds(data, settings, memory)
    plan = Plan(
        "", snapshot, parent, data.feedback, settings, bounds, source_version(dwpz.models), like_at_given, drift
    )
    return replace(plan, run=hashlib.sha256(repr(plan).encode()).hexdigest()[:12])


def is_small(data: Dataset, model: ModelName = Settings.model) -> bool:
    """Whether starting worker processes would take longer than they save over threads."""
    return _work(data) <= _SMALL_WORK[model]


def _work(data: Dataset) -> int:
    return len(data.ratings.values) + _USER_WORK * len(data.ratings)


def _bounds(data: Dataset, settings: Settings, memory: int | None) -> tuple[int, ...]:
    lengths = data.ratings.lengths
    costs = np.asarray(model_class(settings.model, data.feedback).cost(lengths), np.float64)
    if settings.targets:
        costs = np.where(np.isin(np.arange(len(costs)), settings.targets), costs, 0)
    if data.feedback == "classes":  # sets are few and slow to fit
        count = min(len(costs), 64)
    else:
        count = max(_FEWEST_BLOCKS, 2 * math.ceil(_work(data) / _BLOCK_WORK / 2))
    bounds = _balanced(costs, count)
    if memory is not None:
        bounds = _within(bounds, block_bytes(data, settings), room_for_blocks(data, settings, memory))
    return tuple(bounds.tolist())


def _balanced(costs: np.ndarray, count: int) -> np.ndarray:
    """Bounds of at most `count` blocks, none empty, whose costs are as even as consecutive users allow."""
    middles = np.cumsum(costs) - costs / 2
    cuts = np.searchsorted(middles, costs.sum() * np.arange(1, count) / count)
    return np.unique(np.r_[0, cuts, len(costs)])


def _within(bounds: np.ndarray, sizes: np.ndarray, room: int) -> np.ndarray:
    """Split each block whose users' sizes add up to more than `room`, which is enough for any one of them."""
    before = np.r_[0, np.cumsum(sizes)]
    while (over := np.flatnonzero(np.diff(before[bounds]) > room)).size:
        bounds = np.union1d(bounds, (bounds[over] + bounds[over + 1]) // 2)
    return bounds
