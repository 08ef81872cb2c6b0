"""Item tables to titles and typed columns, with one value for each item."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from dwpz.data.ids import TEXT, positions, text_array
from dwpz.data.items.columns import KINDS, as_entries, infer_kind, read_numbers, spread, to_column
from dwpz.data.items.item_tables import ItemTable
from dwpz.data.items.titles import first_words, split_year
from dwpz.data.log import Column, ColumnKind
from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.table import listed
from dwpz.io.values import unreadable

log = logging.getLogger(__name__)


def describe_rows(
    tables: Sequence[ItemTable], ids: pl.Series, kinds: Mapping[str, str], are_items: bool
) -> tuple[np.ndarray, tuple[Column, ...], list[str]]:
    """Titles and columns for the sorted `ids`, and a note on each column. `kinds` are given or stored, by label."""
    decimal_comma = any(table.decimal_comma for table in tables)
    titles, columns = np.full(len(ids), "", TEXT), {}
    unused = {names.label(column) for table in tables for column in table.unused}
    for label, (name, pairs) in sorted(_gathered(tables, ids).items()):
        is_title = are_items and label == "title"
        kind = kinds.get(label) or ("text" if is_title else infer_kind(name, pairs["cell"], decimal_comma))
        if not kind and pairs.is_empty() and not (names.ends_in_id(name) or names.is_reference(name)):
            kind = "category"  # blank tonight, yet a condition such as status!=banned must still find it
        if kind in (None, "ignore") or (kind == "title" and not is_title):
            unused.add(label)
        elif is_title:
            pairs = pairs.sort("item", "cell").unique("item", keep="first", maintain_order=True)
            titles[pairs["item"].to_numpy()] = text_array(pairs["cell"])
        else:
            columns[label] = one_per_item(name, cast(ColumnKind, kind), pairs, len(ids), decimal_comma)
    if (titles != "").any():
        columns["title"] = Column("title", "text", text_array(split_year(titles)[0]))
    if are_items and kinds.get("year") != "ignore":
        columns |= _year_column(titles, columns)
    texts = [column for column in columns.values() if column.kind == "text"]
    if are_items and texts and "title" not in columns and "title" not in kinds:
        titles[:] = text_array(first_words(texts[0].values))
    remedy = "Drop some, or join them in one embedding."
    limits.refuse_above(limits.FEATURES, len(columns), "features", tables[0].name if tables else "", remedy)
    ordered = tuple(columns[label] for label in sorted(columns))
    notes = [f"{column.name} ({column.kind if column.form != 'date' else 'date'})" for column in ordered]
    return titles, ordered, [*notes, *(f"{label} (not used)" for label in sorted(unused - columns.keys()))]


def _gathered(tables: Sequence[ItemTable], items: pl.Series) -> dict[str, tuple[str, pl.DataFrame]]:
    """For each label, the column's name as written and its distinct (item, cell) pairs in all the tables."""
    spelling, pieces = {}, defaultdict(list)
    for table in tables:
        item = pl.Series(positions(items, table.ids))
        for cells in table.features:
            spelling[names.label(cells.name)] = cells.name
            pieces[names.label(cells.name)].append(pl.DataFrame({"item": item, "cell": cells}).drop_nulls())
    return {label: (spelling[label], pl.concat(pieces[label]).unique()) for label in pieces}


def given_kinds(given: Mapping[str, str], tables: Sequence[ItemTable]) -> dict[str, str]:
    """The user's kinds by label."""
    labels = {"year": "year"} | {name: label for table in tables for name, label in table.given.items()}
    if odd := [kind for kind in given.values() if kind not in (*KINDS, "title", "ignore")]:
        raise InputError(f"{odd[0]!r} is not a kind of column. Choose from {', '.join(KINDS)}, title and ignore.")
    return {labels[name]: kind for name, kind in given.items() if name in labels}


def one_per_item(name: str, kind: ColumnKind, pairs: pl.DataFrame, items: int, decimal_comma: bool) -> Column:
    """Of an item's several rows, numbers are averaged, texts are joined and categories make a list."""
    pairs = pairs.sort("item", "cell")
    if kind == "number":
        numbers, form = read_numbers(pairs["cell"], decimal_comma, names.is_date(name))
        if len(odd := pairs["cell"].filter(unreadable(pairs["cell"], numbers))):
            log.warning("%s: %d cell(s) that are not numbers are taken as gaps: %s", name, len(odd), listed(odd, 3))
        if names.label(name) == "year":  # catalogues write 0 for an unknown year
            numbers = numbers.replace(0.0, None)
        item, known = pairs["item"].filter(numbers.is_not_null()).to_numpy(), numbers.drop_nulls().to_numpy()
        counts = np.bincount(item, minlength=items)
        return Column(names.label(name), kind, np.bincount(item, known, items) / np.where(counts, counts, np.nan), form)
    if pairs["item"].is_duplicated().any():
        if kind in ("list", "category"):
            cells = as_entries(name, pairs["cell"]).list.join("|") if kind == "list" else pairs["cell"]
            kind, name, pairs = "list", names.label(name), pairs.with_columns(cell=cells + "|")
        joined = pl.col("cell").first() if kind == "embedding" else pl.col("cell").str.join("\n")
        pairs = pairs.group_by("item", maintain_order=True).agg(joined)
    column = to_column(name, kind, pairs["cell"])
    return replace(column, values=spread(column.values, pairs["item"].to_numpy(), items))


def _year_column(titles: np.ndarray, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The year that is stated, or else the one in the title, or else that of the release date."""
    stated = columns.get("year")
    dates = [columns[label] for label in names.all_matching(columns, names.RELEASE) if columns[label].kind == "number"]
    years = split_year(titles)[1]
    for column in dates:
        years = years.fill_null(
            pl.Series(np.floor(np.where(column.values > 1000, column.values, np.nan))).fill_nan(None)
        )
    if not years.count() or (stated and stated.kind != "number"):
        return {}
    values = years.fill_null(np.nan).to_numpy()
    if stated:
        return {"year": replace(stated, values=np.where(np.isnan(stated.values), values, stated.values))}
    return {"year": Column("year", "number", values)}
