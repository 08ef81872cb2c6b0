"""What item tables or users tables say, in a form that can be stored, laid over earlier nights, and erased."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import polars as pl

from dwpz.data.ids import TEXT, keys_of, positions, sorted_union, text_array, text_series
from dwpz.data.log import Column
from dwpz.errors import InputError
from dwpz.numerics.declarations import Array

LISTED, DELISTED = 1, -1
_REMARK_FIELDS = ("user", "item", "column", "kind", "text")


@dataclass(frozen=True)
class Remarks:
    """What users wrote about items, as in a table of tags."""

    cells: Annotated[np.ndarray, Array("remarks, fields", "text", "The user, item, column, its kind, and the text.")]
    authors: Annotated[np.ndarray, Array("remarks", "uint64", "A hash of each remark's user.")]

    @staticmethod
    def of(frame: pl.DataFrame) -> Remarks | None:
        if not len(frame):
            return None
        return Remarks(np.stack([text_array(frame[name]) for name in _REMARK_FIELDS], axis=1), keys_of(frame["user"]))

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([text_series(self.cells[:, place], name) for place, name in enumerate(_REMARK_FIELDS)])


@dataclass(frozen=True)
class Descriptions:
    ids: Annotated[np.ndarray, Array("rows", "text", "The items or users that the tables speak of, sorted.")]
    titles: Annotated[np.ndarray, Array("rows", "text", "The titles, empty where there is none.")]
    listing: Annotated[np.ndarray, Array("rows", "int8", "1 if a table lists it, -1 if it was dropped, else 0.")]
    columns: tuple[Column, ...]
    remarks: Remarks | None = None

    @staticmethod
    def empty() -> Descriptions:
        return Descriptions(np.zeros(0, TEXT), np.zeros(0, TEXT), np.zeros(0, np.int8), ())

    def at(self, ids: np.ndarray) -> Descriptions:
        """For these ids instead, with gaps for those that are not described."""
        places = positions(self.ids, ids) if len(self.ids) else np.full(len(ids), -1)

        def moved(values: np.ndarray) -> np.ndarray:
            gap = {"f": np.nan, "i": 0}.get(values.dtype.kind, "")
            return np.concatenate([values, np.full((1, *values.shape[1:]), gap, values.dtype)])[places]

        columns = tuple(replace(column, values=moved(column.values)) for column in self.columns)
        return Descriptions(ids, moved(self.titles), moved(self.listing), columns, self.remarks)

    def overlaid(self, later: Descriptions) -> Descriptions:
        """The later cells replace these, which show through their gaps. Remarks add up."""
        if not len(self.ids) and not self.remarks:
            return later
        ids = text_array(sorted_union(self.ids, later.ids))
        below, above = self.at(ids), later.at(ids)
        columns = {column.name: column for column in below.columns}
        for column in above.columns:
            if column.values.size or column.name not in columns:
                under = columns.get(column.name, column)
                columns[column.name] = replace(column, values=_over(column.name, under.values, column.values))
        remarks = [side.remarks.frame() for side in (self, later) if side.remarks]
        return Descriptions(
            ids,
            _over("title", below.titles, above.titles),
            np.where(above.listing != 0, above.listing, below.listing),
            tuple(columns[name] for name in sorted(columns)),
            Remarks.of(pl.concat(remarks).unique().sort(pl.all())) if remarks else None,
        )

    def without_remarks_by(self, keys: np.ndarray) -> Descriptions:
        if not self.remarks or (kept := ~np.isin(self.remarks.authors, keys)).all():
            return self
        return replace(
            self, remarks=Remarks(self.remarks.cells[kept], self.remarks.authors[kept]) if kept.any() else None
        )

    def without_ids(self, keys: np.ndarray) -> Descriptions:
        if not len(keys) or (kept := ~np.isin(keys_of(self.ids), keys)).all():
            return self
        return self.at(self.ids[kept])


def filled(values: np.ndarray) -> np.ndarray:
    """Which rows of a column are not gaps."""
    cells = ~np.isnan(values) if values.dtype.kind == "f" else values != ""
    return cells.any(axis=1) if cells.ndim == 2 else cells


def _over(name: str, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    if not below.size:
        return above
    if (below.dtype.kind, below.shape) != (above.dtype.kind, above.shape):
        raise InputError(
            f"Column {name!r} is of another kind or length in the store. Ingest everything with --replace."
        )
    values, given = below.copy(), filled(above)
    values[given] = above[given]
    return values
