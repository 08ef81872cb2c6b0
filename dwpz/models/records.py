"""Selects and joins people in Fits and Lists."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from dwpz.models.results import Fits, Lists
from dwpz.numerics.rows import Rows

PerPerson = TypeVar("PerPerson", bound=Fits | Lists)


def take(record: PerPerson, rows: np.ndarray) -> PerPerson:
    rows = np.asarray(rows, np.int64)
    places = record.scores.entries_of(rows) if isinstance(record, Lists) else rows
    parts: list[Any] = [part.take(rows) if isinstance(part, Rows) else part[places] for part in _parts(record)]
    return type(record)(*parts)


def concatenate(records: Sequence[PerPerson]) -> PerPerson:
    parts: list[Any] = [
        Rows.stack(same) if isinstance(same[0], Rows) else np.concatenate(same)
        for same in zip(*map(_parts, records), strict=True)
    ]
    return type(records[0])(*parts)


def _parts(record: Fits | Lists) -> list[Any]:
    return [getattr(record, field.name) for field in fields(record)]
