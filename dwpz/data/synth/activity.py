"""How much each made-up user does, and blocks of users that fit in memory."""

import numpy as np

_BLOCK_EVENTS = 1_000_000


def long_tailed(users: int, events: int, most: int, random: np.random.Generator) -> np.ndarray:
    """Log-normal counts of at most `most`, which add up to `events`."""
    weights = random.lognormal(0, 1, users)
    counts = np.full(users, max(1, events // users // 5))
    while left := events - counts.sum():
        open_weights = weights * (counts < most)
        counts = np.minimum(counts + random.multinomial(left, open_weights / open_weights.sum()), most)
    return counts


def user_blocks(activity: np.ndarray) -> list[np.ndarray]:
    """Runs of users who have about a million events between them."""
    blocks = np.cumsum(activity) // _BLOCK_EVENTS
    return np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(blocks)) + 1)
