"""Reads a grouped table, more rows for a stored one, or rows to classify."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from dwpz.data.grouped.labels import check_labels
from dwpz.data.grouped.table import Columns, GroupedTable, Roles, feature_table
from dwpz.data.ids import find_ids, keys_of, text_series
from dwpz.data.items.columns import columns_as, infer_kind
from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats.tables import Source, read_table, without_index
from dwpz.io.schema.times import SERIAL_DAYS
from dwpz.io.table import Table, listed
from dwpz.models.labelled.features import FeatureTable, TableFeature

log = logging.getLogger(__name__)

MOST_ROWS, MOST_SETS = 5_000_000, 20_000
_KINDS = ("number", "category", "ignore")


@dataclass(frozen=True)
class NewRows:
    ids: pl.Series
    sets: pl.Series  # null where the row names none
    features: FeatureTable


def read_grouped(source: Source, given: Roles, kinds: Mapping[str, str], encoding: str | None = None) -> GroupedTable:
    """Every other column is a feature. `kinds` says which are a "number" or a "category", and which to "ignore"."""
    table, roles, ids = _labelled_rows(source, given, encoding)
    kinds = {table.column(name): kind for name, kind in kinds.items()}
    declared = kinds.get(roles.label) == "category"
    check_labels(table, roles.label, declared)
    kinds = _feature_kinds(
        table, roles, {name: kind for name, kind in kinds.items() if name != roles.label or not declared}
    )
    return _grouped(table, roles, ids, _columns(table, kinds), table.ids(roles.set), table.frame[roles.label])


def read_more(source: Source, given: Roles, stored: GroupedTable, encoding: str | None = None) -> GroupedTable:
    """Rows to append, held to the stored table's features and to its spelling of sets and labels."""
    table, roles, ids = _labelled_rows(source, given, encoding)
    columns = _known_columns(table, roles.set, stored.features.columns, years_of(stored.features))
    if unused := [name for name in table.columns if name not in astuple(roles) and names.label(name) not in columns]:
        log.info("%s: not used, since the stored table has no such feature: %s", table.name, listed(unused))
    sets, labels = (
        _as_stored(table.ids(roles.set), stored.set_names),
        _as_stored(table.frame[roles.label], stored.classes),
    )
    return _grouped(table, roles, ids, columns, sets, labels)


def read_rows(source: Source, roles: Roles, features: Sequence[TableFeature], years: Sequence[str]) -> NewRows:
    """Rows to classify. They need the set column and every feature; other columns are passed over."""
    table = read_table(source, [roles.set, roles.id, *(feature.name for feature in features)], keep_index=True)
    found = feature_table(_known_columns(table, roles.set, features, years))
    learned = {feature.name: set(feature.categories or ()) for feature in features}
    for column in found.columns:
        if new := [name for name in column.categories or () if name not in learned[column.name]]:
            message = "%s: these values of %r were not learned from, and count as gaps: %s"
            log.warning(message, table.name, column.name, listed(new, 5))
    return NewRows(_row_ids(table, roles.id and table.find(roles.id)), table.frame[table.column(roles.set)], found)


def years_of(features: FeatureTable) -> tuple[str, ...]:
    """The features that may be dates, which are learned as years."""
    lowest, highest = np.fmin.reduce(features.values), np.fmax.reduce(features.values)
    dated = (lowest >= 1900) & (highest <= 2100)
    return tuple(column.name for column, is_year in zip(features.columns, dated, strict=True) if is_year)


def _labelled_rows(source: Source, given: Roles, encoding: str | None) -> tuple[Table, Roles, pl.Series]:
    """The rows that have a label, the roles as the table spells them, and the rows' ids."""
    table = read_table(source, astuple(given), keep_index=True, encoding=encoding)
    others = [table.column(name) if name else None for name in (given.id, given.group)]
    roles = Roles(table.column(given.set), table.column(given.label), *others)
    if roles.label in (roles.set, *others) or roles.set in others:
        raise InputError("The set and the label each need a column of their own, apart from the id and the group.")
    limits.refuse_above(MOST_ROWS, len(table), "rows", table.name, "Ingest a sample.")
    ids, labelled = _row_ids(table, roles.id), table.frame[roles.label].is_not_null()
    if unlabelled := len(table) - int(labelled.sum()):
        log.warning("%s: left out %s row(s) with no %s", table.name, f"{unlabelled:,}", roles.label)
        table, ids = table.keep(labelled), ids.filter(labelled)
    if roles.id:
        table.refuse(roles.id, ~ids.is_first_distinct(), "names an earlier row too. Give each row an id of its own.")
    return table, roles, ids


def _grouped(
    table: Table, roles: Roles, ids: pl.Series, columns: Columns, sets: pl.Series, labels: pl.Series
) -> GroupedTable:
    limits.refuse_above(MOST_SETS, sets.n_unique(), "sets", table.name, "Check --set-column, or join small sets.")
    return GroupedTable.of(sets, labels, ids, columns, roles, keys_of(table.ids(roles.group)) if roles.group else None)


def _row_ids(table: Table, column: str | None) -> pl.Series:
    """Without an id column, rows are numbered from 1."""
    return table.ids(column) if column else pl.int_range(1, len(table) + 1, eager=True).cast(pl.String)


def _as_stored(cells: pl.Series, stored: np.ndarray | Sequence[str]) -> pl.Series:
    """One gap makes an export write 1.0 for the 1 of the night before."""
    places = pl.Series(find_ids(known := text_series(stored), cells))
    return known.gather(places).zip_with(places >= 0, cells)


def _columns(table: Table, kinds: Mapping[str, str]) -> dict[str, np.ndarray]:
    return {column.name: column.values for column in columns_as(table, kinds)}


def _known_columns(table: Table, set_column: str, features: Sequence[TableFeature], years: Sequence[str]) -> Columns:
    kinds = {feature.name: "number" if feature.categories is None else "category" for feature in features}
    present = {spelling(name) for name in table.columns for spelling in (names.label, names.plain)}
    if missing := [name for name in (set_column, *kinds) if not {names.label(name), names.plain(name)} & present]:
        raise InputError(f"{table.name} has no column {listed(missing)}. Add it, with empty cells for what is unknown.")
    columns = _columns(table, kinds)
    for name in years:  # a spreadsheet's cell that has lost its format holds a count of days
        problem = "looks like a spreadsheet's day number. Write a date such as 2024-05-31."
        table.refuse(table.column(name), pl.Series(columns[name]).is_between(*SERIAL_DAYS), problem)
    return columns


def _kind_of(cells: pl.Series, decimal_comma: bool) -> str:
    kind, filled = infer_kind(cells.name, cells, decimal_comma), cells.drop_nulls()
    if kind == "number":
        return "category" if filled.str.to_lowercase().is_in(["yes", "no"]).all() else "number"
    return "category" if kind == "category" or (kind and filled.n_unique() <= len(filled) / 2) else "ignore"


def _feature_kinds(table: Table, roles: Roles, given: Mapping[str, str]) -> dict[str, str]:
    for name, kind in given.items():
        if kind not in _KINDS:
            raise InputError(f"A grouped table's column cannot be {kind!r}. Choose from {', '.join(_KINDS)}.")
        if name in astuple(roles):
            raise InputError(
                f"Column {name!r} is the set, label, id or group, so it is no feature. Leave its kind out."
            )
    candidates = [name for name in table.columns if name not in astuple(roles)]
    count = len(candidates) - list(given.values()).count("ignore")
    limits.refuse_above(limits.FEATURES, count, "features", table.name, "Drop some.")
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
    return used
