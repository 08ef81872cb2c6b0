"""The paper's features: word histograms projected on ten directions, each telling one genre from the rest.

Without both synopses and genres, the directions are the principal components of whatever columns there are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import numpy as np

from dwpz.data.features.terms import Vocabulary
from dwpz.models.inputs import Content
from dwpz.numerics.declarations import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOPICS = 10
_NUMBER_WEIGHT = 0.3  # a standardised number would otherwise outweigh a whole block of unit length


@dataclass(frozen=True)
class Projection:
    names: tuple[str, ...]
    synopses: tuple[str, ...]  # the text columns that are projected; none for principal components
    genres: str | None
    number_centres: Annotated[np.ndarray, Array("numbers", "float64", "The mean of each numeric column.")]
    number_scales: Annotated[np.ndarray, Array("numbers", "float64", "Its standard deviation.")]
    directions: Annotated[np.ndarray, Array("inputs, topics", "float32", "The projection.")]
    offsets: Annotated[np.ndarray, Array("topics", "float64", "What centres each topic.")]


def project(projection: Projection, content: Content) -> np.ndarray:
    return (_inputs(projection, content) @ projection.directions - projection.offsets).astype(np.float32)


def learn_projection(content: Content, vocabularies: Sequence[Vocabulary]) -> Projection | None:
    """None if the columns do not tell any items apart."""
    if not (content.terms or content.embeddings or content.number_names):
        return None
    synopses = tuple(known.name for known in vocabularies if known.kind == "text" and known.name != "title")
    labels = [known for known in vocabularies if known.kind != "text" and len(known.terms) > 1]
    genres = min(
        labels,
        key=lambda known: (
            "genre" not in known.name,
            known.kind != "list",
            len(known.terms) < TOPICS,
            len(known.terms),
        ),
        default=None,
    )
    numbers = np.ma.masked_invalid(content.numbers)
    centres, scales = (np.ma.filled(moment, 0.0) for moment in (numbers.mean(axis=0), numbers.std(axis=0)))
    projection = Projection((), (), None, centres, np.where(scales > 0, scales, 1), np.zeros(0), np.zeros(0))
    if synopses and genres and (genres.kind == "list" or len(genres.terms) >= TOPICS // 2):
        projection = replace(projection, synopses=synopses, genres=genres.name)
        inputs = _inputs(projection, content)
        names, directions = _genre_directions(inputs, _block(content, genres.name), genres)
    else:
        inputs = _inputs(projection, content)
        directions = _principal_directions(inputs)
        names = [f"component {place + 1}" for place in range(directions.shape[1])]
    topics = inputs @ directions
    deviations = topics.std(axis=0)
    kept = np.flatnonzero(deviations > 1e-4)
    return replace(
        projection,
        names=tuple(names[place] for place in kept),
        directions=(directions[:, kept] / deviations[kept]).astype(np.float32),
        offsets=topics.mean(axis=0)[kept] / deviations[kept],
    )


def _block(content: Content, name: str) -> csr_array:
    return next(block.weights.csr() for block in content.terms if block.name == name)


def _inputs(projection: Projection, content: Content) -> csr_array:
    from scipy import sparse  # deferred: only the paper's model needs topics

    if projection.genres is None:
        scores = np.nan_to_num((content.numbers - projection.number_centres) / projection.number_scales)
        dense = [_NUMBER_WEIGHT * scores.clip(-3, 3), *(embedding.vectors for embedding in content.embeddings)]
        blocks = [*(block.weights.csr() for block in content.terms), *map(sparse.csr_array, dense)]
    else:
        words = sparse.hstack([_block(content, name) for name in projection.synopses], format="csr")
        # An item without a synopsis is placed by its genres, rather than with every other such item.
        unwritten = sparse.diags_array((np.diff(words.indptr) == 0).astype(np.float64))
        blocks = [words, unwritten @ _block(content, projection.genres)]
    return sparse.hstack(blocks, format="csr", dtype=np.float64)


def _genre_directions(inputs: csr_array, membership: csr_array, genres: Vocabulary) -> tuple[list[str], np.ndarray]:
    """Least-squares discriminants, one against the rest, for the commonest genres."""
    from sklearn.linear_model import Ridge

    labelled = np.flatnonzero(np.diff(membership.indptr))
    sizes = np.bincount(membership.indices, minlength=len(genres.terms))
    chosen = np.argsort(-np.where(sizes < len(labelled), sizes, 0), kind="stable")[:TOPICS]
    targets = (membership[labelled][:, chosen].toarray() > 0).astype(np.float64)
    fitted = Ridge(alpha=1.0, solver="sparse_cg").fit(inputs[labelled], targets)
    return genres.terms[chosen].tolist(), fitted.coef_.T


def _principal_directions(inputs: csr_array) -> np.ndarray:
    from sklearn.decomposition import PCA

    count = min(TOPICS, *inputs.shape)
    if not (inputs.max(axis=0) - inputs.min(axis=0)).toarray().any():
        return np.zeros((inputs.shape[1], 0))
    if count == min(inputs.shape):  # ARPACK finds fewer components than the matrix has
        return PCA(count, svd_solver="full").fit(inputs.toarray()).components_.T
    return PCA(count, svd_solver="arpack", random_state=0).fit(inputs).components_.T
