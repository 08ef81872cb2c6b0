"""Finds the panel's users who share most with a person, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np

from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import lowest

_USERS_PER_ITEM = 512
_ITEMS_PER_PERSON = 64
_PEOPLE_AT_ONCE = 128  # bounds the memory of a sparse product


def thinned(rows: Rows, most: int, priority: np.ndarray) -> Rows:
    """At most `most` entries of each row: those whose columns have the lowest `priority`."""
    return rows.keep(lowest(rows.with_values(priority[rows.columns]), most))


def index_users(rows: Rows, user_keys: np.ndarray, seed: int) -> Rows:
    """Items by users, each user's row scaled to unit length.

    Crowded items all keep the same seeded sample of users, so that a sampled user's overlap is counted in full.
    """
    scaled = rows.with_values(rows.values * np.maximum(rows.lengths, 1)[rows.owners] ** -0.5)
    return thinned(scaled.transpose(), _USERS_PER_ITEM, draw(seed, "panel", user_keys))


def strongest(values: np.ndarray, count: int) -> np.ndarray:
    """Positions of the `count` largest values, ascending. Ties go to the earlier position."""
    if len(values) <= count:
        return np.arange(len(values))
    cut = np.partition(values, -count)[-count]
    chosen = values > cut
    chosen[np.flatnonzero(values == cut)[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)


def closest_users(rows: Rows, panel_rows: np.ndarray, index: Rows, item_luck: np.ndarray, count: int) -> Iterator[Rows]:
    """Batches of people by panel rows: the `count` others whose rows have the largest products, of either sign."""
    rows, by_item = thinned(rows, _ITEMS_PER_PERSON, item_luck), index.csr()
    for first in range(0, len(rows), _PEOPLE_AT_ONCE):
        batch = np.arange(first, min(first + _PEOPLE_AT_ONCE, len(rows)))
        products, kept = Rows.from_csr(rows.take(batch).csr() @ by_item), []
        for person, itself in enumerate(panel_rows[batch]):
            span = products.span(person)
            sizes = np.where(products.columns[span] == itself, 0, np.abs(products.values[span]))
            best = strongest(sizes, count)
            best = best[sizes[best] > 0]
            kept.append(span.start + best[np.argsort(products.columns[span][best])])
        entries, lengths = np.concatenate(kept), np.array([len(row) for row in kept])
        yield Rows.from_lengths(lengths, products.columns[entries], products.values[entries], index.width)
