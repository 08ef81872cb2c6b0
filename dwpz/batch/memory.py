"""Estimates a worker's memory, so that a job that cannot fit is refused before it starts."""

import numpy as np
from dask.utils import parse_bytes

from dwpz.errors import InputError
from dwpz.model.inputs import Dataset, Settings

_PROCESS = 400_000_000  # Python, the libraries and the compiled kernels
_PER_RATING, _PER_USER, _PER_ITEM = 150, 1_500, 4_000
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


def room_for_blocks(data: Dataset, settings: Settings, budget: int, source: str = "the memory budget") -> int:
    """The bytes left for one block. Refuses a budget that leaves too few for the largest user."""
    needed = shared_bytes(data) + max(int(block_bytes(data, settings).max()), 10_000_000)
    if needed > budget:
        raise InputError(
            f"This job needs about {needed / 1e9:.2f} GB for each worker, and {source} is {budget / 1e9:.2f} GB. "
            "Give each worker more memory, if need be by starting fewer."
        )
    return budget - shared_bytes(data)
