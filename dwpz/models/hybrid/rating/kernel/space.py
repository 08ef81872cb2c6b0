"""Where items lie for the kernel. Each block of coordinates, each column of terms, and time have one bandwidth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwpz.models.hybrid.rating.base.features import ScaledContent
from dwpz.models.hybrid.rating.base.model import BaseModel
from dwpz.models.inputs import Content
from dwpz.numerics.algebra import side_by_side
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import principal_axes

_COMMON_SHARE, _MOST_COMMON = 0.02, 128


class KernelFeature(NamedTuple):
    name: str
    sharpness: float  # a first guess at 1 / (2 bandwidth**2)
    from_ratings: bool = False


@dataclass(frozen=True)
class ItemSpace:
    """Two unrelated items are about 1 apart in every block."""

    features: tuple[KernelFeature, ...]  # the dense blocks, then time if there is a clock, then the columns of terms
    coordinates: np.ndarray  # (items, dimensions) float32. The last dimension is left for time, if there is a clock.
    ends: np.ndarray  # (dense blocks,) int64: where each block's dimensions end
    timed: bool
    terms: Rows  # items by terms; the squared distance in their block is 1 - cosine
    term_blocks: np.ndarray  # (terms,) int32
    slots: np.ndarray  # (terms,) int32: the commonest terms are numbered from 0, and the others are -1


def _standardised(block: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = block - shares @ block
    return centred / np.sqrt(2 * (shares @ centred**2).sum() + np.float32(1e-9))


def _slots(terms: Rows, shares: np.ndarray) -> np.ndarray:
    frequencies = np.bincount(terms.columns, np.repeat(shares, terms.lengths), terms.width)
    common = np.argsort(-frequencies, kind="stable")[: min(_MOST_COMMON, int(np.sum(frequencies > _COMMON_SHARE)))]
    slots = np.full(terms.width, -1, np.int32)
    slots[common] = np.arange(len(common))
    return slots


def build_space(
    base: BaseModel,
    content: Content,
    scaled: ScaledContent,
    taste_axes: int,
    timed: bool,
    copies: np.ndarray | None = None,
) -> ItemSpace:
    """Blocks are scaled for the items that people really rate. `copies` gives the content of any extra items."""
    shares = ((base.counts + 0.1) / (base.counts + 0.1).sum()).astype(np.float32)
    items, own = base.factorization.items, np.arange(len(scaled.numbers))
    rows = own if copies is None else np.append(own, copies)
    tastes = _standardised(items.mean[:, 1:] * np.sqrt(base.factorization.user_prior.variance[1:]), shares)
    tastes = tastes @ principal_axes(tastes.T @ (tastes * shares[:, None]))[0][:, :taste_axes]
    each_number, each_text = min(0.3, 2 / max(len(content.number_names), 1)), min(1.0, 3 / max(len(content.terms), 1))
    dense = [
        (KernelFeature("audience", 1.0, from_ratings=True), base.audience),
        (KernelFeature("taste", 0.7, from_ratings=True), tastes),
        (KernelFeature("average rating", 0.15, from_ratings=True), items.bias[:, None]),
        (KernelFeature("popularity", 0.2, from_ratings=True), base.popularity[:, None]),
        *(
            (KernelFeature(name, each_number), column[rows, None])
            for name, column in zip(content.number_names, scaled.numbers.T, strict=True)
        ),
        *(
            (KernelFeature(one.name, 1.0), vectors[rows])
            for one, vectors in zip(content.embeddings, scaled.embeddings, strict=True)
        ),
        *([(KernelFeature("time", 0.25), np.zeros((len(rows), 1), np.float32))] if timed else []),
    ]
    terms = side_by_side([Rows.empty(len(own), 0), *(column.weights for column in content.terms)])
    terms, widths = terms if copies is None else terms.take(rows), [column.weights.width for column in content.terms]
    return ItemSpace(
        (*(feature for feature, _ in dense), *(KernelFeature(column.name, each_text) for column in content.terms)),
        np.hstack([_standardised(block, shares) for _, block in dense], dtype=np.float32),
        np.cumsum([block.shape[1] for _, block in dense]),
        timed,
        terms,
        np.repeat(np.arange(len(widths), dtype=np.int32) + np.int32(len(dense)), widths),
        _slots(terms, shares),
    )
