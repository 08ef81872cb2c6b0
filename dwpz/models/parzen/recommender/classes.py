"""The paper's two classes: the ratings at each end of a user's own scale."""

import numpy as np

from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

DISLIKE, LIKE, CLASSES = 0, 1, 2


def cut_extremes(ratings: Rows, user_keys: np.ndarray, item_keys: np.ndarray, share: float, seed: int) -> Rows:
    """Keep each user's lowest `share` of ratings with the value DISLIKE, and their highest with LIKE.

    Each end has that share, rounded, but at least one rating and at most half. Ties at a cut are broken by a seeded
    hash. A value that both ends reach goes to neither, unless it is all that one end has: then it goes to that end.
    A user with a single value has no classes.
    """
    owners, lengths = ratings.owners, ratings.lengths
    if len(owners) == 0:
        return ratings
    luck = draw(seed, "extremes", user_keys[owners], item_keys[ratings.columns])
    order = np.lexsort((luck, ratings.values, owners))
    values = ratings.values[order]
    size = np.minimum(np.maximum(np.floor(share * lengths + 0.5).astype(np.int64), 1), lengths // 2)
    first, last = ratings.starts[:-1], ratings.starts[1:] - 1
    lowest, low_cut, high_cut, highest = (
        values.take(at, mode="clip")[owners] for at in (first, first + size - 1, last - size + 1, last)
    )
    position = np.arange(len(values))
    low = (position < (first + size)[owners]) & ((values < high_cut) | (values == lowest)) & (values < highest)
    high = (position > (last - size)[owners]) & ((values > low_cut) | (values == highest)) & (values > lowest)
    kept, liked = np.empty((2, len(values)), bool)
    kept[order], liked[order] = low | high, high
    return ratings.with_values(liked).keep(kept)


def given_classes(ratings: Rows, share: float) -> float | None:
    """If every rating is wanted and there are only two values, they are the classes: this is the point between them."""
    if share < 0.5 or len(ratings.values) == 0:
        return None
    low, high = ratings.values.min(), ratings.values.max()
    two_valued = low < high and np.all((ratings.values == low) | (ratings.values == high))
    return (float(low) + float(high)) / 2 if two_valued else None
