"""Finds items by id, by condition and by column, and remembers what it has worked out."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from dwpz.data.ids import text_array
from dwpz.data.log import Column, Log
from dwpz.data.queries.attributes import column_named, items_by_value
from dwpz.data.queries.conditions import meeting
from dwpz.io.ids import spellings

_REMEMBERED = 128


class ItemIndex:
    """The items of one log. Callers must not change the arrays that it gives."""

    def __init__(self, log: Log) -> None:
        self.log, self.catalogue = log, log.catalogue
        self.ids, self.titles = self.catalogue.ids, self.catalogue.titles
        self.meeting = lru_cache(_REMEMBERED)(self._meeting)
        self.groups = lru_cache(_REMEMBERED)(self._groups)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.log.item_columns

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {text: place for place, text in enumerate(self.ids.tolist())}

    def find(self, given: Iterable[Any]) -> np.ndarray:
        """The position of each id, in whatever type it comes, or -1."""
        known = self._positions

        def position(each: Any) -> int:
            if isinstance(each, str) and each in known:
                return known[each]
            return next((known[text] for text in spellings(each) if text in known), -1)

        return np.array([position(each) for each in given], np.int64)

    def column(self, name: str) -> Column:
        return column_named(name, self.columns)

    def _meeting(self, condition: str, may_be_unmet: bool) -> np.ndarray:
        # A title may be given as results show it, with its year, or without.
        columns = [
            replace(column, values=column.values + "|" + self.titles)
            if column.name == "title" and "title" in condition.lower()
            else column
            for column in self.columns
        ]
        return meeting(condition, columns, may_be_unmet)

    def _groups(self, name: str) -> list[tuple[int, ...]]:
        """For each item, a number for each value that it has in the column."""
        groups: list[tuple[int, ...]] = [()] * len(self)
        column = self.column(name)
        values = list(items_by_value(column).values())
        if column.name == "title":  # no two titles are the same, but LUNCH BAG RED and LUNCH BAG BLUE are of a kind
            values += items_by_value(replace(column, values=text_array(list(map(_phrases, column.values))))).values()
        for number, items in enumerate(values):
            for item in items:
                groups[item] += (number,)
        return groups


def _phrases(title: str) -> str:
    """Each two neighbouring words of three or more letters."""
    return "|".join(map(" ".join, pairwise(re.findall(r"[^\W\d_]{3,}", title))))
