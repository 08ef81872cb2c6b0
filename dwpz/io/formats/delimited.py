"""A block of delimited text to cells. polars reads a regular one; the csv module reads or faults the others."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl

from dwpz.io import limits
from dwpz.io.formats.dialect import COLONS, Dialect
from dwpz.io.table import BAD_ROWS, RowError

_BATCH_ROWS = 50_000


@dataclass
class Cells:
    frame: pl.DataFrame
    rows: pl.Series  # each one's number in the file
    last_row: int  # blank and bad ones included
    bad: list[pl.DataFrame] = field(default_factory=list)
    is_regular: bool = False  # so an empty cell is null


def read_cells(name: str, block: bytes, dialect: Dialect, rows_above: int, skip_bad_rows: bool) -> Cells:
    separator, width = dialect.separator, dialect.layout.width
    if separator == COLONS:
        block = block.replace(b"::", COLONS.encode())
    # polars would keep the quotes of `1, "a"`, and drop those of `"a \"b\""`.
    is_plain = not dialect.padded and not (b"\\" in block and b'\\"' in block)
    if is_plain and (frame := _read_regular(block, separator, width)) is not None:
        last = rows_above + len(frame)
        cells = Cells(frame, pl.int_range(rows_above + 1, last + 1, eager=True), last, is_regular=True)
    else:
        cells = _read_irregular(name, block, dialect, rows_above, skip_bad_rows)
    if separator == COLONS:
        cells.frame = cells.frame.select(pl.all().str.replace_all(COLONS, "::", literal=True))
    return cells


def _read_regular(block: bytes, separator: str, width: int) -> pl.DataFrame | None:
    if block[:1] == b"\n" or (width > 8 and block.count(b"\n") * width > 2 * len(block)):  # polars pads blank lines
        return None
    try:
        cells = pl.read_csv(io.BytesIO(block), has_header=False, separator=separator, infer_schema=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    if cells.width != width:
        return None
    if cells[:, -1].has_nulls():  # polars pads a short row silently, so count the separators
        inside = sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
        blank = cells.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
        if block.count(separator.encode()) - inside not in {(width - 1) * (len(cells) - rows) for rows in (0, blank)}:
            return None
    return cells


def _read_irregular(name: str, block: bytes, dialect: Dialect, rows_above: int, skip_bad_rows: bool) -> Cells:
    quotings: list[dict[str, Any]] = [{}, {"escapechar": "\\"}] if b'\\"' in block else [{}]
    if dialect.separator not in ",;" and b'"' in block and not block.startswith(b'"'):
        quotings.append({"quoting": csv.QUOTE_NONE})  # such files often take a quote as a plain character
    schema = pl.Schema({"row": pl.Int64} | {str(place): pl.String for place in range(dialect.layout.width)})
    faults, readings = [], []
    for quoting in quotings:
        found = Cells(pl.DataFrame(schema=schema), pl.Series(), rows_above)
        bad: list[tuple[str, int, str, str]] = []
        rows = _checked_rows(name, block, dialect, quoting, found, bad if skip_bad_rows else None)
        try:
            while batch := list(islice(rows, _BATCH_ROWS)):
                found.frame.vstack(pl.DataFrame(batch, schema, orient="row"), in_place=True)
        except RowError as fault:
            faults.append(fault)
            continue
        found.rows, found.bad = found.frame.drop_in_place("row"), [pl.DataFrame(bad, BAD_ROWS, orient="row")]
        readings.append(found)
        if not bad:
            break
    # The file's own way of quoting is the one that got furthest; the others stumble on sound rows.
    if not readings:
        raise max(faults, key=lambda fault: fault.row)
    return min(readings, key=lambda found: len(found.bad[0]))


def _checked_rows(
    name: str, block: bytes, dialect: Dialect, quoting: dict[str, Any], cells: Cells, bad: list[Any] | None
) -> Iterator[list[Any]]:
    """Each sound row behind its number. Others join `bad`, if there is one and they take a single line."""
    if block.isspace():
        cells.last_row += block.count(b"\n")
        return
    lines, width = block.decode().removesuffix("\n").split("\n"), dialect.layout.width
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=dialect.separator, skipinitialspace=True, strict=True, **quoting)
    while (first := reader.line_num) < len(lines):
        cells.last_row += 1
        try:
            row = next(reader)
        except csv.Error as error:
            problem = (
                f"cannot be read ({error}). Close each quote, and keep cells under {limits.CELL_LENGTH:,} characters."
            )
        else:
            if len(row) == width or not any(cell.strip() for cell in row[width if len(row) > width else 0 :]):
                if any(row):
                    yield [cells.last_row, *row[:width], *[""] * (width - len(row))]
                continue
            problem = (
                f"has {len(row)} cells, but the table has {width} columns. "
                "Mend the row, and quote any cell that holds the separator."
            )
        text = lines[first].replace(COLONS, "::")
        if bad is None or reader.line_num > first + 1:
            raise RowError(name, cells.last_row, f"{text[:120]!r} {problem}", skippable=reader.line_num == first + 1)
        bad.append((name, cells.last_row, f"the row {problem}", text))
