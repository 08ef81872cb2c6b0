"""Items' content as sparse vectors, their content neighbours, and what content predicts of an item with no events."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.counts import scale_rows
from dwpz.models.hybrid.retrieval.factors import ItemVectors
from dwpz.models.inputs import Content
from dwpz.numerics.algebra import as_rows, row_sums, side_by_side, times, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES
from dwpz.numerics.largest import largest_products
from dwpz.numerics.neighbours import build_index, search
from dwpz.numerics.quantiles import QuantileScale
from dwpz.numerics.rows import Rows

_KNOTS = 12  # of the piecewise linear basis for a number
_BLOCKS_A_KIND = 3
_EMBEDDING_AXES = 48
_RIDGE_PENALTY, _RIDGE_STEPS = 0.5, 12


@dataclass(frozen=True)
class ContentVectors:
    vectors: Annotated[Rows, Array("items, terms", "sparse", "All columns side by side, of length 1 at most.")]
    neighbours: Annotated[Rows, Array("items, items", "sparse", "The similarity of each item's nearest by content.")]
    bounds: tuple[int, ...]  # between the blocks of the vectors that are compared separately


@dataclass(frozen=True)
class ExpectedAudience:
    vectors: Annotated[np.ndarray, Array("items, dimensions", "float32", "The leading factors, from content.")]
    popularity: Annotated[np.ndarray, Array("items", "float32", "The logarithm of the item's users, from content.")]
    appeal: Annotated[np.ndarray, Array("items", "float32", "The share of likes less the average, from content.")]


def _curve(column: np.ndarray) -> Rows:
    knots = QuantileScale.of(column).quantiles(column)[:, None] * (_KNOTS - 1)
    return as_rows(unit(np.maximum(0, 1 - np.abs(knots - np.arange(_KNOTS)) / 1.5)) * ~np.isnan(column)[:, None])


def _reduced(vectors: np.ndarray) -> np.ndarray:
    known = np.any(vectors, axis=1, keepdims=True)
    centred = (vectors - vectors.sum(axis=0) / np.float32(max(known.sum(), 1))) * known
    return unit(centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_EMBEDDING_AXES])


@kernel
def _overlaps(
    starts: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    asked_starts: np.ndarray,
    asked: np.ndarray,
    vectors: tuple[np.ndarray, np.ndarray, np.ndarray],
    profile: np.ndarray,
    out: np.ndarray,
) -> None:
    term_starts, terms, values = vectors
    for person in range(len(starts) - 1):
        for entry in range(starts[person], starts[person + 1]):
            first, second = weights[0, entry], weights[1, entry]
            for at in range(np.uint64(term_starts[items[entry]]), np.uint64(term_starts[items[entry] + 1])):
                profile[np.uint32(terms[at]), 0] += first * values[at]
                profile[np.uint32(terms[at]), 1] += second * values[at]
        for entry in range(asked_starts[person], asked_starts[person + 1]):
            first = second = np.float32(0)
            for at in range(np.uint64(term_starts[asked[entry]]), np.uint64(term_starts[asked[entry] + 1])):
                first += profile[np.uint32(terms[at]), 0] * values[at]
                second += profile[np.uint32(terms[at]), 1] * values[at]
            out[0, entry], out[1, entry] = first, second
        for entry in range(starts[person], starts[person + 1]):
            for at in range(np.uint64(term_starts[items[entry]]), np.uint64(term_starts[items[entry] + 1])):
                profile[np.uint32(terms[at]), 0] = profile[np.uint32(terms[at]), 1] = 0


def overlaps(own: Rows, weights: np.ndarray, asked: Rows, vectors: Rows) -> np.ndarray:
    """(2, asked entries): the dot product of an item's content with two weighted sums of the person's own items."""
    out, profile = np.empty((2, len(asked.columns)), np.float32), np.zeros((vectors.width, 2), np.float32)
    terms = vectors.starts, vectors.columns, vectors.values
    _overlaps(own.starts, own.columns, weights, asked.starts, asked.columns, terms, profile, out)
    return out


def _sharing_terms(terms: Rows, shuffle: np.ndarray, config: RetrievalConfig) -> Rows:
    """Rare terms count for most, so that a sequel finds its series before the rest of its genre."""
    counts = np.bincount(terms.columns, minlength=terms.width)[terms.columns].astype(np.float32)
    rarity = (4 / (counts + 2)) ** 0.25
    terms = terms.with_values(terms.values * rarity)
    sampled = terms.keep(shuffle[terms.owners] * counts <= config.term_items)
    return largest_products(terms, sampled.transpose(), 1 + 1e-3 * shuffle, config.content_neighbours)


def content_vectors(content: Content, shuffle: np.ndarray, config: RetrievalConfig) -> ContentVectors:
    items, embeddings = len(shuffle), [_reduced(embedding.vectors) for embedding in content.embeddings]
    words, numbers = [terms.weights for terms in content.terms], [_curve(column) for column in content.numbers.T]
    # Many numeric columns together count as much as one column of text.
    numbers = [curve.with_values(curve.values * len(numbers) ** -0.5) for curve in numbers]
    vectors = side_by_side([Rows.empty(items, 0), *words, *numbers, *map(as_rows, embeddings)])
    scales = (row_sums(vectors, vectors.values**2) + 1e-6) ** -0.5
    terms = scale_rows(side_by_side([Rows.empty(items, 0), *words, *numbers]), scales)
    neighbours = _sharing_terms(terms, shuffle, config)
    if embeddings:
        joined = unit(np.hstack(embeddings))
        found, closeness = search(build_index(joined), joined, config.content_neighbours // 2 + 1)
        kept = (found != np.arange(items)[:, None]) & (closeness > 0)
        near = Rows.from_lengths(kept.sum(axis=1), found[kept], closeness[kept] ** 2 / (1 + len(words)), items)
        neighbours = Rows.from_csr(neighbours.csr() + near.csr())
    # Each kind of column has a few blocks at most: its last takes in all that remain.
    bounds = [0]
    for widths in ([one.width for one in words], [one.width for one in numbers], [one.shape[1] for one in embeddings]):
        ends = (bounds[-1] + np.cumsum(widths)).tolist()
        bounds += [*ends[:-1][: _BLOCKS_A_KIND - 1], *ends[-1:]]
    return ContentVectors(scale_rows(vectors, scales), neighbours, tuple(bounds))


def predict_from_content(
    content: Rows, factors: ItemVectors, counts: np.ndarray, appeal: np.ndarray
) -> ExpectedAudience:
    """A ridge regression by conjugate gradients, fitted on the items that have events."""
    known, logs = (counts > 0).astype(np.float32), np.log1p(counts)
    level = np.float32((logs * known).sum() / max(known.sum(), 1))
    targets = np.column_stack([logs - level, appeal, unit(factors.vectors[:, : LANES - 2])]).astype(np.float32)
    trust = np.column_stack([known, np.tile((counts / (counts + 10))[:, None], LANES - 1)]).astype(np.float32)
    across = content.transpose()
    conditioner = 1 / (times(across.with_values(across.values**2), trust) + np.float32(_RIDGE_PENALTY))
    residual, fitted = times(across, trust * targets), np.zeros_like(targets)
    direction, previous = np.zeros_like(residual), np.ones(LANES, np.float32)
    for _ in range(_RIDGE_STEPS):
        descent = conditioner * residual
        progress = np.einsum("ij,ij->j", residual, descent)
        direction = descent + direction * (progress / previous)
        moved = times(content, direction)
        curved = times(across, trust * moved) + np.float32(_RIDGE_PENALTY) * direction
        length = progress / np.maximum(np.einsum("ij,ij->j", direction, curved), 1e-20)
        fitted += length * moved
        residual -= length * curved
        previous = np.maximum(progress, 1e-20)
    return ExpectedAudience(np.pad(fitted[:, 2:], ((0, 0), (0, 2))), fitted[:, 0] + level, fitted[:, 1].copy())
