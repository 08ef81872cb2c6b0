"""Which items are met together: the evidence for whether someone will come across an item at all."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.inputs import People
from dwpz.numerics.algebra import column_counts, inverse, row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.lanes import LANES
from dwpz.numerics.products import gram, strongest
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most
from dwpz.numerics.tiles import tile_count

_HEAD = 2048
_RIDGE = 70.0
_SMOOTH_RIDGE = 1000.0  # suits short histories
SMOOTH_HEAD, _SMOOTH_SOURCES = 512, 1024
_DAMPING = 0.25  # of heavy users
_NEAR = 32
_LONGEST = 256  # of a history, for counting pairs in it


@dataclass(frozen=True)
class Links:
    head: Annotated[np.ndarray, Array("head", "int32", "The most popular items.")]
    ridge: Annotated[np.ndarray, Array("head, targets", "float32", "EASE weights.")]
    near: Annotated[Rows, Array("items, items", "sparse", "Cosines.")]


def strengths(histories: Rows, like_at: float | None) -> Rows:
    """From 0.5 up. A like counts double, and repeated clicks count by their logarithm."""
    if like_at is None:
        return histories.with_values(0.5 + 0.5 * np.log(np.maximum(histories.values, 1)))
    return histories.with_values(np.where(histories.values >= np.float32(like_at), 1, 0.5))


def within(rows: Rows, head: np.ndarray) -> Rows:
    """Only the columns in `head`, numbered as it is."""
    place = np.full(rows.width, -1, np.int32)
    place[head] = np.arange(len(head))
    kept = rows.keep(place[rows.columns] >= 0)
    return Rows(kept.starts, place[kept.columns], kept.values, len(head))


def _regress_on_the_others(products: np.ndarray, ridge: float) -> np.ndarray:
    """Each column holds one item's weights on all the others."""
    weights = products.copy()
    # With many users the ridge grows too, which keeps near-twins within float32's reach.
    weights[np.diag_indices_from(weights)] += ridge * (1 + 1e-5 * products.diagonal())
    weights = inverse(weights)
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def build_links(data: People, item_keys: np.ndarray, like_at: float | None) -> Links:
    met, counts = strengths(data.histories, like_at), column_counts(data.histories)
    met = met.with_values(met.values * np.repeat((50 / (met.lengths + 10)) ** _DAMPING, met.lengths))
    head = np.argsort(-counts, kind="stable")[: min(_HEAD, np.count_nonzero(counts))].astype(np.int32)
    products = gram(within(met, head).transpose())
    tiles = tile_count(len(head[:SMOOTH_HEAD]) + len(head)) | 1  # odd, or rows would fight over the same cache lines
    ridge = np.zeros((len(head), LANES * tiles), np.float32)
    smooth = _regress_on_the_others(products[:_SMOOTH_SOURCES, :_SMOOTH_SOURCES], _SMOOTH_RIDGE)[:, :SMOOTH_HEAD]
    ridge[: len(smooth), : smooth.shape[1]] = smooth
    ridge[:, smooth.shape[1] :][:, : len(head)] = _regress_on_the_others(products, _RIDGE)

    audiences = met.keep(at_most(met, _LONGEST, data.keys, item_keys)).transpose()
    sizes = np.sqrt(row_sums(audiences, audiences.values**2) + 3)
    near = strongest(audiences.with_values(audiences.values / np.repeat(sizes, audiences.lengths)), _NEAR)
    return Links(head, ridge, near)
