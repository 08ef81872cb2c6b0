"""What both recommenders' fits of each user have in common."""

import numpy as np

from dwpz.models.results import Flag
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

# The ablations w = 0 and w = 1 list no source, and give all others this weight.
FIXED_LOG_WEIGHTS = {"own": -np.inf, "pooled": 0.0}


def flags_of(ratings: np.ndarray, classes: Rows) -> np.ndarray:
    """From each user's number of ratings, and their classes: 1 for a like and 0 for a dislike."""
    likes = row_sums(classes, classes.values)
    one_class = np.where((likes == 0) | (likes == classes.lengths), Flag.ONE_CLASS, 0)
    return np.where(ratings < 2, Flag.FEW_RATINGS, one_class).astype(np.uint8)
