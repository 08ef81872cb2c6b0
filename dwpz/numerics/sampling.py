"""Seeded samples of each row's entries."""

import numpy as np

from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows


def at_most(rows: Rows, most: int | np.ndarray, row_keys: np.ndarray, column_keys: np.ndarray) -> np.ndarray:
    """A mask that keeps `most` entries of each longer row, chosen by the keys alone."""
    most, lengths = np.broadcast_to(most, len(rows)), rows.lengths
    keep, long = np.ones(len(rows.columns), bool), np.flatnonzero(lengths > most)
    entries, owners = rows.entries_of(long), np.repeat(long, lengths[long])
    order = np.argsort(owners + draw(0, "sample", row_keys[owners], column_keys[rows.columns[entries]]))
    keep[entries[order]] = entries - rows.starts[owners] < most[owners]
    return keep
