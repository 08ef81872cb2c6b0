"""A table's features, and the numeric inputs that a classifier makes of them."""

import unicodedata
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dwpz.errors import InputError
from dwpz.numerics.declarations import Array

MOST_CATEGORIES = 64


@dataclass(frozen=True)
class TableFeature:
    name: str
    categories: tuple[str, ...] | None = None  # None for a number

    @property
    def width(self) -> int:
        """A column with no categories to learn from still has an input, to hold its bandwidth."""
        return max(len(self.categories or ()), 1)


@dataclass(frozen=True)
class FeatureTable:
    """Each column's categories are sorted."""

    columns: tuple[TableFeature, ...]
    values: Annotated[np.ndarray, Array("rows, features", "float64", "A number or a category's place; NaN for a gap.")]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray | slice) -> "FeatureTable":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class InputEncoding:
    """A number is one input. A categorical feature is an input of 0 or 1 for each of its common categories."""

    features: tuple[TableFeature, ...]  # in the order of the inputs

    @staticmethod
    def learn(table: FeatureTable) -> "InputEncoding":
        """Features are ordered by their values, so that no result depends on the order or the names of columns."""
        values = table.values
        ends = np.fmax.reduce(values, initial=-np.inf), np.fmin.reduce(values, initial=np.inf)
        order = np.lexsort((value_bits(values).sum(axis=0), *ends))
        return InputEncoding(tuple(_with_common_categories(table.columns[at], values[:, at]) for at in order))

    @property
    def origins(self) -> np.ndarray:
        """(inputs,) the feature that each comes from."""
        return np.repeat(np.arange(len(self.features)), [feature.width for feature in self.features])

    def encode(self, table: FeatureTable) -> np.ndarray:
        """(rows, inputs) float64. A gap in a number is NaN. A gap, or a rare or new category, is 0 throughout."""
        places = {(column.name, column.categories is None): at for at, column in enumerate(table.columns)}
        if missing := [f.name for f in self.features if (f.name, f.categories is None) not in places]:
            raise InputError(f"The feature {missing[0]!r} is missing, or is of another kind than when it was fitted.")
        sources = np.array([places[feature.name, feature.categories is None] for feature in self.features])
        inputs, first = np.take(table.values, sources[self.origins], axis=1), 0
        for feature, source in zip(self.features, sources, strict=True):
            if feature.categories is not None:
                codes = {name: code for code, name in enumerate(table.columns[source].categories or ())}
                marks = inputs[:, first : first + feature.width]
                marks[:] = marks == ([codes.get(name, -1) for name in feature.categories] or [-1])
            first += feature.width
        return inputs


def category_name(text: str) -> str:
    """Letter case does not tell categories apart."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def value_bits(values: np.ndarray) -> np.ndarray:
    """uint64 for hashing: all gaps have the same bits, and so do 0 and -0."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)


def _with_common_categories(column: TableFeature, codes: np.ndarray) -> TableFeature:
    """The commonest first. A category that is met once can teach nothing."""
    if column.categories is None:
        return column
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts > 1), MOST_CATEGORIES)]
    return TableFeature(column.name, tuple(column.categories[code] for code in common))
