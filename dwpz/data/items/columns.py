"""What kind of feature a column of text cells is, and its values as that kind."""

import re
from collections.abc import Mapping
from typing import cast, get_args

import numpy as np
import polars as pl

from dwpz.data.ids import text_array
from dwpz.data.log import Column, ColumnKind, NumberForm
from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.schema.times import DAY, DAY_FIRST, dates_from_numbers, order_of, parse_dates
from dwpz.io.table import Table
from dwpz.io.values import YES_NO, is_gap, looked_up, parse_numbers, unreadable

KINDS = get_args(ColumnKind)
_SAMPLE = 2_000
_DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ]\p{L}{3,9}[- ]\d{2,4}|\p{L}{3,9} \d\d?,? \d{2,4})"
_LINK = r"""^(\w+://|www\.)\S+$|^[\[{].*["']\w+://|(?i)^\S+\.(jpe?g|png|gif|webp|html?)$"""  # bare, nested, or a file
_NO_VALUE = r"^\[\]$|^#[A-Z/0]+[!?]$|(?i)^[-+]?inf(inity)?$"  # an empty list, or a failed calculation
_VECTOR = r"^[\[(]?\s*(?:[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?[\s,;|]+)+[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?\s*[\])]?$"


def _share(marks: pl.Series) -> float:
    return int(marks.sum()) / max(len(marks), 1)


def infer_kind(name: str, cells: pl.Series, decimal_comma: bool = False) -> ColumnKind | None:
    """None for a column that says nothing about its rows: ids, links, or only gaps."""
    filled = cells.drop_nulls()
    distinct = filled.unique().sort()
    sample = distinct.gather_every(len(distinct) // _SAMPLE + 1)  # the same for any order of rows
    sample = sample.filter(~is_gap(sample) & ~sample.str.contains(_NO_VALUE))
    if sample.is_empty() or names.ends_in_id(name) or names.is_reference(name):
        return None
    if _share(sample.str.contains(_LINK)) > 0.5:
        return None
    all_differ = len(distinct) > 0.95 * len(filled)
    if all_differ and names.plain(name).endswith("id") and sample.str.contains(r"^[\w-]+$").all():
        return None
    if _are_numbers(sample, filled, decimal_comma):
        return "number"
    if _are_vectors(sample.head(50)):
        return "embedding"
    if all_differ and len(distinct) >= 20 and sample.str.contains(r"^[\w-]*\d[\w-]*$").all():
        return None
    return _kind_of_words(name, sample, all_differ)


def _are_numbers(sample: pl.Series, cells: pl.Series, decimal_comma: bool) -> bool:
    """The sample spares a column of text from being parsed whole."""
    if _share(as_numbers(sample, decimal_comma).is_not_null()) <= 0.5:
        return False
    cells = cells.filter(~is_gap(cells) & ~cells.str.contains(_NO_VALUE))
    return _share(as_numbers(cells, decimal_comma).is_not_null()) >= 0.9


def _are_vectors(cells: pl.Series) -> bool:
    has_fractions = cells.str.contains(".", literal=True).any()
    return has_fractions and cells.str.contains(_VECTOR).all() and _vector_parts(cells).list.len().n_unique() == 1


def _kind_of_words(name: str, sample: pl.Series, all_differ: bool) -> ColumnKind:
    if names.plain(name) in names.TEXTS:
        return "text"
    if names.plain(name) in names.LISTS or name.lower().endswith(":token_seq"):
        return "list"
    if names.plain(name).endswith(names.PEOPLE) and _share(sample.str.contains(r"^[^,|;]+,[^,|;]+$")) > 0.8:
        return "category"  # Austen, Jane
    entries = _split(sample, commas=True).explode().drop_nulls()
    are_several = len(entries) > 1.05 * len(sample) and _share(_is_phrase(entries)) > 0.9
    if are_several and (_share(sample.str.contains(r"\||^\[")) > 0.05 or entries.n_unique() < 0.6 * len(entries)):
        return "list"
    return "category" if _share(_is_phrase(sample)) > 0.8 and not (all_differ and len(sample) >= 20) else "text"


def _is_phrase(cells: pl.Series) -> pl.Series:
    """Counts characters too, since some scripts leave no spaces."""
    return (cells.str.count_matches(" ", literal=True) < 4) & (cells.str.len_bytes() <= 48)


def as_numbers(cells: pl.Series, decimal_comma: bool, *, serials: bool = False) -> pl.Series:
    """Numbers; true and false as 1 and 0; dates as years. Null for anything else."""
    return read_numbers(cells, decimal_comma, serials)[0]


def read_numbers(cells: pl.Series, decimal_comma: bool, serials: bool) -> tuple[pl.Series, NumberForm]:
    """`serials` says that the cells are dates, so numbers may be a spreadsheet's days, epoch times or 19950101."""
    numbers = parse_numbers(cells, decimal_comma)
    form: NumberForm = "plain"
    if serials and (times := dates_from_numbers(numbers)) is not None:
        numbers, form = numbers.zip_with(times.is_null(), _as_years(times)), "date"
    if numbers.null_count() > cells.null_count():
        rest = cells.filter(numbers.is_null()).drop_nulls().unique()
        truths = rest.str.to_lowercase().replace_strict(YES_NO, default=None, return_dtype=pl.Float64)
        if truths.count():
            form = "truth" if numbers.is_in([0.0, 1.0]).all() else form
            numbers = numbers.fill_null(looked_up(cells, rest, truths))
        if len(dates := rest.filter(rest.str.contains(_DATE))):
            order, matters = order_of(dates)
            years = _as_years(parse_dates(dates, order == DAY_FIRST))
            is_exact = bool(order) or not matters  # where day and month cannot be told apart, only the year is used
            form = "date" if is_exact and years.count() else form
            numbers = numbers.fill_null(looked_up(cells, dates, years if is_exact else years.floor()))
    return numbers.set(numbers.is_infinite().fill_null(False), None), form


def _as_years(micros: pl.Series) -> pl.Series:
    """The year, and the share of it that has gone by: 1995-01-01 is exactly 1995."""
    moments = micros.cast(pl.Int64).cast(pl.Datetime("us"))
    gone = (micros - moments.dt.truncate("1y").dt.epoch("us")).to_numpy()
    days = 365.0 + moments.dt.is_leap_year().cast(pl.Float64).to_numpy()
    return pl.Series(moments.dt.year().to_numpy() + gone / (days * DAY * 1e6)).fill_nan(None)


def _split(cells: pl.Series, commas: bool) -> pl.Series:
    """The entries of `a|b`, `a, b`, `a; b` or `["a", "b"]`."""
    bracketed = cells.str.contains(r"(?s)^\[.*\]$")
    if bracketed.any():
        named = cells.str.extract_all(r"""["']name["']:\s*("[^"]*"|'[^']*')""")  # as TMDB writes genres
        named = named.list.eval(pl.element().str.replace(r"^.name.:\s*", "")).list.join("|")
        inner = cells.str.replace_all(r"""["']\s*\]?\s*,\s*\[?\s*["']|['"]\s+['"]""", "|").str.strip_chars("[]")
        cells = named.zip_with(cells.str.starts_with("[{"), inner).zip_with(bracketed, cells)
    if commas and not cells.str.contains("|", literal=True).any():
        cells = cells.str.replace_all(r"[,;]|\s/\s|\s>\s", "|")
    return cells.str.split("|").list.eval(pl.element().str.strip_chars(" \t\n\"'"))


def as_entries(name: str, cells: pl.Series) -> pl.Series:
    """Each cell as a list of its entries."""
    if name.lower().endswith(":token_seq") and not cells.str.contains("[,|]").any():
        cells = cells.str.replace_all(" +", "|")
    is_entry = ~pl.element().is_in(["", "(no genres listed)", "\\N"])
    return _split(cells, commas=True).list.eval(pl.element().filter(is_entry))


def _vector_parts(cells: pl.Series) -> pl.Series:
    return cells.str.extract_all(r"[^\s,;|\[\]()]+")


def as_vectors(name: str, cells: pl.Series) -> np.ndarray:
    """(rows, dimensions) float64, NaN for a gap."""
    parts = _vector_parts(cells)
    filled = (~is_gap(cells) & (parts.list.len() > 0)).fill_null(False)
    parts = parts.filter(filled)
    numbers, lengths = parts.explode().cast(pl.Float32, strict=False), parts.list.len().unique().sort()
    if len(lengths) > 1 or not numbers.is_finite().fill_null(False).all():
        found = f"vectors of {lengths[0]} and of {lengths[-1]} numbers" if len(lengths) > 1 else "other than numbers"
        raise InputError(
            f"Column {name!r} holds {found}, so it is no embedding. Mend it or use --column {name}=ignore."
        )
    vectors = np.full((len(cells), lengths[0] if len(lengths) else 0), np.nan)
    vectors[filled.to_numpy()] = numbers.to_numpy().reshape(len(parts), vectors.shape[1])
    return vectors


def to_column(name: str, kind: ColumnKind, cells: pl.Series, decimal_comma: bool = False) -> Column:
    """One value for each cell. What is not a number becomes a gap in a column of numbers."""
    if kind == "number":
        values = as_numbers(cells, decimal_comma).fill_null(np.nan).to_numpy()
    elif kind == "embedding":
        values = as_vectors(name, cells)
    elif kind == "list":
        distinct = cells.drop_nulls().unique()
        lists = as_entries(name, distinct).list.eval(pl.element().unique().sort()).list.join("|")
        values = text_array(looked_up(cells, distinct, lists))
    else:
        values = text_array(cells)
    return Column(names.label(name), kind, values)


def columns_as(table: Table, kinds: Mapping[str, str]) -> tuple[Column, ...]:
    """The named columns as the given kinds, row for row. A cell that should be a number and is not stops it."""
    columns = []
    for name, kind in kinds.items():
        cells = table.frame[table.column(name)]
        if kind == "number":
            advice = "Mend it or leave it empty; for a column of labels, ingest with --column NAME=category."
            words = unreadable(cells, as_numbers(cells, table.decimal_comma))
            table.refuse(cells.name, words, f"is not a number. {advice}")
        columns.append(to_column(name, cast(ColumnKind, kind), cells, table.decimal_comma))
    return tuple(columns)


def spread(values: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    """A longer column that has `values` at `places` and gaps elsewhere."""
    longer = np.full((length, *values.shape[1:]), np.nan if values.dtype.kind == "f" else "", values.dtype)
    longer[places] = values
    return longer


def numbered_family(name: str) -> str | None:
    """`emb` for emb_0, emb_1 and so on."""
    found = re.fullmatch(r"(.*?)[\W_]*\d+", names.label(name))
    return found[1] if found else None
