"""An event log as jobs and serving read it: a range of users at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

import numpy as np

from dwpz.models.inputs import LogSummary, People
from dwpz.numerics.declarations import Array

ColumnKind = Literal["text", "list", "category", "number", "embedding"]
# What numbers were read from. A date is its year plus the share of that year gone by; true and false are 1 and 0.
NumberForm = Literal["plain", "date", "truth"]
_KEYS = 2**64


@dataclass(frozen=True)
class KeyRange:
    """The users whose keys lie from `first` to `last`, both included. A key is a hash of the id."""

    first: int = 0
    last: int = _KEYS - 1

    @staticmethod
    def part(index: int, count: int) -> KeyRange:
        """One of `count` equal ranges. With counts that are powers of two, each lies within one of any coarser set."""
        return KeyRange(index * _KEYS // count, (index + 1) * _KEYS // count - 1)

    @staticmethod
    def sample(share: float) -> KeyRange:
        """A random share of all users. A larger share holds every smaller one."""
        return KeyRange(0, min(int(share * _KEYS), _KEYS) - 1)

    def parts(self, count: int) -> range:
        """Which of `count` equal ranges overlap this one."""
        return range(self.first * count // _KEYS, self.last * count // _KEYS + 1)

    def within(self, sorted_keys: np.ndarray) -> slice:
        first, last = np.uint64(self.first), np.uint64(self.last)
        return slice(int(np.searchsorted(sorted_keys, first)), int(np.searchsorted(sorted_keys, last, "right")))


def part_of(keys: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` equal ranges holds each key. The count is a power of two."""
    return (keys >> np.uint64(32) >> np.uint64(33 - count.bit_length())).astype(np.int64)


@dataclass(frozen=True)
class Column:
    """One column of an item table, a users table or a grouped table."""

    name: str
    kind: ColumnKind
    values: Annotated[
        np.ndarray,
        Array(
            "rows, ...",
            "text|float64|float16",
            "Text, with | between a list's entries, or numbers. A gap is empty or NaN.",
        ),
    ]
    form: NumberForm = "plain"


@dataclass(frozen=True)
class Catalogue:
    """Every item that is listed or has an event. Models know an item by its position here."""

    ids: Annotated[np.ndarray, Array("items", "text", "The ids, sorted, so no position depends on the order of rows.")]
    titles: Annotated[np.ndarray, Array("items", "text", "The titles, empty where there is none.")]
    keys: Annotated[np.ndarray, Array("items", "uint64", "A hash of each id.")]
    available: Annotated[np.ndarray, Array("items", "bool", "False for an item that the item table does not list.")]


@dataclass(frozen=True)
class Users:
    """Some stored users, in order of key."""

    ids: np.ndarray  # (users,) text
    people: People

    def take(self, rows: np.ndarray) -> Users:
        return Users(self.ids[rows], self.people.take(rows))


class Log(Protocol):
    """One immutable state of the data. It pickles as an address, and unpickling touches no store."""

    @property
    def id(self) -> str:
        """Depends on the content alone."""

    @property
    def summary(self) -> LogSummary: ...

    @property
    def partitions(self) -> int:
        """A power of two. Reading `KeyRange.part(index, partitions)` costs what it returns."""

    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def item_columns(self) -> tuple[Column, ...]: ...

    def users(self, keys: KeyRange) -> Users:
        """Everyone in the range who has an event or is in the users table. Their `panel_rows` are all -1."""
