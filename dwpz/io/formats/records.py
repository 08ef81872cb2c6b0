"""JSON Lines, JSON arrays, and the lines of Python dicts that often pass for JSON."""

import ast
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.formats.delimited import Cells
from dwpz.io.formats.typed import from_python
from dwpz.io.table import BAD_ROWS, RowError

ARRAY, LINES = re.compile(rb'\s*\[\s*(\{\s*"|\]\s*$)'), re.compile(rb"""\s*\{\s*u?["']""")
_BATCH_ROWS = 50_000
_BETWEEN = re.compile(r"\s*(?:,\s*|(\]\s*$))?")


def read_lines(name: str, block: bytes, rows_above: int, skip_bad_rows: bool) -> Cells:
    last = rows_above + block.count(b"\n") + (not block.endswith(b"\n"))
    if (frame := _read_regular(block)) is not None and len(frame) == last - rows_above:
        return Cells(frame, pl.int_range(rows_above + 1, last + 1, eager=True), last)
    records, bad = {}, []
    for row, line in enumerate(block.decode().split("\n"), rows_above + 1):
        if (record := _record(line)) is not None:
            records[row] = record
        elif line.strip():
            problem = "is not a JSON object. Write one object on each line."
            if not skip_bad_rows:
                raise RowError(name, row, f"{line.strip()[:120]!r} {problem}", skippable=True)
            bad.append((name, row, f"the row {problem}", line))
    rows = pl.Series(list(records), dtype=pl.Int64)
    return Cells(_frame(name, list(records.values())), rows, last, [pl.DataFrame(bad, BAD_ROWS, orient="row")])


def _read_regular(block: bytes) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        schema = pl.scan_ndjson(io.BytesIO(block), infer_schema_length=None).collect_schema()
        if len(schema) > limits.COLUMNS:
            return None
        # Read as floats, long ids beside one 12.0 would be rounded.
        exact = {key: dtype if isinstance(dtype, pl.List) else pl.String for key, dtype in schema.items()}
        frame = pl.read_ndjson(io.BytesIO(block), schema=exact)
        floats = [key for key, dtype in schema.items() if dtype.is_float()]
        if not any(frame[key].str.contains(r"^-?\d{16,}$").any() for key in floats):  # these may have been floats
            return frame
    return None


def _record(line: str) -> dict[Any, Any] | None:
    for parse in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(record := parse(line.strip()), dict):
                return record
    return None


def read_array(name: str, text: str) -> Iterator[Cells]:
    """An element at a time, since Python's objects take many times the space of their text."""
    decoder, place, row = json.JSONDecoder(), text.index("[") + 1, 0
    records: list[dict[Any, Any]] = []
    while (between := _BETWEEN.match(text, place)) and not between[1]:
        try:
            record, place = decoder.raw_decode(text, between.end())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} cannot be read as JSON: {error}. Export it again.") from error
        row += 1
        if not isinstance(record, dict):
            raise RowError(name, row, f"{str(record)[:120]!r} is not a JSON object. Write one object for each row.")
        records.append(record)
        if len(records) == _BATCH_ROWS or re.compile(r"\s*\]").match(text, place):
            yield Cells(_frame(name, records), pl.int_range(row + 1 - len(records), row + 1, eager=True), row)
            records = []


def _frame(name: str, records: list[dict[Any, Any]]) -> pl.DataFrame:
    keys = {key: None for record in records for key in record}
    limits.refuse_columns(name, len(keys))
    return pl.DataFrame({str(key): from_python([record.get(key) for record in records]) for key in keys})
