"""Cells that hold a list of items rather than one."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from dwpz.io import names
from dwpz.io.table import Table

POSITION = "place in the list"  # the column that `unlisted` adds, counted from 1
_SEPARATORS = ("|", ",", ";", " ")
_PLURALS = ("items", "products", "ids", "list")
_BRACKETED = r"(?s)^(\[.*\]|\(.*,.*\)|\{[^:]*\})$"  # as JSON, Python and PostgreSQL write lists


def list_separator(table: Table, column: str) -> str | None:
    """What separates the entries, if the column holds lists.

    An id may hold a separator too, as in `12|34` and `Red mug`. But lists differ in length and share their entries,
    or stand under a name such as `items`.
    """
    if column in table.lists:
        return "|"
    cells = table.frame[column].drop_nulls().head(20_000).unique()
    is_bracketed = len(cells) and cells.str.contains(_BRACKETED).all()
    for separator in _SEPARATORS:
        if cells.str.contains(separator, literal=True).any():
            lists = _entries(cells, separator)
            entries, lengths = lists.explode().drop_nulls(), lists.list.len()
            are_ids = entries.str.contains(r"^[\w.-]*\d[\w.-]*$").all()
            are_shared = separator != " " and entries.n_unique() < 0.8 * len(cells)
            is_common = (lengths > 1).sum() >= len(cells) / 2
            is_named = names.plain(column).endswith(_PLURALS) and (are_ids or separator != " ")
            if is_bracketed or (is_common and (is_named or (lengths.n_unique() > 1 and (are_ids or are_shared)))):
                return separator
    return "," if is_bracketed and cells.str.contains(r"""^\[['"\d]""").all() else None


def _entries(cells: pl.Series, separator: str) -> pl.Series:
    bare = cells.str.slice(1).str.head(-1).zip_with(cells.str.contains(_BRACKETED).fill_null(False), cells)
    entry = pl.element().str.strip_chars(" \t\n'\"")
    return bare.str.split(separator).list.eval(entry.filter(entry != ""))


def unlisted(table: Table, roles: Mapping[str, str | None], separator: str) -> Table:
    """A row for each item in a cell. A list of ratings, counts, times or types has an entry for each item."""
    item, others = roles["item"] or "", [c for role in ("rating", "count", "time", "event") if (c := roles.get(role))]
    frame = table.frame.with_columns(_entries(table.frame[item], "|" if item in table.lists else separator))
    beside = [column for column in others if column in table.lists or _are_lists(frame[column], separator)]
    frame = frame.with_columns(_entries(frame[c], "|" if c in table.lists else separator) for c in beside)
    lengths = frame[item].list.len().fill_null(0)
    kept = lengths > 0
    for column in beside:
        differs = frame[column].list.len().fill_null(0) != lengths
        table.refuse(column, differs, f"does not have one entry for each item in column {item!r}.")
        kept &= ~differs
    frame = frame.with_columns(pl.int_ranges(1, lengths + 1, eager=True).alias(POSITION)).filter(kept)
    rows = kept.arg_true().to_numpy().repeat(lengths.filter(kept).to_numpy())
    return replace(table, frame=frame.explode(item, POSITION, *beside), origins=table.origins[rows])


def _are_lists(cells: pl.Series, separator: str) -> bool:
    numbers = rf"^[\d.]+(\s*[{separator}]\s*[\d.]+)+$"
    return cells.dtype == pl.String and (cells.str.contains(_BRACKETED) | cells.str.contains(numbers)).any()
