"""A grouped table: labelled rows, each from one set. A set is stored as a user, and a row as an item."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dwpz.data.features.encoding import Basis, encode
from dwpz.data.ids import TEXT, keys_of, positions, sorted_union, text_array
from dwpz.data.items.columns import columns_as, infer_kind
from dwpz.data.snapshot import Column, Ids, Snapshot
from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats.tables import Source, read_table, without_index
from dwpz.io.schema.times import SERIAL_DAYS
from dwpz.io.table import Table, listed
from dwpz.models.inputs import Content, Dataset
from dwpz.numerics.rows import Rows

log = logging.getLogger(__name__)

MOST_CLASSES, MOST_SETS = 100, 20_000
_KINDS = ("number", "category", "ignore")
_NO_LABEL = ["na", "n/a", "#n/a", "nan", "null", "\\n", "?"]  # "none" and "-" are common classes


def build_grouped_snapshot(
    source: Source,
    set_column: str,
    label_column: str,
    id_column: str | None = None,
    group_column: str | None = None,
    kinds: Mapping[str, str] | None = None,
) -> Snapshot:
    """Every other column is a feature. `kinds` says which are a "number" or a "category", and which to "ignore"."""
    wanted = [set_column, label_column, id_column, group_column]
    table = read_table(source, wanted, keep_index=True)
    set_column, label_column = table.column(set_column), table.column(label_column)
    id_column, group_column = (table.column(name) if name else None for name in (id_column, group_column))
    if label_column in (set_column, id_column, group_column) or set_column in (id_column, group_column):
        raise InputError("The set and the label each need a column of their own, apart from the id and the group.")
    limits.refuse_above(limits.ITEMS, len(table), "rows", table.name, "Ingest a sample.")

    rows, labelled = _row_ids(table, id_column), table.frame[label_column].is_not_null()
    if unlabelled := len(table) - int(labelled.sum()):
        log.warning("%s: left out %s row(s) with no %s", table.name, f"{unlabelled:,}", label_column)
        table, rows = table.keep(labelled), rows.filter(labelled)
    if id_column:
        table.refuse(id_column, ~rows.is_first_distinct(), "names an earlier row too. Give each row an id of its own.")
    sets, classes = sorted_union(table.ids(set_column)), _classes(table, label_column)
    limits.refuse_above(MOST_SETS, len(sets), "sets", table.name, "Check --set-column, or join small sets.")

    order = rows.arg_sort().to_numpy()
    owners, labels = positions(sets, table.frame[set_column]), positions(classes, table.frame[label_column])
    data = Dataset(
        Rows.from_entries(owners[order], np.arange(len(order)), labels[order], (len(sets), len(order))),
        "classes",
        keys_of(sets),
        keys_of(rows)[order],
        tuple(classes),
        keys_of(table.ids(group_column))[order] if group_column else None,
        (set_column, id_column) if id_column else (set_column,),
    )
    roles = {name for name in (set_column, label_column, id_column, group_column) if name}
    columns = tuple(replace(column, values=column.values[order]) for column in _features(table, roles, kinds or {}))
    ids = Ids(text_array(sets), text_array(rows.gather(order)), np.full(len(order), "", TEXT))
    return Snapshot(ids, data, None, columns)


def _row_ids(table: Table, column: str | None) -> pl.Series:
    """Without an id column, rows are numbered from 1."""
    return table.ids(column) if column else pl.int_range(1, len(table) + 1, eager=True).cast(pl.String)


def _classes(table: Table, column: str) -> pl.Series:
    classes = sorted_union(table.frame[column])
    if len(classes) < 2:
        found = f"only the label {classes[0][:60]!r}" if len(classes) else "no labels"
        raise InputError(f"Column {column!r} of {table.name} has {found}. Give rows of at least two classes.")
    remedy = "Check --label-column, or put the values into a few classes."
    limits.refuse_above(MOST_CLASSES, len(classes), f"different labels in column {column!r}", table.name, remedy)
    log.info("Classes: %s", listed(classes))
    if len(marks := classes.filter(classes.str.to_lowercase().is_in(_NO_LABEL))):
        log.warning("Taking %s for a class. If it means that there is no label, empty those cells.", listed(marks))
    return classes


def _kind_of(cells: pl.Series, decimal_comma: bool) -> str:
    kind, filled = infer_kind(cells.name, cells, decimal_comma), cells.drop_nulls()
    if kind == "number":
        return "category" if filled.unique().str.to_lowercase().is_in(["yes", "no"]).all() else "number"
    return "category" if kind == "category" or (kind and filled.n_unique() <= len(filled) / 2) else "ignore"


def _features(table: Table, roles: set[str], given: Mapping[str, str]) -> tuple[Column, ...]:
    for name, kind in given.items():
        if kind not in _KINDS:
            raise InputError(f"A grouped table's column cannot be {kind!r}. Choose from {', '.join(_KINDS)}.")
        if table.column(name) in roles:
            raise InputError(
                f"Column {name!r} is the set, label, id or group, so it is no feature. Leave its kind out."
            )
    given = {table.column(name): kind for name, kind in given.items()}
    candidates = [name for name in table.columns if name not in roles]
    limits.refuse_above(
        limits.FEATURES, len(candidates) - list(given.values()).count("ignore"), "features", table.name, "Drop some."
    )
    indexless = without_index(table).columns
    kinds = {
        name: given.get(name) or (_kind_of(table.frame[name], table.decimal_comma) if name in indexless else "ignore")
        for name in candidates
    }
    log.info(
        "Features: %s", ", ".join(f"{name} ({kind.replace('ignore', 'not used')})" for name, kind in kinds.items())
    )
    used = {name: kind for name, kind in kinds.items() if kind != "ignore"}
    if len({names.label(name) for name in used}) < len(used):
        raise InputError(f"{table.name} has columns whose names differ only in letter case. Rename one of each pair.")
    if not any(kind == "number" or table.frame[name].drop_nulls().is_duplicated().any() for name, kind in used.items()):
        raise InputError(f"{table.name} has no column of numbers or categories to learn from. Add at least one.")
    return columns_as(table, used)


@dataclass(frozen=True)
class NewRows:
    ids: pl.Series
    sets: pl.Series  # null where the row names none
    content: Content


def _refuse_day_numbers(table: Table, content: Content, stored: Content) -> None:
    """Dates are learned as years, and a spreadsheet's cell that has lost its format holds a count of days."""
    for name, numbers, learned in zip(content.number_names, content.numbers.T, stored.numbers.T, strict=True):
        days = pl.Series(numbers).is_between(*SERIAL_DAYS)
        if days.any() and pl.Series(learned, nan_to_null=True).is_between(1900, 2100).mean() == 1:
            advice = "Write a date such as 2024-05-31."
            table.refuse(table.column(name), days, f"looks like a spreadsheet's day number. {advice}")


def read_rows(source: Source, key_columns: Sequence[str], basis: Basis, stored: Content) -> NewRows:
    """Rows to classify. They need the set column and every feature; other columns are passed over."""
    kinds = dict.fromkeys(basis.number_names, "number") | {known.name: "category" for known in basis.vocabularies}
    table = read_table(source, [*key_columns, *kinds], keep_index=True)
    present = {spelling(name) for name in table.columns for spelling in (names.label, names.plain)}
    if missing := [name for name in (key_columns[0], *kinds) if not {names.label(name), names.plain(name)} & present]:
        raise InputError(f"{table.name} has no column {listed(missing)}. Add it, with empty cells for what is unknown.")
    ids = _row_ids(table, table.find(key_columns[1]) if key_columns[1:] else None)
    content = encode(basis, columns_as(table, kinds), len(table))
    _refuse_day_numbers(table, content, stored)
    for terms in content.terms:
        cells = table.frame[table.column(terms.name)]
        if len(new := cells.filter(terms.weights.lengths == 0).drop_nulls().unique(maintain_order=True)):
            log.warning(
                "%s: these values of %r were not learned from, and count as gaps: %s",
                table.name,
                cells.name,
                listed(new, 5),
            )
    return NewRows(ids, table.frame[table.column(key_columns[0])], content)
