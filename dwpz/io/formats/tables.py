"""The one path by which every file and frame is read."""

import logging
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats import typed
from dwpz.io.formats.delimited import as_utf8, read_delimited
from dwpz.io.formats.files import read_parts
from dwpz.io.formats.header import SAMPLE_ROWS, Layout, are_placeholders, are_units, find_layout
from dwpz.io.table import Table, listed
from dwpz.io.values import parse_numbers

log = logging.getLogger(__name__)

Source = str | os.PathLike[str] | pl.DataFrame | Any  # Any: a pandas frame, which is not a dependency
_INDEX = re.compile(r"unnamed: 0(\.\d+)?|index|__index_level_0__|level_0|\.\.\.1|#")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_GUARDED = r'^="([\w-]*)"$'  # how exports keep a spreadsheet from stripping leading zeros


def read_table(
    source: Source, hints: Sequence[str | None] = (), *, keep_index: bool = False, one_column: bool = False
) -> Table:
    """Read a file, a folder or glob of parts, a URL or a frame. A table may have a header and no rows.

    `hints` are column names that the user gave; they help to find the header. With `one_column`, lines are
    split only under a header that names several columns.
    """
    if isinstance(source, str | os.PathLike):
        location, given = os.fspath(source), [hint for hint in hints if hint]
        parts = [_read_part(name, raw, given, one_column) for name, raw in read_parts(location)]
        table = parts[0] if [part.name for part in parts] == [location] else _joined(location, parts)
    else:
        table = _read_frame(source)
    return table if keep_index else without_index(table)


def without_index(table: Table) -> Table:
    """Drop the row numbers that pandas and R write."""
    leftovers = [
        column
        for column in table.columns
        if _INDEX.fullmatch(column.lower()) and not table.frame[column].cast(pl.Int64, strict=False).has_nulls()
    ]
    return replace(table, frame=table.frame.drop(leftovers)) if len(leftovers) < table.frame.width else table


def _read_frame(frame: Any) -> Table:
    name = "the data frame"
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        with typed.reading(name, "a table"):
            frame = typed.from_pandas(frame)
    if not isinstance(frame, pl.DataFrame):
        raise InputError(f"Expected a path, or a pandas or polars data frame, but got a {type(frame).__name__}.")
    return _from_typed(name, frame)


def _read_part(name: str, raw: bytes, hints: Sequence[str], one_column: bool) -> Table:
    if raw.startswith(b"PAR1"):
        return _from_typed(name, typed.read_parquet(name, raw))
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        cells = typed.read_sheet(name, raw)
        layout = find_layout(cells.head(SAMPLE_ROWS).fill_null("").rows(), hints)
        if layout:
            return _without_total(_from_grid(name, cells.slice(layout.start), layout))
    elif re.match(rb'\s*(\[\s*)?\{\s*"', text := as_utf8(name, raw)):
        return _from_typed(name, typed.read_json(name, text))
    elif found := read_delimited(name, text, hints, one_column):
        cells, layout, separator = found
        return _without_total(replace(_from_grid(name, cells, layout), decimal_comma=separator == ";"))
    raise InputError(f"{name} is empty. Check the export that wrote it.")


def _are_counted(header: Sequence[str | None]) -> bool:
    """pandas calls columns 0, 1, 2 unless it is given names."""
    return list(header) == [str(place) for place in range(len(header))]


def _from_typed(name: str, frame: pl.DataFrame) -> Table:
    return _tidied(name, typed.as_text(frame), None if _are_counted(frame.columns) else frame.columns, 1)


def _from_grid(name: str, cells: pl.DataFrame, layout: Layout) -> Table:
    if layout.start:
        log.info("%s: the table starts at row %d", name, layout.start + 1)
    if layout.header is None:
        return _without_counted_header(_tidied(name, cells, None, layout.start + 1))
    table = _tidied(name, cells.slice(1), layout.header, layout.start + 2)
    if len(table) > 1 and are_units(table.frame.row(0)) and not are_units(table.frame.row(1)):
        table = _without_row(table, 0, "units")
    if table.frame.width > 1:  # files that were joined end to end repeat their header
        repeats = table.frame.select(pl.all_horizontal(pl.nth(p).eq_missing(table.columns[p]) for p in (-2, -1)))
        if repeats.to_series().any():
            return table.keep(~repeats.to_series())
    return table


def _without_row(table: Table, row: int, what: str) -> Table:
    log.info("%s: left out this row of %s", table.place(row), what)
    return table.keep(pl.int_range(len(table), eager=True) != row)


def _without_counted_header(table: Table) -> Table:
    """`0,1,2` may also be user 0 giving item 1 a 2, if there is such a user; and `0,1` may always be a pair."""
    width = table.frame.width
    if width < 2 or not _are_counted(table.frame.row(0)):
        return table
    if width > 3 or (width == 3 and not (table.frame[1:, 0] == "0").any()):
        return _without_row(table, 0, "column numbers")
    log.warning("%s: taking this row for data. If it only numbers the columns, remove it.", table.place(0))
    return table


def _without_total(table: Table) -> Table:
    """Drop a last row that is labelled as a total and adds up a column above it."""
    if len(table) < 3 or not _TOTAL.fullmatch(next(filter(None, table.frame.row(-1)))):
        return table
    for cells in table.frame:
        numbers = parse_numbers(cells, table.decimal_comma)
        if numbers[-1] and math.isclose(numbers[-1], numbers[:-1].sum(), rel_tol=1e-3):
            return _without_row(table, len(table) - 1, "totals")
    return table


def _tidied(name: str, cells: pl.DataFrame, header: Sequence[str] | None, first_row: int) -> Table:
    if not cells.width:
        raise InputError(f"{name} is empty: it has no columns.")
    limits.refuse_above(limits.COLUMNS, cells.width, "columns", name, "A user-by-item matrix needs one row a rating.")
    columns = [_trimmed(column) for column in cells]
    titles = [title.strip() for title in header] if header else [""] * len(columns)
    kept = [(title, column) for title, column in zip(titles, columns, strict=True) if title or column.count()]
    titles = [title or (f"Unnamed: {p}" if header else f"column_{p + 1}") for p, (title, _) in enumerate(kept)]
    if repeated := [title for title, count in Counter(titles).items() if count > 1]:
        raise InputError(f"{name} has more than one column named {listed(repeated)}. Rename or remove one.")
    frame = pl.DataFrame({title: column for title, (_, column) in zip(titles, kept, strict=True)})
    rows = pl.int_range(first_row, first_row + len(frame), dtype=pl.UInt32, eager=True)
    origins = pl.DataFrame({"row": rows}).select(pl.lit(0, pl.UInt32).alias("part"), "row")
    table = Table(name, frame, header is not None and not are_placeholders(header), origins, (name,))
    if frame.width and all(column.has_nulls() for column in frame):
        table = table.keep(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    for column in table.frame:
        if (column.str.len_bytes() > limits.CELL_LENGTH).any():
            too_long = column.str.len_chars() > limits.CELL_LENGTH
            table.refuse(column.name, too_long, f"is longer than a cell may be ({limits.CELL_LENGTH:,} characters).")
    return table


def _trimmed(column: pl.Series) -> pl.Series:
    column = column.str.strip_chars()
    if len(column) and (column[0] or "").startswith('="') and column.str.contains(_GUARDED).all():
        column = column.str.extract(_GUARDED)
    return column.replace("", None) if (column.str.len_bytes() == 0).any() else column


def _joined(name: str, parts: list[Table]) -> Table:
    first = parts[0]
    frames = [_with_partition_keys(_aligned(part, first), part.name.removeprefix(name)) for part in parts]
    origins = [part.origins.with_columns(part=pl.lit(place, pl.UInt32)) for place, part in enumerate(parts)]
    return Table(
        name if len(parts) > 1 else first.name,
        pl.concat(frames, how="diagonal"),
        first.has_header,
        pl.concat(origins),
        tuple(part.name for part in parts),
        first.decimal_comma,
    )


def _aligned(part: Table, first: Table) -> pl.DataFrame:
    """The part under the first part's column names."""
    if not part.has_header and part.frame.width == first.frame.width:
        return part.frame.rename(dict(zip(part.columns, first.columns, strict=True)))
    spelling = {names.label(column): column for column in first.columns}
    differing = spelling.keys() ^ {names.label(column) for column in part.columns}
    # JSON leaves out keys that have no value, so parts may differ in columns that have no role.
    if any(map(names.is_known, differing)) or (differing and not (part.has_header and first.has_header)):
        raise InputError(
            f"{part.name} has the columns {listed(part.columns)}, but {first.name} has {listed(first.columns)}. "
            "Name only parts of one table."
        )
    return part.frame.rename(lambda column: spelling.get(names.label(column), column))


def _with_partition_keys(frame: pl.DataFrame, path: str) -> pl.DataFrame:
    """Partitioned Parquet keeps a column in folder names, such as date=2024-05-01/."""
    keys = {key: unquote(value) for key, value in re.findall(r"([^/=]+)=([^/]*)/", path) if key not in frame.columns}
    return frame.with_columns(pl.lit(value).alias(key) for key, value in keys.items())
