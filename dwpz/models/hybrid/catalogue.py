"""Items' content in the forms that the regressions, the kernel and the links read."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.inputs import Content
from dwpz.numerics.algebra import as_rows, side_by_side, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.lanes import LANES
from dwpz.numerics.products import strongest
from dwpz.numerics.quantiles import QuantileScale
from dwpz.numerics.rows import Rows

_KNOTS = 6
_EMBEDDING_WIDTH = 2 * LANES
_KIN = 16
_RARE = 64  # a term in more items than this says little about kinship, and would cost items squared


@dataclass(frozen=True)
class Basis:
    """Kept by an incremental fit."""

    scales: tuple[QuantileScale, ...]  # one for each number
    axes: tuple[Annotated[np.ndarray, Array("dimensions, axes", "float32", "Principal axes.")], ...]


@dataclass(frozen=True)
class Catalogue:
    basis: Basis
    numbers: Annotated[np.ndarray, Array("items, numbers", "float32", "Quantiles.")]
    embeddings: tuple[Annotated[np.ndarray, Array("items, axes", "float32", "Unit vectors.")], ...]
    kin: Annotated[Rows, Array("items, items", "sparse", "Content neighbours.")]


def _principal_axes(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :_EMBEDDING_WIDTH].astype(np.float32)


def learn_basis(content: Content) -> Basis:
    return Basis(
        tuple(QuantileScale.of(column) for column in content.numbers.T),
        tuple(_principal_axes(embedding.vectors) for embedding in content.embeddings),
    )


def all_terms(content: Content) -> Rows:
    return side_by_side([Rows.empty(len(content.numbers), 0), *(terms.weights for terms in content.terms)])


def build_catalogue(content: Content, basis: Basis) -> Catalogue:
    numbers = np.empty(content.numbers.shape, np.float32)
    for position, scale in enumerate(basis.scales):
        numbers[:, position] = scale.quantiles(content.numbers[:, position])
    embeddings = tuple(unit(one.vectors @ axes) for one, axes in zip(content.embeddings, basis.axes, strict=True))
    terms = all_terms(content)
    rare = terms.keep(np.bincount(terms.columns)[terms.columns] <= _RARE)
    return Catalogue(basis, numbers, embeddings, strongest(rare, _KIN))


def curve(quantiles: np.ndarray) -> Rows:
    """Inputs from which a linear model draws a piecewise linear curve."""
    return as_rows(np.maximum(0, 1 - np.abs(quantiles[:, None] * (_KNOTS - 1) - np.arange(_KNOTS))))


def constant(rows: int) -> Rows:
    return as_rows(np.ones((rows, 1)))


def content_blocks(content: Content, catalogue: Catalogue) -> list[Rows]:
    return [
        constant(len(catalogue.numbers)),
        *(terms.weights for terms in content.terms),
        *(curve(column) for column in catalogue.numbers.T),
        *(as_rows(vectors) for vectors in catalogue.embeddings),
    ]
