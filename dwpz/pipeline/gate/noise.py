"""A quick test of whether tonight's new ratings look like the earlier ones. It needs no model."""

import numpy as np

from dwpz.evaluation.baselines import SMOOTHING
from dwpz.numerics.rows import Rows


def noise_share(ratings: Rows, new: np.ndarray) -> float:
    """The share of all ratings that would have to be random to explain how the `new` entries follow the crowd.

    Sound ratings rise with their item's average. Random ones do not, and reversed ones count double.
    """
    owners, lengths, old = ratings.owners, np.maximum(ratings.lengths, 1), ~new

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(owners, values, len(lengths)) / lengths)[owners]

    def of_others(values: np.ndarray) -> np.ndarray:
        return np.bincount(ratings.columns, values, ratings.width)[ratings.columns] - values

    own = centred(ratings.values)
    crowd = centred(of_others(own * old) / (of_others(old) + SMOOTHING))
    agreement, spread = (np.bincount(new, crowd * values, 2) for values in (own, crowd))
    if agreement[0] <= 0 or spread[1] == 0:  # no crowd to compare with
        return 0.0
    before, after = agreement / spread
    return float(new.mean() * max(0, 1 - after / before))
