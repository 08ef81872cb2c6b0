"""Keeps appended clicks from being counted twice, though a snapshot holds only each pair's count and last time."""

from hashlib import blake2b

import numpy as np
import polars as pl

from dwpz.data.ids import positions
from dwpz.data.snapshot import NO_TIME, Snapshot


def digest(*arrays: np.ndarray | None) -> str:
    """Names a batch of clicks by its content, so that it is known again in any form."""
    return blake2b(b"".join(array.tobytes() for array in arrays if array is not None), digest_size=16).hexdigest()


def already_counted(
    stored: Snapshot, users: pl.Series, items: pl.Series, pairs: np.ndarray, place: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Marks the clicks of an export that overlaps the stored ones: up to a pair's last stored click, if it has that.

    Click `n` is of `pairs[place[n]]`, which is `user * len(items) + item`, at `times[n]`.
    """
    if stored.times is None:
        return np.zeros(len(times), bool)
    rows = stored.data.ratings
    user = positions(stored.ids.users, users)[pairs // len(items)]
    item = positions(stored.ids.items, items)[pairs % len(items)]
    stored_pairs, wanted = rows.owners.astype(np.int64) * rows.width + rows.columns, user * rows.width + item
    found = np.searchsorted(stored_pairs, wanted).clip(max=len(stored_pairs) - 1)
    last = np.where((stored_pairs[found] == wanted) & (item >= 0), stored.times[found], NO_TIME)[place]
    overlaps = np.bincount(place, (times == last) & (last != NO_TIME), len(pairs)) > 0
    return overlaps[place] & (times <= last)
