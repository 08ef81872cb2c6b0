"""Keeps the best of items that have all been scored."""

import numpy as np

from dwpz.models.results import Lists
from dwpz.numerics.rows import Rows


def best_of(scores: Rows, p_like: np.ndarray, top: int, allowed: np.ndarray | None, barred: Rows) -> Lists:
    """Each person's `top` entries of `scores` that are allowed and not barred. Ties go to the earlier item."""
    qualifies = ~np.isin(scores.pair_keys, barred.pair_keys)
    if allowed is not None:
        qualifies &= allowed[scores.columns]
    scores, p_like = scores.keep(qualifies), p_like[qualifies]
    order = np.lexsort((scores.columns, -scores.values, scores.owners))
    order = order[np.arange(len(order)) - scores.starts[scores.owners] < top]
    best = Rows.from_lengths(np.minimum(scores.lengths, top), scores.columns[order], scores.values[order], scores.width)
    return Lists(best, p_like[order], np.full(len(order), -1, np.int32))
