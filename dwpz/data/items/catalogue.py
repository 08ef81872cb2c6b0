"""Item tables to titles and typed columns, with one value for each item."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from dwpz.data.ids import TEXT, positions, text_array
from dwpz.data.items.columns import KINDS, as_entries, as_numbers, infer_kind, spread, to_column
from dwpz.data.items.item_tables import ItemTable
from dwpz.data.items.titles import first_words, split_year
from dwpz.data.log import Column, ColumnKind
from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.table import listed
from dwpz.io.values import unreadable

log = logging.getLogger(__name__)


def describe_items(
    tables: Sequence[ItemTable], items: pl.Series, given: Mapping[str, str], stored: Mapping[str, str]
) -> tuple[np.ndarray, tuple[Column, ...]]:
    """Titles and columns for the sorted `items`. Kinds that are `given` come first, then those already `stored`."""
    gathered = _gathered(tables, items)
    kinds = {**stored, **_checked(given, tables)}
    decimal_comma = any(table.decimal_comma for table in tables)
    titles, columns, notes = np.full(len(items), "", TEXT), {}, []
    for label, (name, pairs) in sorted(gathered.items()):
        kind = kinds.get(label) or ("text" if label == "title" else infer_kind(name, pairs["cell"], decimal_comma))
        if kind is None or kind == "ignore":
            notes.append(f"{label} (not used)")
            continue
        if label == "title":
            pairs = pairs.sort("item", "cell").unique("item", keep="first", maintain_order=True)
            titles[pairs["item"].to_numpy()] = text_array(pairs["cell"])
            continue
        columns[label] = _one_per_item(name, cast(ColumnKind, kind), pairs, len(items), decimal_comma)
    if (titles != "").any():
        columns |= _title_columns(titles, columns.get("year"), kinds.get("year") != "ignore")
    elif "title" not in stored and (texts := [column for column in columns.values() if column.kind == "text"]):
        titles[:] = text_array(first_words(texts[0].values))
    limits.refuse_above(
        limits.FEATURES, len(columns), "features", "The item table", "Drop some, or join them in one embedding."
    )
    ordered = tuple(columns[label] for label in sorted(columns))
    if tables:
        log.info(
            "Item columns: %s", ", ".join([*(f"{column.name} ({column.kind})" for column in ordered), *notes]) or "none"
        )
    return titles, ordered


def _gathered(tables: Sequence[ItemTable], items: pl.Series) -> dict[str, tuple[str, pl.DataFrame]]:
    """For each label, the column's name as written and its distinct (item, cell) pairs in all the tables."""
    spelling, pieces = {}, defaultdict(list)
    for table in tables:
        item = pl.Series(positions(items, table.ids))
        for cells in table.features:
            spelling[names.label(cells.name)] = cells.name
            pieces[names.label(cells.name)].append(pl.DataFrame({"item": item, "cell": cells}).drop_nulls())
    return {label: (spelling[label], pl.concat(pieces[label]).unique()) for label in pieces}


def _checked(given: Mapping[str, str], tables: Sequence[ItemTable]) -> dict[str, str]:
    """The user's kinds by label."""
    labels = {"year": "year"} | {name: label for table in tables for name, label in table.given.items()}
    for name, kind in given.items():
        if kind not in (*KINDS, "title", "ignore"):
            raise InputError(f"{kind!r} is not a kind of column. Choose from {', '.join(KINDS)}, title and ignore.")
        if name not in labels:
            columns = [column for table in tables for column in table.features.columns]
            raise InputError(f"No item table has a column {name!r}. The columns are {listed(columns) or 'none'}.")
    return {labels[name]: kind for name, kind in given.items()}


def _one_per_item(name: str, kind: ColumnKind, pairs: pl.DataFrame, items: int, decimal_comma: bool) -> Column:
    """Of an item's several rows, numbers are averaged, texts are joined and categories make a list."""
    pairs = pairs.sort("item", "cell")
    if kind == "number":
        numbers = as_numbers(pairs["cell"], decimal_comma)
        if len(odd := pairs["cell"].filter(unreadable(pairs["cell"], numbers))):
            log.warning("%s: %d cell(s) that are not numbers are taken as gaps: %s", name, len(odd), listed(odd, 3))
        if names.label(name) == "year":  # catalogues write 0 for an unknown year
            numbers = numbers.replace(0.0, None)
        item, known = pairs["item"].filter(numbers.is_not_null()).to_numpy(), numbers.drop_nulls().to_numpy()
        counts = np.bincount(item, minlength=items)
        return Column(names.label(name), kind, np.bincount(item, known, items) / np.where(counts, counts, np.nan))
    if pairs["item"].is_duplicated().any():
        if kind in ("list", "category"):
            cells = as_entries(name, pairs["cell"]).list.join("|") if kind == "list" else pairs["cell"]
            kind, name, pairs = "list", names.label(name), pairs.with_columns(cell=cells + "|")
        joined = pl.col("cell").first() if kind == "embedding" else pl.col("cell").str.join("\n")
        pairs = pairs.group_by("item", maintain_order=True).agg(joined)
    column = to_column(name, kind, pairs["cell"])
    return replace(column, values=spread(column.values, pairs["item"].to_numpy(), items))


def _title_columns(titles: np.ndarray, stated: Column | None, with_year: bool) -> dict[str, Column]:
    words, years = split_year(titles)
    columns = {"title": Column("title", "text", text_array(words))}
    if with_year and years.count() and (stated is None or stated.kind == "number"):
        values = years.fill_null(np.nan).to_numpy()
        columns["year"] = Column(
            "year", "number", values if stated is None else np.where(np.isnan(stated.values), values, stated.values)
        )
    return columns
