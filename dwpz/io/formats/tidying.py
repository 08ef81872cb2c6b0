"""Cells to a Table: named, trimmed, and without the rows and columns that are no data."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats import typed
from dwpz.io.formats.header import INDEX, are_counted, are_placeholders, are_units
from dwpz.io.table import Reading, Table, listed
from dwpz.io.values import parse_numbers

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_GUARDED = r'^="([\w-]*)"$'  # how exports keep a spreadsheet from stripping leading zeros
_UNTITLED = re.compile(r"Unnamed: \d+|column_\d+")


def tidied(
    name: str,
    cells: Sequence[pl.Series],
    header: Sequence[str] | None,
    rows: pl.Series,
    reading: Reading,
    is_bare: bool = False,
) -> Table:
    """`rows` are the numbers of the rows in their file. `is_bare` promises text that needs no trimming."""
    limits.refuse_columns(name, len(cells))
    titles, has_header = column_names(name, header, len(cells))
    lists = frozenset(title for title, column in zip(titles, cells, strict=True) if column.dtype in (pl.List, pl.Array))
    frame = pl.DataFrame(
        {
            title: column
            if (is_bare and title not in lists) or _stays_typed(title, column, reading)
            else _trimmed(typed.as_text(column))
            for title, column in zip(titles, cells, strict=True)
        }
    )
    origins = pl.DataFrame({"row": rows.cast(pl.Int64)}).select(pl.lit(0, pl.UInt32).alias("part"), "row")
    table = Table(name, frame, has_header, origins, (name,), lists=lists, bad=[] if reading.skip_bad_rows else None)
    if frame.width and all(column.has_nulls() for column in frame) and not reading.columns:
        table = table.keep(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    for column in table.frame:
        if column.dtype == pl.String and (column.str.len_bytes() > limits.CELL_LENGTH).any():
            too_long = column.str.len_chars() > limits.CELL_LENGTH
            table.refuse(column.name, too_long, f"is longer than a cell may be ({limits.CELL_LENGTH:,} characters).")
    return table


def column_names(name: str, header: Sequence[str] | None, width: int) -> tuple[list[str], bool]:
    """A name for each column, and whether the names say anything."""
    if header is None:
        return [f"column_{place + 1}" for place in range(width)], False
    titles = [title.strip() or f"Unnamed: {place}" for place, title in enumerate(header)]
    titles = [f"{title} " if re.fullmatch(r"(?s)\*|\^.*\$", title) else title for title in titles]  # no polars pattern
    if repeated := [title for title, count in Counter(titles).items() if count > 1]:
        raise InputError(f"{name} has more than one column named {listed(repeated)}. Rename or remove one.")
    own = [title for title in titles if not INDEX.fullmatch(title.lower())]
    if are_counted(own):  # the name 1 must not be confused with the first column
        return [f"column_{int(title) + 1}" if title in own else title for title in titles], False
    return titles, not are_placeholders(own)


def _stays_typed(title: str, column: pl.Series, reading: Reading) -> bool:
    """Writing a hundred million ratings and times as text, only to parse them again, would be most of the work."""
    dtype = column.dtype
    return names.label(title) in reading.numeric and (dtype.is_numeric() or dtype in (pl.Datetime, pl.Date))


def _trimmed(column: pl.Series) -> pl.Series:
    column = column.str.strip_chars()
    if column.str.starts_with('="').any():
        column = column.str.replace(_GUARDED, "$1")
    return column.replace("", None) if (column.str.len_bytes() == 0).any() else column


def without_non_data(table: Table, is_first: bool, is_last: bool) -> Table:
    """A sheet, or a block of a text file, without its rows of units, repeated headers and totals."""
    if is_first and len(table) and not table.has_header:
        table = _without_counted_header(table)
    if is_first and len(table) > 1 and are_units(table.frame.row(0)) and not are_units(table.frame.row(1)):
        table = _without_row(table, 0, "units")
    if table.has_header and len(titled := [c for c in table.columns if not _UNTITLED.fullmatch(c)]) > 1:
        repeats = table.frame[titled[-2]].eq_missing(titled[-2]) & table.frame[titled[-1]].eq_missing(titled[-1])
        table = table.keep(~repeats) if repeats.any() else table  # files that were joined end to end
    return _without_total(table, is_first) if is_last else table


def _without_row(table: Table, row: int, what: str) -> Table:
    note = f"{table.name}: left out the {'last' if row else 'first'} row, which holds {what}"
    return replace(table.keep(pl.int_range(len(table), eager=True) != row), notes=(*table.notes, note))


def _without_counted_header(table: Table) -> Table:
    """`0,1,2` may also be user 0 giving item 1 a 2, if there is such a user; and `0,1` may always be a pair."""
    width = table.frame.width
    if width < 2 or not are_counted(table.frame.row(0)):
        return table
    if width > 3 or (width == 3 and not (table.frame[1:, 0] == "0").any()):
        return _without_row(table, 0, "column numbers")
    note = f"{table.place(0)}: taking this row for data. If it only numbers the columns, remove it."
    return replace(table, notes=(*table.notes, note))


def _without_total(table: Table, is_whole: bool) -> Table:
    """Drop a last row that is labelled as a total and adds up a column, or exceeds the part of it that is at hand."""
    if len(table) < 3 or not _TOTAL.fullmatch(next(filter(None, table.frame.row(-1)), "")):
        return table
    for cells in table.frame:
        numbers = parse_numbers(cells, table.decimal_comma)
        total, added = numbers[-1], numbers[:-1].sum()
        if total and (math.isclose(total, added, rel_tol=1e-3) if is_whole else total > added > 0):
            return _without_row(table, len(table) - 1, "totals")
    return table


def without_empty_columns(table: Table) -> Table:
    """Separators at the ends of lines make columns with neither name nor cells."""
    empty = [cells.name for cells in table.frame if _UNTITLED.fullmatch(cells.name) and not cells.count()]
    return replace(table, frame=table.frame.drop(empty)) if len(empty) < table.frame.width else table


def without_index(table: Table) -> Table:
    """Drop the row numbers that pandas and R write."""
    leftovers = [
        column
        for column in table.columns
        if INDEX.fullmatch(column.lower()) and not table.frame[column].cast(pl.Int64, strict=False).has_nulls()
    ]
    return replace(table, frame=table.frame.drop(leftovers)) if len(leftovers) < table.frame.width else table
