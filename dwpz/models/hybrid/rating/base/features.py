"""Items' content in the forms that the regressions and the kernel read."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.rating.config import ContentConfig
from dwpz.models.inputs import Content
from dwpz.numerics.algebra import as_rows, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.quantiles import QuantileScale
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import principal_axes


@dataclass(frozen=True)
class ContentScaling:
    """An incremental fit keeps its parent's."""

    scales: tuple[QuantileScale, ...]  # one for each numeric column
    axes: tuple[Annotated[np.ndarray, Array("dimensions, axes", "float32", "An embedding's principal axes.")], ...]

    @staticmethod
    def of(content: Content, config: ContentConfig) -> "ContentScaling":
        return ContentScaling(
            tuple(QuantileScale.of(column) for column in content.numbers.T),
            tuple(
                principal_axes(one.vectors.T @ one.vectors)[0][:, : config.embedding_width].copy()
                for one in content.embeddings
            ),
        )


@dataclass(frozen=True)
class ScaledContent:
    scaling: ContentScaling
    numbers: Annotated[np.ndarray, Array("items, numbers", "float32", "Each numeric column as quantiles.")]
    embeddings: tuple[Annotated[np.ndarray, Array("items, axes", "float32", "An embedding on its axes.")], ...]

    @staticmethod
    def of(content: Content, scaling: ContentScaling) -> "ScaledContent":
        numbers = np.empty(content.numbers.shape, np.float32)
        for position, scale in enumerate(scaling.scales):
            numbers[:, position] = scale.quantiles(content.numbers[:, position])
        pairs = zip(content.embeddings, scaling.axes, strict=True)
        return ScaledContent(scaling, numbers, tuple(unit(one.vectors @ axes) for one, axes in pairs))


def curve(quantiles: np.ndarray, knots: int) -> Rows:
    """Inputs from which a linear model draws a piecewise linear curve."""
    return as_rows(np.maximum(0, 1 - np.abs(quantiles[:, None] * (knots - 1) - np.arange(knots))))


def constant(rows: int) -> Rows:
    return as_rows(np.ones((rows, 1)))


def content_blocks(content: Content, scaled: ScaledContent, config: ContentConfig) -> list[Rows]:
    """The inputs of a regression on content, in blocks that each have their own prior variance."""
    return [
        constant(len(scaled.numbers)),
        *(terms.weights for terms in content.terms),
        *(curve(column, config.knots) for column in scaled.numbers.T),
        *(as_rows(vectors) for vectors in scaled.embeddings),
    ]
