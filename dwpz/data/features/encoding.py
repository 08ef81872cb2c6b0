"""Item columns to the arrays that models use. A basis is learned once, and encodes any later items the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dwpz.data.features.terms import Vocabulary, count_terms, learn_vocabulary, weigh_terms
from dwpz.data.features.topics import Projection, learn_projection, project
from dwpz.data.log import Column
from dwpz.models.inputs import Content, Embedding, Terms
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class Basis:
    number_names: tuple[str, ...]
    vocabularies: tuple[Vocabulary, ...]
    embedding_names: tuple[str, ...]
    embedding_widths: tuple[int, ...]
    projection: Projection | None  # to the paper's features


def learn_basis(columns: Sequence[Column], topics: bool) -> Basis:
    return _learned(columns, _counted(columns), topics)


def encode(basis: Basis, columns: Sequence[Column], items: int) -> Content:
    """Terms and columns that the basis does not know are left out, and columns that are missing are all gaps."""
    return _encoded(basis, columns, _counted(columns), items)


def learn_and_encode(columns: Sequence[Column], items: int, topics: bool) -> tuple[Basis, Content]:
    """`learn_basis`, then `encode`, splitting the text only once."""
    counts = _counted(columns)
    basis = _learned(columns, counts, topics)
    return basis, _encoded(basis, columns, counts, items)


def _counted(columns: Sequence[Column]) -> dict[str, pl.DataFrame]:
    return {column.name: count_terms(column) for column in columns if column.kind in ("text", "list", "category")}


def _learned(columns: Sequence[Column], counts: dict[str, pl.DataFrame], topics: bool) -> Basis:
    vocabularies = [learn_vocabulary(column, counts[column.name]) for column in columns if column.name in counts]
    embeddings = [column for column in columns if column.kind == "embedding" and column.values.size]
    basis = Basis(
        tuple(column.name for column in columns if column.kind == "number"),
        tuple(vocabulary for vocabulary in vocabularies if len(vocabulary.terms)),
        tuple(column.name for column in embeddings),
        tuple(column.values.shape[1] for column in embeddings),
        None,
    )
    if not topics or not columns:
        return basis
    content = _encoded(basis, columns, counts, len(columns[0].values))
    return replace(basis, projection=learn_projection(content, basis.vocabularies))


def _encoded(basis: Basis, columns: Sequence[Column], counts: dict[str, pl.DataFrame], items: int) -> Content:
    values = {(column.name, column.kind): column.values for column in columns}
    numbers = np.full((items, len(basis.number_names)), np.nan)
    for place, name in enumerate(basis.number_names):
        numbers[:, place] = values.get((name, "number"), np.nan)
    terms = tuple(
        Terms(
            known.name,
            weigh_terms(known, counts[known.name], items)
            if known.name in counts
            else Rows.empty(items, len(known.terms)),
        )
        for known in basis.vocabularies
    )
    embeddings = tuple(
        Embedding(name, _unit_rows(values.get((name, "embedding")), (items, width)))
        for name, width in zip(basis.embedding_names, basis.embedding_widths, strict=True)
    )
    content = Content(numbers, basis.number_names, terms, embeddings, np.zeros((items, 0), np.float32), ())
    if basis.projection is None:
        return content
    return replace(content, topics=project(basis.projection, content), topic_names=basis.projection.names)


def _unit_rows(vectors: np.ndarray | None, shape: tuple[int, int]) -> np.ndarray:
    if vectors is None or vectors.shape != shape:
        return np.zeros(shape, np.float32)
    # Numbers from a file may be too large for float32, and a model's are many.
    vectors = np.nan_to_num(vectors.astype(np.promote_types(vectors.dtype, np.float32)), copy=False)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    vectors /= np.where(lengths > 0, lengths, 1)
    return vectors.astype(np.float32, copy=False)
