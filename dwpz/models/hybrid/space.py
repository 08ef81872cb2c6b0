"""Where items lie for the kernel. Each block of coordinates, and each column of terms, has one bandwidth."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.catalogue import Catalogue, all_terms
from dwpz.models.hybrid.start import Start
from dwpz.models.inputs import Content
from dwpz.numerics.rows import Rows

FROM_RATINGS = 4  # so many blocks come before those of content
_TASTE_AXES = 12
_COMMON_SHARE, _MOST_COMMON = 0.02, 128


@dataclass(frozen=True)
class Space:
    """Two unrelated items are about 1 apart in every block."""

    coordinates: np.ndarray  # (items, dimensions) float32
    ends: np.ndarray  # (dense blocks,) int64: where each block's dimensions end
    terms: Rows  # items by terms; the squared distance in their block is 1 - cosine
    term_blocks: np.ndarray  # (terms,) int32
    slots: np.ndarray  # (terms,) int32: the commonest terms are numbered from 0, and the others are -1
    names: tuple[str, ...]  # the dense blocks, then those of terms
    sharpness: np.ndarray  # (blocks,) float64: a first guess at 1 / (2 bandwidth**2)

    def kernel(self, item: int, sharpness: np.ndarray) -> np.ndarray:
        """(items,) between this item and every item."""
        by_axis = np.repeat(sharpness[: len(self.ends)], np.diff(self.ends, prepend=0)).astype(np.float32)
        own, by_term = self.terms.span(item), np.zeros(self.terms.width)
        by_term[self.terms.columns[own]] = self.terms.values[own] * sharpness[self.term_blocks[self.terms.columns[own]]]
        shared_terms = self.terms.csr() @ by_term
        apart = (self.coordinates - self.coordinates[item]) ** 2 @ by_axis + shared_terms[item] - shared_terms
        return np.exp(-np.maximum(apart, 0))


def _standardised(block: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Scaled for the items that people really meet."""
    shares = (counts + 0.1) / (counts + 0.1).sum()
    centred = block - shares @ block
    return centred / np.sqrt(2 * (shares @ centred**2).sum() + 1e-9)


def _leading(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    centred = _standardised(vectors, counts)
    return centred @ np.linalg.eigh(centred.T @ (centred * counts[:, None]))[1][:, -_TASTE_AXES:]


def _slots(terms: Rows, counts: np.ndarray) -> np.ndarray:
    shares = np.bincount(terms.columns, counts[terms.owners] + 0.1, terms.width) / (counts + 0.1).sum()
    common = np.argsort(-shares, kind="stable")[: min(_MOST_COMMON, int(np.sum(shares > _COMMON_SHARE)))]
    slots = np.full(terms.width, -1, np.int32)
    slots[common] = np.arange(len(common))
    return slots


def build_space(content: Content, catalogue: Catalogue, start: Start) -> Space:
    factors = start.factors.items.mean
    each_number = min(0.3, 2 / max(len(content.number_names), 1))
    dense = [
        ("audience", start.audience, 1.0),
        ("taste", _leading(factors[:, 1:] * np.sqrt(start.factors.user_side.spread[1:]), start.counts), 0.7),
        ("average rating", factors[:, :1], 0.15),
        ("popularity", start.popularity[:, None], 0.2),
        *((name, catalogue.numbers[:, [at]], each_number) for at, name in enumerate(content.number_names)),
        *((one.name, vectors, 1.0) for one, vectors in zip(content.embeddings, catalogue.embeddings, strict=True)),
    ]
    names, blocks, guesses = zip(*dense, strict=True)
    widths = [column.weights.width for column in content.terms]
    terms = all_terms(content)
    return Space(
        np.hstack([_standardised(block, start.counts) for block in blocks], dtype=np.float32),
        np.cumsum([block.shape[1] for block in blocks]),
        terms,
        np.repeat(np.arange(len(widths), dtype=np.int32) + np.int32(len(blocks)), widths),
        _slots(terms, start.counts),
        (*names, *(column.name for column in content.terms)),
        np.array([*guesses, *[min(1.0, 3 / max(len(widths), 1))] * len(widths)]),
    )
