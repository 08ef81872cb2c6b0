"""Estimates a worker's memory, so that a job that cannot fit is refused before it starts."""

import logging

import numpy as np
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Client
from distributed.system import MEMORY_LIMIT

from dwpz.errors import InputError
from dwpz.models.inputs import Dataset, Settings
from dwpz.store.manifest import Plan

logger = logging.getLogger(__name__)

_SMALLEST_BLOCK = 10_000_000
# Fitted to the peaks of `hybrid`, the hungrier model, on planted data of different shapes.
_PROCESS = 350_000_000  # Python, the libraries and the compiled kernels
_PER_RATING, _PER_USER, _PER_ITEM = 110, 3_000, 7_000
_BLOCK_PER_RATING, _BLOCK_PER_USER, _BLOCK_PER_LIST_ENTRY = 200, 50_000, 100


def parse_memory(memory: str | int) -> int:
    try:
        budget = parse_bytes(memory)
    except (ValueError, OverflowError):
        budget = 0
    if budget <= 0:
        raise InputError(f"memory must be a size such as 4GB, not {memory!r}.")
    return budget


def shared_bytes(data: Dataset) -> int:
    """What a worker holds whatever the size of its block."""
    ratings = data.ratings
    return _PROCESS + _PER_RATING * len(ratings.values) + _PER_USER * len(ratings) + _PER_ITEM * ratings.width


def block_bytes(data: Dataset, settings: Settings) -> np.ndarray:
    """What each user adds to the block that holds them."""
    listed = min(settings.top, data.ratings.width)
    return _BLOCK_PER_USER + _BLOCK_PER_LIST_ENTRY * listed + _BLOCK_PER_RATING * data.ratings.lengths


def room_for_blocks(data: Dataset, settings: Settings, budget: int) -> int:
    """The bytes left for one block. Refuses a budget that leaves too few for the largest user."""
    _require(shared_bytes(data) + max(int(block_bytes(data, settings).max()), _SMALLEST_BLOCK), budget, "the budget is")
    return budget - shared_bytes(data)


def worker_bytes(data: Dataset, plan: Plan) -> int:
    """The peak of a worker that takes the largest block."""
    return shared_bytes(data) + int(np.add.reduceat(block_bytes(data, plan.settings), plan.bounds[:-1]).max())


def local_workers(needed: int, asked: int | None) -> int | None:
    """How many workers to start on this machine; None leaves it at one for each core."""
    _require(needed, MEMORY_LIMIT // max(asked or 1, 1), "this machine can give each")
    if asked is not None or needed * CPU_COUNT <= MEMORY_LIMIT:
        return asked
    logger.info("Memory allows %d workers of %.2f GB, for %d cores.", MEMORY_LIMIT // needed, needed / 1e9, CPU_COUNT)
    return MEMORY_LIMIT // needed


def check_workers(client: Client, needed: int) -> None:
    """Dask would pause or restart a worker that reaches its limit, hours into the job."""
    for address, worker in client.scheduler_info(n_workers=-1)["workers"].items():
        if worker["memory_limit"]:
            _require(needed, worker["memory_limit"], f"the limit of {address} is")


def _require(needed: int, available: int, source: str) -> None:
    if needed > available:
        raise InputError(
            f"This job needs about {needed / 1e9:.2f} GB of memory for each worker, and {source} "
            f"{available / 1e9:.2f} GB. Give each worker more, if need be by starting fewer."
        )
