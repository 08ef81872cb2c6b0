"""Item-to-item tables from the panel's events. Each keeps a bounded number of entries in a row."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.events import Events
from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel
from dwpz.numerics.largest import largest_products
from dwpz.numerics.rows import Rows, starts_of

_LARGEST_BASKET = 64  # of those that one transition may lead to
_RIDGE_PAIRS = 400_000_000  # bounds the time to count co-occurrence among the most popular items


@dataclass(frozen=True)
class Similarity:
    rows: Annotated[Rows, Array("items, items", "sparse", "How strongly one item points to another.")]


def column_sums(rows: Rows) -> np.ndarray:
    return np.bincount(rows.columns, rows.values, rows.width).astype(np.float32)


def scale_rows(rows: Rows, scales: np.ndarray) -> Rows:
    return rows.with_values(rows.values * np.repeat(scales.astype(np.float32), rows.lengths))


def row_entries(counts: np.ndarray, config: RetrievalConfig) -> int:
    return min(config.row_entries, max(config.table_entries // max(np.count_nonzero(counts), 1), 16))


def _discounts(counts: np.ndarray, power: float, shuffle: np.ndarray) -> np.ndarray:
    return (counts + 5) ** -power * (1 + 1e-3 * shuffle)


def cooccurrence(histories: Rows, shuffle: np.ndarray, config: RetrievalConfig) -> Similarity:
    """The normalised item-to-item sum of GF-CF (Shen et al., 2021): a long history counts for less."""
    counts = column_sums(histories)
    holders = scale_rows(histories, (histories.lengths + 10.0) ** -0.8).transpose()
    found = largest_products(holders, histories, _discounts(counts, 0.5, shuffle), row_entries(counts, config))
    return Similarity(scale_rows(found, (counts + 5) ** -0.6))


def transitions(
    events: Events, strengths: np.ndarray, steps: int, direction: int, shuffle: np.ndarray, config: RetrievalConfig
) -> Similarity:
    """What comes within `steps` events after an item (direction 1) or before it (-1), weighted by 1 / gap.

    A basket has no order, so it is reached whole or not at all, and its items share one weight.
    """
    size, owners = len(events.items), events.owners
    firsts = np.flatnonzero((np.diff(events.baskets, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0))
    bounds, sizes = np.append(firsts, size), np.diff(firsts, append=size)
    sequence = Rows(
        events.starts, events.items, strengths * np.repeat(sizes**-0.5, sizes).astype(np.float32), events.width
    )
    counts = np.bincount(events.items, strengths, events.width)
    order = np.argsort(events.items.astype(np.uint16) if events.width <= 2**16 else events.items, kind="stable")
    starts = starts_of(np.bincount(events.items, minlength=events.width))
    baskets, parts = np.repeat(np.arange(len(firsts), dtype=np.int32), sizes)[order], []
    # 1 / gap is a sum of nested windows, each of which is one span of the events.
    reaches = [reach for reach in (1, 2, 4) if reach < steps] + [steps]
    heights = -np.diff(
        [2 / (inner + 1 + outer) for inner, outer in zip([0, *reaches], reaches, strict=False)], append=0
    )
    basket_of = np.repeat(np.arange(len(firsts)), sizes)
    for reach in reaches:
        if direction > 0:
            edge = bounds[1:]
            far = bounds[basket_of[np.minimum(edge + reach, events.starts[1:][owners[firsts]]) - 1] + 1]
            parts.append(np.array([edge, np.where(far - edge > _LARGEST_BASKET, edge, far)]))
        else:
            far = bounds[basket_of[np.maximum(firsts - reach, events.starts[owners[firsts]])]]
            parts.append(np.array([np.where(firsts - far > _LARGEST_BASKET, firsts, far), firsts]))
    pieces, scales, most = [], _discounts(counts, 0.3, shuffle), row_entries(counts, config)
    edges = np.unique([*np.searchsorted(starts, np.arange(0, size, 250_000)), 0, events.width])
    for first, last in zip(edges[:-1], edges[1:], strict=True):
        some = slice(starts[first], starts[last])
        spans = np.stack([part[:, baskets[some]] for part in parts], axis=2).reshape(2, -1)
        weights = np.outer(sequence.values[order[some]], heights).ravel()
        left = Rows.from_lengths(np.diff(starts[first : last + 1]) * len(reaches), np.zeros(len(weights)), weights, 1)
        pieces.append(largest_products(left, sequence, scales, most, np.arange(first, last), spans))
    return Similarity(scale_rows(Rows.stack(pieces), (counts + 5) ** -0.7))


@kernel
def _add_pairs(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, across: tuple, gram: np.ndarray) -> None:
    """The lower triangle of rows @ rows.T. The columns of `across`, which is the transpose, ascend."""
    across_starts, across_columns, across_values = across
    for row in range(len(gram)):
        for entry in range(starts[row], starts[row + 1]):
            value, column = values[entry], columns[entry]
            for other in range(np.uint64(across_starts[column]), np.uint64(across_starts[column + 1])):
                if across_columns[other] > row:
                    break
                gram[row, np.uint32(across_columns[other])] += value * across_values[other]


def ridge(histories: Rows, shuffle: np.ndarray, config: RetrievalConfig) -> Similarity:
    """Steck's EASE among the most popular items: each is regressed on the others. Small weights are dropped."""
    from scipy.linalg import lapack

    counts, width = np.bincount(histories.columns, minlength=histories.width), histories.width
    head = np.sort(np.argsort(-counts - shuffle)[: min(config.ridge_items, np.count_nonzero(counts > 4))])
    if len(head) < 2:
        return Similarity(Rows.empty(width, width))
    damped = scale_rows(histories, (50 / (histories.lengths + 10)) ** 0.25).csr()[:, head]
    damped = damped[: max(np.searchsorted(np.cumsum(np.diff(damped.indptr) ** 2.0), _RIDGE_PAIRS), 1)]
    holders, gram = Rows.from_csr(damped.T.tocsr()), np.zeros((len(head), len(head)), np.float32)
    across = holders.transpose()
    _add_pairs(holders.starts, holders.columns, holders.values, (across.starts, across.columns, across.values), gram)
    # With many users the penalty grows too, which keeps near-twins within float32's reach.
    gram[np.diag_indices_from(gram)] += config.ridge_penalty * (1 + 1e-5 * gram.diagonal())
    weights = lapack.spotri(lapack.spotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0].T
    diagonal = weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    weights = (weights + weights.T) / -diagonal
    most = min(config.ridge_entries, len(head))
    kept = np.sort(np.argpartition(-np.abs(weights), most - 1, axis=1)[:, :most], axis=1)
    lengths = np.bincount(head, minlength=width) * most
    return Similarity(
        Rows.from_lengths(lengths, head[kept].ravel(), np.take_along_axis(weights, kept, 1).ravel(), width)
    )


def attribute_demand(histories: Rows, attributes: Rows, config: RetrievalConfig) -> Similarity:
    """Attributes by items: how far an item's share among the people with that attribute passes its share among all."""
    totals = row_sums(histories, histories.values)
    sizes = np.bincount(attributes.columns, totals[attributes.owners], attributes.width)
    overall = column_sums(histories) / max(totals.sum(), 1e-9)
    groups, everything = attributes.transpose(), np.ones(histories.width)
    found = largest_products(groups, histories, everything, 4 * config.row_entries, np.full(len(groups), -1))
    expected = np.repeat(sizes, found.lengths) * overall[found.columns]
    # Five events' worth of doubt, so that a small group says little.
    return Similarity(found.with_values(overall[found.columns] * ((found.values + 5) / (expected + 5) - 1)))
