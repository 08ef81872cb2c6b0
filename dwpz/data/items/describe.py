"""Item tables, or users tables, to ids, titles and typed columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from dwpz.data.ids import sorted_union
from dwpz.data.items.catalogue import describe_items
from dwpz.data.items.item_tables import read_item_table
from dwpz.data.log import Column
from dwpz.io.formats.tables import Source
from dwpz.io.options import ReadOptions
from dwpz.io.schema.events import EventSchema

# What a user wrote about an item in a table such as tags.csv. It is kept apart, so that it can be erased.
REMARKS = pl.Schema(dict.fromkeys(("user", "item", "column", "kind", "text"), pl.String))


@dataclass(frozen=True)
class Described:
    ids: pl.Series  # sorted: those that are known and those in the tables
    titles: np.ndarray  # (ids,) text
    columns: tuple[Column, ...]  # without the remarks
    listed: np.ndarray | None  # (ids,) bool: in a table other than one of remarks; None if there is no such table
    remarks: pl.DataFrame  # REMARKS, distinct and sorted


def describe(
    sources: Source | Sequence[Source] | None,
    what: Literal["item", "user"],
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
    stored = stored_kinds or {}
    tables = [read_item_table(source, options, schema.roles.get(what, what), known, set(stored)) for source in sources]
    ids = sorted_union(known, *(table.ids for table in tables))
    titles, columns = describe_items(tables, ids, options.columns, stored)
    listed = ids.is_in(sorted_union(*(table.ids for table in tables)).implode()).to_numpy() if tables else None
    return Described(ids, titles, columns, listed, pl.DataFrame(schema=REMARKS))


def with_remarks(ids: pl.Series, columns: Sequence[Column], remarks: pl.DataFrame) -> tuple[Column, ...]:
    """The columns of these sorted items as models read them: with what the remaining users wrote."""
    return tuple(columns)
