"""Item tables, or users tables, to ids, titles and typed columns."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from dwpz.data.ids import positions, sorted_union, text_series
from dwpz.data.items.catalogue import describe_rows, given_kinds, one_per_item
from dwpz.data.items.columns import as_numbers, infer_kind
from dwpz.data.items.item_tables import ItemTable, Subject, read_item_table
from dwpz.data.log import Column, ColumnKind
from dwpz.data.overlap import are_apart, check_spelling, refuse_apart, shared
from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.formats.tables import Source
from dwpz.io.options import ReadOptions
from dwpz.io.schema.events import EventSchema
from dwpz.io.table import listed

log = logging.getLogger(__name__)

# What a user wrote about an item in a table such as tags.csv. It is kept apart, so that it can be erased.
REMARKS = pl.Schema(dict.fromkeys(("user", "item", "column", "kind", "text"), pl.String))


@dataclass(frozen=True)
class Described:
    ids: pl.Series  # sorted: those that are known and those in the tables
    titles: np.ndarray  # (ids,) text
    columns: tuple[Column, ...]  # without the remarks
    listed: np.ndarray | None  # (ids,) bool: in a table other than one of remarks; None if there is no such table
    remarks: pl.DataFrame  # REMARKS, distinct and sorted
    named: frozenset[str] = frozenset()  # the names in --column that these tables have


def describe(
    sources: Source | Sequence[Source] | None,
    what: Subject,
    known: pl.Series,
    schema: EventSchema,
    options: ReadOptions,
    stored_kinds: Mapping[str, str] | None = None,
    *,
    append: bool = False,
    known_users: pl.Series | None = None,
) -> Described:
    """`known` are the distinct ids in the events, or for users a sample of them."""
    sources = [] if sources is None else list(sources) if isinstance(sources, list | tuple) else [sources]
    stored, users = stored_kinds or {}, text_series([]) if known_users is None else known_users
    tables = [read_item_table(source, what, options, schema, known, users, set(stored)) for source in sources]
    _check_ids(tables, what, known, users, schema, append)
    ids, kinds = (
        sorted_union(known, *(table.ids for table in tables)),
        {**stored, **given_kinds(options.columns, tables)},
    )
    titles, columns, notes = describe_rows(tables, ids, kinds, what == "item")
    remarks = _remarks(tables, kinds, notes)
    if tables:
        log.info("%s columns: %s", what.capitalize(), ", ".join(notes) or "none")
    listing = [table.ids for table in tables if table.is_listing]
    is_listed = ids.is_in(pl.concat(listing).implode()).to_numpy() if listing else None
    return Described(ids, titles, columns, is_listed, remarks, frozenset().union(*(table.given for table in tables)))


def refuse_unknown_columns(options: ReadOptions, *described: Described | None) -> None:
    """A name in --column may belong to an item table or to a users table, so it is checked after both."""
    named = {"year"}.union(*(each.named for each in described if each))
    if unknown := [name for name in options.columns if name not in named]:
        columns = [column.name for each in described if each for column in each.columns]
        raise InputError(f"No item or users table has a column {unknown[0]!r}. They have {listed(columns) or 'none'}.")


def _check_ids(
    tables: list[ItemTable], what: Subject, known: pl.Series, users: pl.Series, schema: EventSchema, append: bool
) -> None:
    for table in tables:
        check_spelling(table.name, table.ids.unique(), "the log", known, what)
    if append or not tables:  # an appended table may hold only items that nobody has had yet
        return
    for table in tables:
        ids = sorted_union(
            *(other.ids for other in tables if set(other.features.columns) == set(table.features.columns))
        )
        if not are_apart(ids, known) or (what == "user" and shared(ids, known)):  # only a sample of users is known
            continue
        if shared(ids, users) > shared(ids, known) and not are_apart(ids, users):
            user, item = (schema.roles.get(role, role).removeprefix("column_") for role in ("user", "item"))
            raise InputError(
                f"Column {user} of the events was taken for the user, but it holds the item ids of {table.name}. "
                f"If the item comes first, give --user-column {item} --item-column {user}."
            )
        refuse_apart(table.name, ids, known, what)


def _remarks(tables: list[ItemTable], kinds: Mapping[str, str], notes: list[str]) -> pl.DataFrame:
    found = [pl.DataFrame(schema=REMARKS)]
    for table in tables:
        for cells in table.remarks:
            label = names.label(cells.name)
            kind = kinds.get(label) or infer_kind(cells.name, cells, table.decimal_comma)
            if kind in (None, "ignore", "title"):
                notes.append(f"{label} (not used)")
                continue
            kind = "list" if kind == "category" else kind  # an item gathers the words of many users
            notes.append(f"{label} ({kind}, written by users)")
            texts = as_numbers(cells, table.decimal_comma).cast(pl.String) if kind == "number" else cells
            found.append(
                pl.select(user=table.authors, item=table.ids, column=pl.lit(label), kind=pl.lit(kind), text=texts)
            )
    return pl.concat(found).drop_nulls().unique().sort(pl.all())


def with_remarks(ids: pl.Series, columns: Sequence[Column], remarks: pl.DataFrame) -> tuple[Column, ...]:
    """The columns of these sorted items as models read them: with what the remaining users wrote."""
    merged = {column.name: column for column in columns}
    for (label,), rows in remarks.group_by("column"):
        pairs = pl.DataFrame({"item": positions(ids, rows["item"]), "cell": rows["text"]}).filter(pl.col("item") >= 0)
        kind = cast(ColumnKind, rows["kind"].max())
        if (own := merged.get(label)) and own.kind != "embedding":
            kind = own.kind
            cells = (
                pl.Series(own.values).fill_nan(None).cast(pl.String) if kind == "number" else text_series(own.values)
            )
            described = pl.DataFrame({"item": np.arange(len(ids)), "cell": cells}).filter(pl.col("cell") != "")
            pairs = pl.concat([pairs, described])
        merged[label] = one_per_item(label, kind, pairs.unique(), len(ids), False)
    return tuple(merged[label] for label in sorted(merged))
