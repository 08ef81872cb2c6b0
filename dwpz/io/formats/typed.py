"""Formats with typed cells (Parquet, JSON Lines, spreadsheets, frames), written out as a CSV would hold them."""

import io
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from dwpz.errors import InputError

log = logging.getLogger(__name__)


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(
        _text(pl.nth(place), dtype).alias(name) for place, (name, dtype) in enumerate(frame.schema.items())
    )


def _text(cell: pl.Expr, dtype: Any) -> pl.Expr:
    if dtype.is_float():  # one gap turns a pandas column of ids into floats
        return cell.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Array):
        return _text(cell.arr.to_list(), pl.List(dtype.inner))
    if isinstance(dtype, pl.List):
        return cell.list.eval(_text(pl.element(), dtype.inner)).list.join("|")
    if isinstance(dtype, pl.Struct):
        return pl.when(cell.is_not_null()).then(cell.struct.json_encode())
    if isinstance(dtype, pl.Duration):
        return cell.dt.total_seconds().cast(pl.String)
    if isinstance(dtype, pl.Object):
        return cell.map_elements(str, pl.String)
    return cell.cast(pl.String, strict=False)


def from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, so that neither pyarrow nor columns of one type are needed."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return pl.DataFrame(
        [_from_pandas(frame.iloc[:, place]).alias(str(name)) for place, name in enumerate(frame.columns)]
    )


def _from_pandas(column: Any) -> pl.Series:
    if type(column.dtype).__module__.startswith("numpy") and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    cells = column.astype(object).where(column.notna(), None).tolist()
    return pl.Series(
        [cell if cell is None or type(cell) is str else _cell_text(cell) for cell in cells], dtype=pl.String
    )


def _cell_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return "|".join(map(_cell_text, cell))
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


@contextmanager
def reading(name: str, form: str, *faults: type[BaseException]) -> Iterator[None]:
    faults += (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
    try:
        yield
    except faults as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} cannot be read as {form}: {reason}. Export it again.") from error


def read_parquet(name: str, raw: bytes) -> pl.DataFrame:
    with reading(name, "Parquet"):
        return pl.read_parquet(io.BytesIO(raw))


def read_sheet(name: str, raw: bytes) -> pl.DataFrame:
    """Every cell of the only sheet that has a table, the header and the rows above it included."""
    import fastexcel  # deferred: most inputs are not spreadsheets

    with reading(name, "a spreadsheet", fastexcel.FastExcelError):
        book = fastexcel.read_excel(raw)
        sheets = [book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string") for sheet in book.sheet_names]
        filled = [sheet for sheet in sheets if sheet.width and sheet.visible == "visible"]
        if len(filled) > 1 and len(tables := [sheet for sheet in filled if sheet.width > 1]) == 1:
            log.info("%s: reading the sheet %r, as the others hold only notes", name, tables[0].name)
            filled = tables
        if len(filled) > 1:
            listed = ", ".join(repr(sheet.name) for sheet in filled)
            raise InputError(f"{name} has several sheets ({listed}). Save the one to read in a file of its own.")
        if not filled:
            return pl.DataFrame()
        return pl.DataFrame([_showing_rounding(book, filled[0].name, cells) for cells in pl.DataFrame(filled[0])])


def _showing_rounding(book: Any, sheet: str, cells: pl.Series) -> pl.Series:
    """A spreadsheet keeps 15 digits of a number. Longer ones get an exponent, so that none passes for an id."""
    long = cells.str.contains(r"^\d{16,}$").arg_true()
    if long.is_empty():
        return cells
    typed_row = book.load_sheet(sheet, header_row=None, skip_rows=long[0], n_rows=1)
    if not pl.DataFrame(typed_row)[cells.name].dtype.is_numeric():
        return cells
    return cells.scatter(long, [f"{float(cell):.15E}" for cell in cells.gather(long)])


def read_json(name: str, text: bytes) -> pl.DataFrame:
    if text.lstrip().startswith(b"["):
        with reading(name, "JSON"):
            return pl.read_json(io.BytesIO(text), infer_schema_length=None)
    try:
        with reading(name, "JSON Lines"):
            schema = pl.scan_ndjson(io.BytesIO(text), infer_schema_length=None).collect_schema()
            # Read as floats, long ids beside one "12.0" would be rounded.
            exact = {key: dtype if isinstance(dtype, pl.List) else pl.String for key, dtype in schema.items()}
            return pl.read_ndjson(io.BytesIO(text), schema=exact)
    except InputError:
        _name_bad_line(name, text)
        raise


def _name_bad_line(name: str, text: bytes) -> None:
    for number, line in enumerate(io.BytesIO(text), 1):
        try:
            sound = not line.strip() or isinstance(json.loads(line, parse_constant=int), dict)
        except (ValueError, RecursionError):
            sound = False
        if not sound:
            shown = line[:120].decode(errors="ignore").strip()
            raise InputError(
                f"{name}, row {number:,}: {shown!r} is not a JSON object. "
                "Write one object on each line, with null in place of NaN or Infinity."
            )
