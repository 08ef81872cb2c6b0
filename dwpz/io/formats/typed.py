"""Typed cells, from Parquet, databases, spreadsheets and frames, written out as a CSV would hold them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from dwpz.errors import InputError
from dwpz.io.ids import cell_text
from dwpz.io.values import looked_up

_LISTS = (list, tuple, np.ndarray)


def as_text(cells: pl.Series) -> pl.Series:
    """A list's entries are joined with |."""
    cells = _without_extension(cells)
    if cells.dtype == pl.Binary:
        distinct = cells.drop_nulls().unique()
        return looked_up(cells, distinct, pl.Series(map(cell_text, distinct), dtype=pl.String))
    if (text := _text(pl.first(), cells.dtype)) is not None:
        return cells.to_frame().select(text.alias(cells.name)).to_series()
    return pl.Series(cells.name, [_python_text(cell) for cell in cells.to_list()], pl.String)


def _without_extension(cells: pl.Series) -> pl.Series:
    if not isinstance(cells.dtype, pl.BaseExtension):
        return cells
    stored, kind = cells.ext.storage(), (cells.dtype.ext_name(), cells.dtype.ext_metadata() or "{}")
    if kind[0] == "pandas.period" and (unit := json.loads(kind[1]).get("freq", "").replace("min", "m")[:1]) in [
        *"YMDhms"
    ]:
        starts = stored.fill_null(np.iinfo(np.int64).min).to_numpy().astype(f"datetime64[{unit}]")
        return pl.Series(cells.name, starts.astype("datetime64[ms]"))
    return stored


def _text(cell: pl.Expr, dtype: Any) -> pl.Expr | None:
    """None for types that polars cannot write."""
    if dtype.is_float():
        # One gap turns a pandas column of ids into floats. Those too large to be exact get an exponent, as no id has.
        text, exact = cell.fill_nan(None).cast(pl.String), 2.0 ** (53 if dtype == pl.Float64 else 24)
        return pl.when(cell.abs() < exact).then(text.str.strip_suffix(".0")).otherwise(text.str.replace(r"\.0$", "e+0"))
    if dtype.is_decimal() and dtype.scale:
        return cell.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    if isinstance(dtype, pl.Array):
        return _text(cell.arr.to_list(), pl.List(dtype.inner))
    if isinstance(dtype, pl.List):
        inner = _text(pl.element(), dtype.inner)
        return None if inner is None else cell.list.eval(inner).list.join("|")
    if isinstance(dtype, pl.Duration):
        return cell.dt.total_seconds().cast(pl.String)
    is_plain = (
        dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum, pl.Null)
    )
    return cell.cast(pl.String, strict=False) if is_plain else None


def _python_text(cell: Any) -> str | None:
    if cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell)):
        return None
    if isinstance(cell, _LISTS):
        return "|".join(filter(None, map(_python_text, cell)))
    if isinstance(cell, dict):
        return json.dumps({cell_text(key): value for key, value in cell.items()}, ensure_ascii=False, default=cell_text)
    return str(cell).lower() if isinstance(cell, bool) else cell_text(cell)


def from_python(cells: Sequence[Any]) -> pl.Series:
    """Text, or lists of text if any cell is a list."""
    texts = [cell if type(cell) is str else _python_text(cell) for cell in cells]
    try:
        column = pl.Series(texts, dtype=pl.String)
    except (UnicodeError, TypeError):  # half of a surrogate pair, as a cut-off emoji leaves in JSON
        column = pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)
    return column.str.split("|") if any(issubclass(kind, _LISTS) for kind in set(map(type, cells))) else column


def from_pandas(frame: Any) -> list[pl.Series]:
    """Column by column, so that neither pyarrow nor columns of one type are needed."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return [_from_pandas(frame.iloc[:, place]).alias(str(name)) for place, name in enumerate(frame.columns)]


def _from_pandas(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufM":
        return pl.Series(column.to_numpy("datetime64[us]" if column.dtype.kind == "M" else None))
    if column.dtype.kind == "f":  # a nullable Float32 must stay one, for its rounding to be seen
        return pl.Series(column.to_numpy(column.dtype.numpy_dtype, na_value=np.nan))
    return from_python(column.astype(object).where(column.notna(), None).tolist())


@contextmanager
def reading(name: str, form: str, *faults: type[BaseException]) -> Iterator[None]:
    faults += (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
    try:
        yield
    except faults as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} cannot be read as {form}: {reason}. Export it again.") from error


def read_sheet(name: str, raw: bytes) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Every cell of the only sheet that has a table, the header and the rows above it included; and any notice."""
    import fastexcel  # deferred: most inputs are not spreadsheets

    with reading(name, "a spreadsheet", fastexcel.FastExcelError):
        book, notes = fastexcel.read_excel(raw), []
        sheets = [book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string") for sheet in book.sheet_names]
        filled = [sheet for sheet in sheets if sheet.width and sheet.visible == "visible"]
        if len(filled) > 1 and len(tables := [sheet for sheet in filled if sheet.width > 1]) == 1:
            notes.append(f"{name}: reading the sheet {tables[0].name!r}, as the others hold only notes")
            filled = tables
        if len(filled) > 1:
            listed = ", ".join(repr(sheet.name) for sheet in filled)
            raise InputError(f"{name} has several sheets ({listed}). Save the one to read in a file of its own.")
        if not filled:
            return pl.DataFrame(), ()
        # A time of day is kept as a moment of the spreadsheet's day 0.
        frame = pl.DataFrame(filled[0]).select(pl.all().str.replace(r"^1899-12-3[01] (\d\d:)", "$1"))
        return pl.DataFrame([_showing_rounding(book, filled[0].name, cells) for cells in frame]), tuple(notes)


def _showing_rounding(book: Any, sheet: str, cells: pl.Series) -> pl.Series:
    """A spreadsheet keeps 15 digits of a number. Longer ones get an exponent, so that none passes for an id."""
    long = cells.str.contains(r"^[0-9]{16,}$").arg_true()
    if long.is_empty():
        return cells
    typed_row = book.load_sheet(sheet, header_row=None, skip_rows=long[0], n_rows=1)
    if not pl.DataFrame(typed_row)[cells.name].dtype.is_numeric():
        return cells
    return cells.scatter(long, [f"{float(cell):.15E}" for cell in cells.gather(long)])
