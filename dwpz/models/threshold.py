"""Which ratings count as likes."""

import logging
import math

import numpy as np

from dwpz.errors import InputError

logger = logging.getLogger(__name__)

_MOST_STEPS = 30  # a scale with more values is continuous, and its threshold is a round number


def default_like_at(ratings: np.ndarray) -> float:
    """The point of the scale that comes closest to making half of the ratings likes."""
    values, counts = np.unique(ratings, return_counts=True)
    if len(values) < 2:
        raise InputError(
            f"Every rating is {values[0]:g}, so likes cannot be told from dislikes. "
            "Ingest the table with --rating-column none to treat its rows as plain events."
        )
    below = np.cumsum(counts) - counts
    best = 1 + int(np.argmin(np.abs(below[1:] / len(ratings) - 0.5)))
    if len(values) <= _MOST_STEPS:
        return float(values[best])
    lower, upper = values[np.searchsorted(below, [0.25 * len(ratings), 0.75 * len(ratings)], side="right") - 1]
    if lower == upper:
        return float(values[best])
    rounded = np.float32(round(float(values[best]), -math.floor(math.log10((upper - lower) / 4))))
    return float(rounded if divides((values[0], values[-1]), float(rounded)) else values[best])


def divides(scale: tuple[float, float], like_at: float) -> bool:
    """Whether there are both likes and dislikes on a scale with this lowest and highest rating."""
    return scale[0] < like_at <= scale[1]


def choose_like_at(sample: np.ndarray, scale: tuple[float, float], asked: float | None) -> float:
    """Check the threshold that was asked for, or take one from a sample of the ratings, and say what it means."""
    ratings = np.append(sample, np.array([end for end in scale if end not in sample], np.float32))
    with np.errstate(over="ignore"):
        # Ratings are float32, where 0.7 is a little less than it is here.
        like_at = default_like_at(ratings) if asked is None else float(np.float32(asked))
    if not divides(scale, like_at):
        raise InputError(
            f"--like-at {asked:g} makes {'every' if like_at <= scale[0] else 'no'} rating a like: they run "
            f"from {scale[0]:g} to {scale[1]:g}. Leave it out to get {default_like_at(ratings):g}."
        )
    logger.info(
        "A like is a rating of at least %g, which %.0f%% are.%s",
        like_at,
        100 * np.mean(ratings >= like_at),
        " --like-at sets another threshold." if asked is None else "",
    )
    return like_at
