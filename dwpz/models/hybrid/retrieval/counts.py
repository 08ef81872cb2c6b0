"""Item-to-item tables from the panel's events. Each keeps a bounded number of entries in a row."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from dwpz.models.events import Events
from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.histories import basket_firsts
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.largest import largest_products
from dwpz.numerics.rows import Rows, starts_of

_LARGEST_BASKET = 64  # of those that one transition may lead to


@dataclass(frozen=True)
class Similarity:
    rows: Annotated[Rows, Array("items, items", "sparse", "How strongly one item points to another.")]


def column_sums(rows: Rows) -> np.ndarray:
    return np.bincount(rows.columns, rows.values, rows.width).astype(np.float32)


def scale_rows(rows: Rows, scales: np.ndarray) -> Rows:
    return rows.with_values(rows.values * np.repeat(scales.astype(np.float32), rows.lengths))


def row_entries(counts: np.ndarray, config: RetrievalConfig) -> int:
    return min(config.row_entries, max(config.table_entries // max(int(np.count_nonzero(counts)), 1), 16))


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
    firsts = np.flatnonzero(basket_firsts(events))
    bounds, sizes = np.append(firsts, size), np.diff(firsts, append=size)
    sequence = Rows(
        events.starts, events.items, strengths * np.repeat(sizes**-0.5, sizes).astype(np.float32), events.width
    )
    counts = np.bincount(events.items, strengths, events.width)
    order = np.argsort(events.items.astype(np.uint16) if events.width <= 2**16 else events.items, kind="stable")
    starts = starts_of(np.bincount(events.items, minlength=events.width))
    basket_of, parts = np.repeat(np.arange(len(firsts), dtype=np.int32), sizes), []
    # 1 / gap, in a few flat pieces, is a sum of nested windows, each of which is one span of the events.
    reaches = [reach for reach in (1, 2, 4) if reach < steps] + [steps]
    heights = -np.diff(
        [2 / (inner + 1 + outer) for inner, outer in zip([0, *reaches], reaches, strict=False)], append=0
    )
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
    for first, last in pairwise(edges):
        some = slice(starts[first], starts[last])
        spans = np.stack([part[:, basket_of[order[some]]] for part in parts], axis=2).reshape(2, -1)
        weights = np.outer(sequence.values[order[some]], heights).ravel()
        left = Rows.from_lengths(np.diff(starts[first : last + 1]) * len(reaches), np.zeros(len(weights)), weights, 1)
        pieces.append(largest_products(left, sequence, scales, most, np.arange(first, last), spans))
    return Similarity(scale_rows(Rows.stack(pieces), (counts + 5) ** -0.7))


def attribute_demand(histories: Rows, attributes: Rows, config: RetrievalConfig) -> Similarity:
    """Attributes by items: an item's share among the people with that attribute, over its share among all, less 1."""
    totals = row_sums(histories, histories.values)
    sizes = np.bincount(attributes.columns, totals[attributes.owners], attributes.width)
    overall = column_sums(histories) / max(totals.sum(), 1e-9)
    groups, everything = attributes.transpose(), np.ones(histories.width)
    found = largest_products(groups, histories, everything, 4 * config.row_entries, np.full(len(groups), -1))
    expected = np.repeat(sizes, found.lengths) * overall[found.columns]
    # Five events' worth of doubt, so that a small group says little.
    return Similarity(found.with_values((found.values + 5) / (expected + 5) - 1))
