"""A grouped table as a store holds it. It depends on neither the order of the columns nor that of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from dwpz.data.ids import Texts, keys_of, positions, sorted_union, text_array, text_series
from dwpz.models.labelled.features import FeatureTable, InputEncoding, TableFeature, category_name
from dwpz.models.labelled.rows import LabelledRows, arrange, row_hashes
from dwpz.numerics.declarations import Array

Columns = Mapping[str, np.ndarray | pl.Series]  # float64 with NaN for a gap, or text with "" or null for one


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are no features."""

    set: str
    label: str
    id: str | None = None
    group: str | None = None


def feature_table(columns: Columns) -> FeatureTable:
    """In the order of their names."""
    features, values = [], []
    for name, cells in sorted(columns.items()):
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
            features.append(TableFeature(name))
            values.append(cells)
            continue
        spellings = sorted_union(cells := text_series(cells).fill_null(""))
        spelled = list(map(category_name, spellings))
        codes = {category: code for code, category in enumerate(sorted(set(spelled) - {""}))}
        features.append(TableFeature(name, tuple(codes)))
        values.append(np.array([codes.get(each, np.nan) for each in spelled], np.float64)[positions(spellings, cells)])
    return FeatureTable(tuple(features), np.column_stack(values))


@dataclass(frozen=True)
class GroupedTable:
    """Rows are in the order of their ids, the shorter first."""

    roles: Roles
    classes: tuple[str, ...]  # sorted
    set_names: Annotated[np.ndarray, Array("sets", "text", "Each set's name, sorted.")]
    row_ids: Annotated[np.ndarray, Array("rows", "text", "Each row's id, or its number from 1.")]
    sets: Annotated[np.ndarray, Array("rows", "int32", "Each row's set.")]
    labels: Annotated[np.ndarray, Array("rows", "int32", "Each row's class.")]
    groups: Annotated[np.ndarray, Array("grouped rows", "uint64", "A hash of each row's group; empty without groups.")]
    features: FeatureTable

    @staticmethod
    def of(
        sets: Texts, labels: Texts, row_ids: Texts, columns: Columns, roles: Roles, groups: np.ndarray | None = None
    ) -> "GroupedTable":
        """From plain columns, each with a value for every row."""
        ids, names, classes = text_series(row_ids, "id"), sorted_union(sets), sorted_union(labels)
        order = ids.to_frame().select(pl.arg_sort_by(pl.col("id").str.len_bytes(), "id")).to_series().to_numpy()
        return GroupedTable(
            roles,
            tuple(classes),
            text_array(names),
            text_array(ids.gather(order)),
            positions(names, sets).astype(np.int32)[order],
            positions(classes, labels).astype(np.int32)[order],
            np.zeros(0, np.uint64) if groups is None or not len(groups) else groups[order],
            feature_table(columns).take(order),
        )

    def __len__(self) -> int:
        return len(self.sets)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.sets, minlength=len(self.set_names))

    def columns(self) -> dict[str, np.ndarray]:
        """The features as `of` takes them."""
        return {
            feature.name: values
            if feature.categories is None
            else text_array([*feature.categories, ""])[np.nan_to_num(values, nan=-1).astype(np.int64)]
            for feature, values in zip(self.features.columns, self.features.values.T, strict=True)
        }

    def keep(self, mask: np.ndarray) -> "GroupedTable":
        """With no trace of the other rows: not their sets, classes or categories."""
        return joined([(self, mask)])

    def digests(self) -> np.ndarray:
        """(rows,) uint64: a hash of each row's set, label, group and features, whatever the other rows are."""
        values = self.features.values.copy()
        for at, feature in enumerate(self.features.columns):
            if feature.categories is not None:
                names = np.append(keys_of(feature.categories) >> np.uint64(12), np.nan)
                values[:, at] = names[np.nan_to_num(values[:, at], nan=-1).astype(np.int64)]
        groups = [self.groups] if len(self.groups) else []
        return row_hashes(values, keys_of(self.set_names)[self.sets], keys_of(self.classes)[self.labels], *groups)

    def labelled(
        self,
        encoding: InputEncoding,
        seed: int,
        numbers: np.ndarray | None = None,
        rows: np.ndarray | slice = slice(None),
    ) -> LabelledRows:
        """These rows for a classifier. `numbers` renumbers the sets."""
        sets, shape = self.sets if numbers is None else numbers[self.sets], (len(self.set_names), len(self.classes))
        groups = self.groups[rows] if len(self.groups) else None
        return arrange(encoding.encode(self.features.take(rows)), self.labels[rows], sets[rows], shape, seed, groups)


def joined(parts: list[tuple[GroupedTable, np.ndarray]]) -> GroupedTable:
    """The masked rows of tables that have the same features."""

    def stacked(values: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(
            [each[mask] if len(each) else each for each, (_, mask) in zip(values, parts, strict=True)]
        )

    tables = [table for table, _ in parts]
    columns = [table.columns() for table in tables]
    return GroupedTable.of(
        stacked([table.set_names[table.sets] for table in tables]),
        stacked([text_array(table.classes)[table.labels] for table in tables]),
        stacked([table.row_ids for table in tables]),
        {name: stacked([each[name] for each in columns]) for name in columns[0]},
        tables[0].roles,
        stacked([table.groups for table in tables]),
    )
