"""Ragged rows of (column, value) pairs. Unlike a SciPy matrix, a stored zero stays a value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import numpy as np

from dwpz.numerics.declarations import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Where each row of these lengths begins, and then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners_of(starts: np.ndarray) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def entries_of(starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Positions of the entries of these rows, row after row."""
    first, lengths = starts[rows], starts[rows + 1] - starts[rows]
    return np.repeat(first - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Rows:
    starts: Annotated[np.ndarray, Array("rows + 1", "int64", "Where each row's entries begin.")]
    columns: Annotated[np.ndarray, Array("entries", "int32", "The column of each entry.")]
    values: Annotated[np.ndarray, Array("entries", "float32", "The value of each entry.")]
    width: int

    @staticmethod
    def from_lengths(lengths: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int) -> Rows:
        return Rows(starts_of(lengths), np.asarray(columns, np.int32), np.asarray(values, np.float32), width)

    @staticmethod
    def from_entries(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> Rows:
        """Gather entries given in any order; columns ascend within each row."""
        order = np.argsort(np.asarray(rows, np.int64) * shape[1] + columns, kind="stable")
        return Rows.from_lengths(np.bincount(rows, minlength=shape[0]), columns[order], values[order], shape[1])

    @staticmethod
    def from_csr(matrix: csr_array) -> Rows:
        return Rows.from_lengths(np.diff(matrix.indptr), matrix.indices, matrix.data, int(matrix.shape[1]))

    @staticmethod
    def empty(height: int, width: int) -> Rows:
        return Rows.from_lengths(np.zeros(height, np.int64), np.zeros(0), np.zeros(0), width)

    @staticmethod
    def stack(parts: Sequence[Rows]) -> Rows:
        return Rows.from_lengths(
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
            parts[0].width,
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def owners(self) -> np.ndarray:
        return owners_of(self.starts)

    @property
    def pair_keys(self) -> np.ndarray:
        """One int64 for each entry's row and column, which ascends if the columns of every row do."""
        return self.owners.astype(np.int64) * self.width + self.columns

    def span(self, row: int) -> slice:
        return slice(int(self.starts[row]), int(self.starts[row + 1]))

    def entries_of(self, rows: np.ndarray) -> np.ndarray:
        return entries_of(self.starts, rows)

    def take(self, rows: np.ndarray) -> Rows:
        entries = self.entries_of(rows)
        lengths = self.starts[rows + 1] - self.starts[rows]
        return Rows.from_lengths(lengths, self.columns[entries], self.values[entries], self.width)

    def keep(self, entries: np.ndarray) -> Rows:
        """The same rows, with only the entries where the mask is true."""
        lengths = np.diff(starts_of(entries)[self.starts])
        return Rows.from_lengths(lengths, self.columns[entries], self.values[entries], self.width)

    def with_values(self, values: np.ndarray) -> Rows:
        return replace(self, values=np.asarray(values, np.float32))

    def transpose(self) -> Rows:
        return Rows.from_csr(self.csr().T.tocsr())

    def csr(self) -> csr_array:
        from scipy.sparse import csr_array  # deferred: reading a stored list needs no SciPy

        # Matching index types spare SciPy a copy of the columns.
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        return csr_array((self.values, self.columns, starts), shape=(len(self), self.width))
