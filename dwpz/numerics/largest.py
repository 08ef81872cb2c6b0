"""Selects the largest of many numbers in linear time, and the largest entries of a sparse product."""

import numpy as np

from dwpz.numerics.jit import exactly, kernel
from dwpz.numerics.rows import Rows

BUCKETS = 512


@kernel
def select_largest(keys: np.ndarray, names: np.ndarray, size: int, tally: np.ndarray, chosen: np.ndarray) -> int:
    """Write the names of the largest of the first `size` keys to `chosen`, in no order, and return how many.

    Keys are the bits of float32 numbers that are not negative. Each round of this radix selection keeps the buckets
    that fit whole and looks closer at the one that does not. `keys` and `names` are overwritten.
    """
    filled = 0
    while size > len(chosen) - filled > 0:
        low = high = keys[0]
        for place in range(size):
            low = keys[place] if keys[place] < low else low
            high = keys[place] if keys[place] > high else high
        if low == high:
            break
        shift = 0
        while (high - low) >> shift >= BUCKETS:
            shift += 1
        for bucket in range(BUCKETS):
            tally[bucket] = 0
        for place in range(size):
            tally[np.uint32((keys[place] - low) >> shift)] += 1
        edge, room = BUCKETS - 1, len(chosen) - filled
        while tally[edge] < room:
            room -= tally[edge]
            edge -= 1
        left = 0
        for place in range(size):
            key, name = keys[place], names[place]
            bucket = (key - low) >> shift
            chosen[np.uint64(filled)], keys[np.uint64(left)], names[np.uint64(left)] = name, key, name
            filled += bucket > edge
            left += bucket == edge
        size = left
    for place in range(size):
        if filled < len(chosen):
            chosen[filled] = names[place]
            filled += 1
    return filled


@kernel
def add_row(
    columns: np.ndarray,
    values: np.ndarray,
    begin: int,
    end: int,
    weight: float,
    sums: np.ndarray,
    seen: np.ndarray,
    count: int,
) -> int:
    """Add a multiple of some entries to `sums`. `seen` lists the `count` sums that are not 0. Returns the new count."""
    for entry in range(np.uint64(begin), np.uint64(end)):
        column = np.uint32(columns[entry])
        before = sums[column]
        after = before + weight * values[entry]
        seen[np.uint64(count)] = column
        count += before == 0
        sums[column] = after if after != 0 else np.float32(1e-30)
    return count


@kernel
def _product(
    starts: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    skipped: np.ndarray,
    work: tuple[np.ndarray, ...],
    result: tuple[np.ndarray, np.ndarray, np.ndarray],
    most: int,
) -> None:
    (sums, scaled, keys, seen, names, tally), (lengths, found, largest), filled = work, result, 0
    for row in range(len(starts) - 1):
        count = 0
        for entry in range(starts[row], starts[row + 1]):
            count = add_row(columns, values, spans[0, entry], spans[1, entry], weights[entry], sums, seen, count)
        size = 0
        for place in range(count):
            column = np.uint32(seen[place])
            scaled[size], names[size] = sums[column] * scales[column], column
            size += (column != skipped[row]) & (scaled[size] > 1e-20)
        lengths[row] = select_largest(keys, names, size, tally, found[filled : filled + most])
        for place in range(filled, filled + lengths[row]):
            largest[place] = sums[found[place]] * scales[found[place]]
        filled += lengths[row]
        for place in range(count):
            sums[np.uint32(seen[place])] = 0.0


def largest_products(
    left: Rows,
    right: Rows,
    scales: np.ndarray,
    most: int,
    skipped: np.ndarray | None = None,
    spans: np.ndarray | None = None,
) -> Rows:
    """The `most` largest positive entries in each row of left @ right @ diag(scales), in no order.

    Each row leaves out its `skipped` column, by default that of the diagonal. `spans` is (2, entries of left): where
    each begins and ends among the entries of `right`, if not at a whole row.
    """
    width, room = right.width, max(len(left) * min(most, right.width), 1)
    spans = np.array([right.starts[left.columns], right.starts[left.columns + 1]]) if spans is None else spans
    skipped = np.arange(len(left)) if skipped is None else skipped
    scaled, integers = np.empty(width + 1, np.float32), np.empty((2, width + 1), np.int32)
    work = np.zeros(width, np.float32), scaled, scaled.view(np.int32), *integers, np.empty(BUCKETS, np.int32)
    lengths, found, largest = np.zeros(len(left), np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    _product(
        *(exactly(left.starts, np.int64), exactly(left.values, np.float32), exactly(spans, np.int64)),
        *(exactly(right.columns, np.int32), exactly(right.values, np.float32), exactly(scales, np.float32)),
        *(exactly(skipped, np.int64), work, (lengths, found, largest), most),
    )
    return Rows.from_lengths(lengths, found[: lengths.sum()].copy(), largest[: lengths.sum()].copy(), width)


def descending(rows: Rows) -> np.ndarray:
    """The entries, row after row, from the largest value to the least. Ties, and values under 0, keep their order."""
    firsts, shift = np.repeat(rows.starts[:-1], rows.lengths), int(rows.lengths.max(initial=1)).bit_length()
    bits = 0x7FFFFFFF - (np.maximum(rows.values, 0).view(np.int32) & 0x7FFFFFFF)
    keys = rows.owners.astype(np.int64) << 31 | bits
    if len(rows) << shift >= 2**32:
        return np.argsort(keys, kind="stable")
    # With its place in the last bits, a key needs only a plain sort, which is several times as fast.
    return firsts + (np.sort(keys << shift | np.arange(len(keys)) - firsts) & (1 << shift) - 1)
