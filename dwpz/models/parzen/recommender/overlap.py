"""Finds the users who share most with a person, without comparing all pairs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

_USERS_PER_ITEM = 512
_ITEMS_PER_PERSON = 64


def thinned(rows: Rows, most: int, priority: np.ndarray) -> Rows:
    """At most `most` entries of each row: those whose columns have the lowest `priority`."""
    kept = np.ones(len(rows.columns), bool)
    for row in np.flatnonzero(rows.lengths > most).tolist():
        span = rows.span(row)
        kept[span.start + np.argsort(priority[rows.columns[span]], kind="stable")[most:]] = False
    return rows.keep(kept)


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


def closest_users(people: People, index: Rows, item_luck: np.ndarray, count: int) -> Rows:
    """People by stored users: the `count` others whose rows have the largest products with theirs, of either sign."""
    products = Rows.from_csr(thinned(people.histories, _ITEMS_PER_PERSON, item_luck).csr() @ index.csr())
    kept = []
    for person, itself in enumerate(people.panel_rows):
        span = products.span(person)
        sizes = np.where(products.columns[span] == itself, 0, np.abs(products.values[span]))
        best = strongest(sizes, count)
        best = best[sizes[best] > 0]
        kept.append(span.start + best[np.argsort(products.columns[span][best])])
    entries = np.concatenate(kept)
    lengths = np.array([len(row) for row in kept])
    return Rows.from_lengths(lengths, products.columns[entries], products.values[entries], index.width)


def with_histories(people: People, histories: Rows) -> People:
    return replace(people, events=Events.from_rows(histories))


def batches(people: People, size: int = 128) -> Iterator[People]:
    """Few enough people at a time to bound the memory of a sparse product."""
    for first in range(0, len(people), size):
        yield people.take(np.arange(first, min(first + size, len(people))))
