"""One ingested state of the data: what a store keeps, and what every fit starts from."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dwpz.model.inputs import Dataset

ColumnKind = Literal["text", "list", "category", "number", "embedding"]


@dataclass(frozen=True)
class Column:
    """One column of the item table, or of a grouped table."""

    name: str
    kind: ColumnKind
    values: np.ndarray  # (items,) text with "" for a gap and "|" between a list's entries; or float64 with NaN


@dataclass(frozen=True)
class Ids:
    """Text arrays have NumPy's StringDType. Ids are sorted, so positions do not depend on row order."""

    users: np.ndarray  # (users,) text
    items: np.ndarray  # (items,) text
    titles: np.ndarray  # (items,) text, "" where there is none


@dataclass(frozen=True)
class Snapshot:
    ids: Ids
    data: Dataset
    times: np.ndarray | None  # (ratings,) int64 epoch milliseconds, in the order of data.ratings
    columns: tuple[Column, ...]
