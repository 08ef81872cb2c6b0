"""Conditions on the item table, such as genres=Comedy or year>=1990."""

import logging
import operator
import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl

from dwpz.data.ids import text_series
from dwpz.data.snapshot import Column
from dwpz.errors import InputError

log = logging.getLogger(__name__)

_ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"\s*(.+?)\s*(!=|>=|<=|==?|>|<|~)\s*(\S.*?)\s*", re.DOTALL)


def meeting(condition: str, columns: Sequence[Column]) -> np.ndarray:
    """A mask of the items that meet the condition. An item with a gap in the column meets only `!=`."""
    parts = _CONDITION.fullmatch(condition)
    if parts is None:
        raise InputError(
            f"Cannot read the condition {condition!r}. Write a column, one of = != ~ < <= > >=, and a value, "
            "as in genres=Comedy or 'year>=1990'."
        )
    name, relation, value = parts.groups()
    column = _column(name, columns)
    relations = ("=", "!=", *(_ORDERINGS if column.kind == "number" else ["~"]))
    if relation not in (*relations, "=="):
        raise InputError(f"In {condition!r}, {column.name} is a {column.kind} column. Use {' or '.join(relations)}.")
    if relation in _ORDERINGS:
        return _ORDERINGS[relation](column.values, _number(value, column))

    matches = np.logical_or.reduce([_having(column, choice.strip(), relation == "~") for choice in value.split("|")])
    if not matches.any():
        complaint = f"No item's {column.name} matches {value!r}.{_suggestion(column, value)}"
        if relation != "!=":
            raise InputError(f"{complaint} Every list would be empty: change the condition.")
        log.warning("%s The condition %r leaves nothing out.", complaint, condition)
    return ~matches if relation == "!=" else matches


def _column(name: str, columns: Sequence[Column]) -> Column:
    usable = [column for column in columns if column.kind != "embedding"]
    named = [column for column in usable if column.name.lower() == name.lower()]
    if named:
        return max(named, key=lambda column: column.name == name)
    if not usable:
        raise InputError(f"The store has no item columns, so none named {name!r}. Ingest an item table with --items.")
    raise InputError(f"The items have no column {name!r}. Use one of: {', '.join(column.name for column in usable)}.")


def _number(value: str, column: Column) -> float:
    try:
        return float(value)
    except ValueError:
        raise InputError(f"{column.name} holds numbers, and {value!r} is not one. Compare it with a number.") from None


def _having(column: Column, value: str, anywhere: bool) -> np.ndarray:
    if column.kind == "number":
        return column.values == _number(value, column)
    cells = text_series(column.values).str.to_lowercase()
    if anywhere:
        return cells.str.contains(value.lower(), literal=True).to_numpy()
    return cells.str.split("|").list.contains(value.lower()).to_numpy()


def _suggestion(column: Column, value: str) -> str:
    if column.kind not in ("list", "category"):
        return ""
    entries = pl.Series(column.values.tolist()).str.split("|").explode().value_counts(sort=True)[:1000, 0]
    close = get_close_matches(value, entries.drop_nulls().to_list(), n=1)
    return f" The nearest is {close[0]!r}." if close else ""
