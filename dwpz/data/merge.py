"""New snapshots from old ones: with tonight's data added, or with users erased."""

import logging
from dataclasses import replace

import numpy as np

from dwpz.data.ids import positions, sorted_union, text_array
from dwpz.data.snapshot import NO_TIME, Column, Ids, Snapshot, spread
from dwpz.errors import InputError
from dwpz.numerics.rows import Rows

log = logging.getLogger(__name__)


def without_users(snapshot: Snapshot, mask: np.ndarray) -> Snapshot:
    """Drop the marked users and their ratings. Items stay, but a grouped table's rows go with their set."""
    if not mask.any():
        return snapshot
    kept, data = np.flatnonzero(~mask), snapshot.data
    snapshot = replace(
        snapshot,
        ids=replace(snapshot.ids, users=snapshot.ids.users[kept]),
        data=replace(data, ratings=data.ratings.take(kept), user_keys=data.user_keys[kept]),
        times=None if snapshot.times is None else snapshot.times[data.ratings.entries_of(kept)],
    )
    return _without_loose_rows(snapshot) if data.feedback == "classes" else snapshot


def _without_loose_rows(snapshot: Snapshot) -> Snapshot:
    ids, data = snapshot.ids, snapshot.data
    kept, renumbered = np.unique(data.ratings.columns, return_inverse=True)
    return replace(
        snapshot,
        ids=replace(ids, items=ids.items[kept], titles=ids.titles[kept]),
        data=replace(
            data,
            ratings=replace(data.ratings, columns=renumbered.astype(np.int32), width=len(kept)),
            item_keys=data.item_keys[kept],
            groups=None if data.groups is None else data.groups[kept],
        ),
        columns=tuple(replace(column, values=column.values[kept]) for column in snapshot.columns),
    )


def appended(old: Snapshot, new: Snapshot) -> Snapshot:
    """A newer rating replaces an older one, and clicks add up. Appending the same data again changes nothing."""
    _check_alike(old, new)
    users, items = sorted_union(old.ids.users, new.ids.users), sorted_union(old.ids.items, new.ids.items)
    user_places = [positions(users, side.ids.users) for side in (old, new)]
    item_places = [positions(items, side.ids.items) for side in (old, new)]
    old_pairs, new_pairs = (
        user_at[side.data.ratings.owners] * len(items) + item_at[side.data.ratings.columns]
        for side, user_at, item_at in zip((old, new), user_places, item_places, strict=True)
    )
    pairs, values, times = _merged_ratings(old, old_pairs, new, new_pairs)
    owners, columns = np.divmod(pairs, len(items))
    user_keys, item_keys = np.zeros(len(users), np.uint64), np.zeros(len(items), np.uint64)
    for side, user_at, item_at in zip((old, new), user_places, item_places, strict=True):
        user_keys[user_at], item_keys[item_at] = side.data.user_keys, side.data.item_keys
    ratings = Rows.from_lengths(np.bincount(owners, minlength=len(users)), columns, values, len(items))
    titles = _overlaid([old.ids.titles, new.ids.titles], item_places, len(items))
    return Snapshot(
        Ids(text_array(users), text_array(items), titles),
        replace(old.data, ratings=ratings, user_keys=user_keys, item_keys=item_keys),
        times if (times != NO_TIME).any() else None,
        _merged_columns(old, new, item_places, len(items)),
        tuple(sorted({*old.click_batches, *new.click_batches})),
    )


def _check_alike(old: Snapshot, new: Snapshot) -> None:
    before, after = old.data.ratings.values, new.data.ratings.values
    remedy = "Check the file, or ingest everything again without --append."
    if old.data.feedback != new.data.feedback:
        raise InputError(f"The store holds {old.data.feedback}, but the new rows are {new.data.feedback}. {remedy}")
    if old.data.feedback == "ratings" and len(before) >= 1000:
        outside = np.count_nonzero((after < before.min()) | (after > before.max()))
        if outside >= max(20, 0.2 * len(after)):
            raise InputError(
                f"The new ratings run from {after.min():g} to {after.max():g}, but the store's run from "
                f"{before.min():g} to {before.max():g}: they are on another scale. {remedy}"
            )


def _times_of(snapshot: Snapshot) -> np.ndarray:
    return np.full(len(snapshot.data.ratings.values), NO_TIME) if snapshot.times is None else snapshot.times.copy()


def _merged_ratings(
    old: Snapshot, old_pairs: np.ndarray, new: Snapshot, new_pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both lists of pairs ascend, and so does the result."""
    values, times, new_times = old.data.ratings.values.copy(), _times_of(old), _times_of(new)
    if set(new.click_batches) & set(old.click_batches):
        log.info("These clicks are already in the store")
        return old_pairs, values, times
    places = np.searchsorted(old_pairs, new_pairs)
    met = np.append(old_pairs, -1)[places] == new_pairs
    at, arriving, when = places[met], new.data.ratings.values[met], new_times[met]
    if old.data.feedback == "clicks":
        values[at] += arriving
    else:
        wins = (when >= times[at]) | (when == NO_TIME)
        changed = np.count_nonzero(wins & (values[at] != arriving))
        log.info("%s rating(s) are new and %s changed", f"{np.count_nonzero(~met):,}", f"{changed:,}")
        values[at[wins]] = arriving[wins]
    times[at] = np.maximum(times[at], when)
    at = places[~met]
    return (
        np.insert(old_pairs, at, new_pairs[~met]),
        np.insert(values, at, new.data.ratings.values[~met]),
        np.insert(times, at, new_times[~met]),
    )


def _overlaid(layers: list[np.ndarray], places: list[np.ndarray], length: int) -> np.ndarray:
    """The second layer over the first, which shows through its gaps."""
    values, above = spread(layers[0], places[0], length), layers[1]
    filled = ~np.isnan(above) if above.dtype.kind == "f" else above != ""
    filled = filled.any(axis=1) if filled.ndim == 2 else filled
    values[places[1][filled]] = above[filled]
    return values


def _merged_columns(old: Snapshot, new: Snapshot, places: list[np.ndarray], length: int) -> tuple[Column, ...]:
    merged = {column.name: replace(column, values=spread(column.values, places[0], length)) for column in old.columns}
    for column in new.columns:
        before = merged.get(column.name)
        if before is None:
            merged[column.name] = replace(column, values=spread(column.values, places[1], length))
        elif (before.values.dtype.kind, before.values.shape[1:]) == (column.values.dtype.kind, column.values.shape[1:]):
            values = _overlaid([before.values, column.values], [np.arange(length), places[1]], length)
            merged[column.name] = replace(column, values=values)
        elif column.values.size:
            raise InputError(
                f"Item column {column.name!r} is of another kind or length in the store. Ingest without --append."
            )
    return tuple(merged[name] for name in sorted(merged))
