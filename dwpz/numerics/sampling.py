"""Bounded samples of each row's entries."""

import numpy as np

from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows


def lowest(rows: Rows, most: int | np.ndarray) -> np.ndarray:
    """A mask of the `most` entries of each row that have the lowest values. Ties go to the earlier entry."""
    bits, owners = rows.values.view(np.int32).astype(np.int64), rows.owners
    # One sort of whole numbers that order as (row, value) do is several times as fast as lexsort.
    order = np.argsort((owners.astype(np.int64) << 32) + np.where(bits < 0, -(bits & 0x7FFFFFFF), bits), kind="stable")
    keep = np.empty(len(order), bool)
    keep[order] = np.arange(len(order)) - rows.starts[owners] < np.broadcast_to(most, len(rows))[owners]
    return keep


def at_most(rows: Rows, most: int | np.ndarray, row_keys: np.ndarray, column_keys: np.ndarray) -> np.ndarray:
    """A mask that keeps `most` entries of each longer row, chosen by the keys alone."""
    most = np.broadcast_to(most, len(rows))
    keep, long = np.ones(len(rows.columns), bool), np.flatnonzero(rows.lengths > most)
    cut = rows.take(long)
    luck = draw(0, "sample", row_keys[long][cut.owners], column_keys[cut.columns])
    keep[rows.entries_of(long)] = lowest(cut.with_values(luck), most[long])
    return keep
