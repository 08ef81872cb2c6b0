"""One ingested state of the data: what a store keeps, and what every fit starts from."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dwpz.models.inputs import Dataset

ColumnKind = Literal["text", "list", "category", "number", "embedding"]
NO_TIME = -(2**62)  # before every real time


@dataclass(frozen=True)
class Column:
    """One column of the item table, or of a grouped table."""

    name: str
    kind: ColumnKind
    # (items,) text with "" for a gap and "|" between a list's entries; or float64 with NaN for a gap, which for an
    # embedding is (items, dimensions).
    values: np.ndarray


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
    times: np.ndarray | None  # (ratings,) int64 epoch milliseconds, or NO_TIME, in the order of data.ratings
    columns: tuple[Column, ...]
    click_batches: tuple[str, ...] = ()  # a digest of each input of clicks, so that none is counted twice


def spread(values: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    """A longer column that has `values` at `places` and gaps elsewhere."""
    longer = np.full((length, *values.shape[1:]), np.nan if values.dtype.kind == "f" else "", values.dtype)
    longer[places] = values
    return longer
