"""Sums over rows of sparse tables: for the whole catalogue, to find candidates, or for given items alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.numerics.algebra import RowArrays
from dwpz.numerics.jit import exactly, kernel
from dwpz.numerics.largest import BUCKETS, add_row, select_largest
from dwpz.numerics.rows import Rows

_MOST_TERMS = 12
WINDOWS = 4
SHARPENED, STRONGEST = WINDOWS, WINDOWS + 1  # the rows of `table_sums` that follow those of the windows


@dataclass(frozen=True)
class TableQuery:
    """Which rows of one table count for each person, and how much in each window on their history."""

    table: Rows
    rows: Rows  # people by the table's rows
    weights: np.ndarray  # (WINDOWS, entries) float32


@kernel
def _search(
    tables: tuple[tuple[np.ndarray, ...], ...],
    queries: tuple[tuple[np.ndarray, ...], ...],
    demand: tuple[np.ndarray, ...],
    excluded: tuple[tuple[np.ndarray, np.ndarray], ...],
    work: tuple[np.ndarray, ...],
    chosen: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`open_` is 1 for an item that is allowed, and 2 while it is allowed but excluded for the person in hand."""
    (all_shares, orders, kinds, open_), (sums, scores, keys, seen, names, tally) = demand, work
    for person in range(len(chosen)):
        count, wanted, shares, popular = 0, chosen.shape[1], all_shares[kinds[person]], orders[kinds[person]]
        for which in range(len(tables)):
            (starts, columns, values), (query_starts, rows, weights) = tables[which], queries[which]
            for entry in range(query_starts[person], query_starts[person + 1]):
                row = rows[entry]
                count = add_row(columns, values, starts[row], starts[row + 1], weights[entry], sums, seen, count)
        for starts, columns in excluded:
            for entry in range(starts[person], starts[person + 1]):
                open_[columns[entry]] = 2 if open_[columns[entry]] else 0
        for item in popular:
            wanted -= open_[item] == 1
            seen[count] = item
            count += sums[item] == 0
            if wanted == 0:
                break
        size = 0
        for place in range(count):
            item = np.uint32(seen[place])
            total = sums[item] + shares[item]
            scores[np.uint64(size)], names[np.uint64(size)] = total if total > 0 else np.float32(0), item
            size += open_[item] == 1
        for place in range(select_largest(keys, names, size, tally, chosen[person])):
            totals[person, place] = sums[chosen[person, place]] + shares[chosen[person, place]]
        for place in range(count):
            sums[np.uint32(seen[place])] = 0.0
        for starts, columns in excluded:
            for entry in range(starts[person], starts[person + 1]):
                open_[columns[entry]] = 1 if open_[columns[entry]] else 0


def _arrays(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return exactly(rows.starts, np.int64), exactly(rows.columns, np.int32), exactly(rows.values, np.float32)


def search(
    terms: Sequence[tuple[Rows, Rows]],
    shares: np.ndarray,
    orders: np.ndarray,
    kinds: np.ndarray,
    allowed: np.ndarray | None,
    excluded: tuple[Rows, Rows],
    count: int,
) -> Rows:
    """People by items: the `count` items with the most of `shares` plus, for each term, its people by rows @ its table.

    Each person reads the row of `shares` that `kinds` names. `orders` lists the items of each row, largest share first.
    """
    people, width = len(kinds), shares.shape[1]
    orders = orders if allowed is None else orders[allowed[orders]].reshape(len(orders), -1)
    # Always as many terms, so that the kernel is compiled once.
    terms = [*terms, *[(Rows.empty(people, 0), Rows.empty(0, width))] * (_MOST_TERMS - len(terms))]
    chosen = np.full((people, min(count, width)), -1, np.int32)
    totals = np.empty(chosen.shape, np.float32)
    scores, integers = np.empty(width + 1, np.float32), np.empty((2, width + 1), np.int32)
    _search(
        tuple(_arrays(table) for _, table in terms),
        tuple(_arrays(rows) for rows, _ in terms),
        (shares, orders, kinds, np.ones(width, np.int8) if allowed is None else allowed.astype(np.int8)),
        tuple(_arrays(rows)[:2] for rows in excluded),
        (np.zeros(width, np.float32), scores, scores.view(np.int32), *integers, np.empty(BUCKETS, np.int32)),
        chosen,
        totals,
    )
    found = chosen >= 0
    return Rows.from_lengths(found.sum(axis=1), chosen[found], totals[found], width)


@kernel
def _collect(
    table: tuple[np.ndarray, np.ndarray, np.ndarray],
    query: tuple[np.ndarray, np.ndarray, np.ndarray],
    windows: np.ndarray,
    asked: tuple[np.ndarray, np.ndarray],
    slots: np.ndarray,
    hits: np.ndarray,
    sums: np.ndarray,
    strongest: np.ndarray,
) -> None:
    (starts, columns, values), (query_starts, rows, mixed), (asked_starts, items) = table, query, asked
    for person in range(len(query_starts) - 1):
        for entry in range(asked_starts[person], asked_starts[person + 1]):
            slots[items[entry]] = entry
        for entry in range(query_starts[person], query_starts[person + 1]):
            count, row = np.uint64(0), rows[entry]
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                hits[count] = at  # a branch here would be mispredicted all the time
                count += np.uint64(slots[np.uint32(columns[at])] >= 0)
            a, b, c, d, weight = (
                windows[0, entry],
                windows[1, entry],
                windows[2, entry],
                windows[3, entry],
                mixed[entry],
            )
            for hit in range(count):
                slot, value = np.uint32(slots[np.uint32(columns[hits[hit]])]), values[hits[hit]]
                sums[slot, 0] += a * value
                sums[slot, 1] += b * value
                sums[slot, 2] += c * value
                sums[slot, 3] += d * value
                sums[slot, SHARPENED] += a * value * value
                better = weight * value > sums[slot, STRONGEST]
                sums[slot, STRONGEST] = weight * value if better else sums[slot, STRONGEST]
                strongest[slot] = row if better else strongest[slot]
        for entry in range(asked_starts[person], asked_starts[person + 1]):
            slots[items[entry]] = -1


def table_sums(query: TableQuery, asked: Rows) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of `asked`, where no row holds an item twice: its sums, and the row that did most for it, or -1.

    The sums are (WINDOWS + 2, entries): one for each window, the first window's sum of squares, and the largest term
    under the values of `query.rows`.
    """
    sums, strongest = np.zeros((len(asked.columns), WINDOWS + 2), np.float32), np.full(len(asked.columns), -1, np.int32)
    rows = query.rows.columns
    longest = (query.table.starts[rows + 1] - query.table.starts[rows]).max(initial=0)  # a row may repeat an item
    scratch = np.full(asked.width, -1, np.int32), np.empty(longest + 1, np.uint64)
    _collect(_arrays(query.table), _arrays(query.rows), query.weights, _arrays(asked)[:2], *scratch, sums, strongest)
    return sums.T.copy(), strongest


@kernel
def _locate(
    starts: np.ndarray,
    items: np.ndarray,
    asked_starts: np.ndarray,
    asked: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    for person in range(len(starts) - 1):
        for entry in range(starts[person], starts[person + 1]):
            slots[items[entry]] = entry
        for entry in range(asked_starts[person], asked_starts[person + 1]):
            out[entry] = slots[asked[entry]] if slots[asked[entry]] >= starts[person] else -1


def locate(rows: Rows, asked: Rows) -> np.ndarray:
    """For each entry of `asked`, the entry of `rows` with the same row and column, or -1."""
    out = np.empty(len(asked.columns), np.int64)
    _locate(*_arrays(rows)[:2], *_arrays(asked)[:2], np.full(asked.width, -1), out)
    return out


@kernel
def _pull(table: RowArrays, own: RowArrays, asked: RowArrays, dense: np.ndarray, out: np.ndarray) -> None:
    starts, columns, values = table
    for person in range(len(own.starts) - 1):
        for entry in range(own.starts[person], own.starts[person + 1]):
            item, weight = own.columns[entry], own.values[entry]
            dense[item, 0] = weight
            for at in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                dense[np.uint32(columns[at]), 1] += weight * values[at]
        for entry in range(asked.starts[person], asked.starts[person + 1]):
            item, direct, indirect = asked.columns[entry], np.float32(0), np.float32(0)
            for at in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                direct += values[at] * dense[np.uint32(columns[at]), 0]
                indirect += values[at] * dense[np.uint32(columns[at]), 1]
            out[0, entry], out[1, entry] = direct, indirect
        for entry in range(own.starts[person], own.starts[person + 1]):
            item = own.columns[entry]
            dense[item, 0] = 0.0
            for at in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                dense[np.uint32(columns[at]), 1] = 0.0


def reverse_sums(table: Rows, own: Rows, asked: Rows) -> np.ndarray:
    """(2, asked entries): how strongly an item's own row points to the person's items, and to what those point to."""
    out = np.empty((2, len(asked.columns)), np.float32)
    _pull(*(RowArrays(*_arrays(rows)) for rows in (table, own, asked)), np.zeros((table.width, 2), np.float32), out)
    return out
