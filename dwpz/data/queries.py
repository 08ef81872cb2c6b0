"""Tables that ask a question: pairs to predict, and lists of ids."""

from collections.abc import Iterable
from os import PathLike

import polars as pl

from dwpz.data import names
from dwpz.data.roles import only
from dwpz.data.table import Table, listed
from dwpz.data.tables import Source, read_table
from dwpz.errors import InputError


def read_pairs(source: Source) -> pl.DataFrame:
    """`user` and `item`, in the order given. Other columns are ignored."""
    table = read_table(source)
    user, item = id_column(table, names.USER, "user"), id_column(table, names.ITEM, "item")
    if table.has_header and user and not item:
        item = only(table, [c for c in table.columns if c != user and names.ends_in_id(c)], "item", "Name it 'item'.")
    if not table.has_header and table.frame.width >= 2:
        user, item = table.columns[:2]
    if not (user and item):
        raise InputError(f"{table.name} needs a column 'user' and a column 'item', but has {listed(table.columns)}.")
    return pl.DataFrame({"user": table.ids(user), "item": table.ids(item)})


def read_ids(source: Source | Iterable[str | int], what: str = "item") -> pl.Series:
    """The distinct items (or users) of a table, of a file with one on each line, or of a Python collection."""
    if not isinstance(source, str | PathLike) and not hasattr(source, "columns"):
        source = pl.DataFrame({what: [str(each) for each in source]}, {what: pl.String})
    table = read_table(source, one_column=True)
    column = id_column(table, (names.USER if what == "user" else names.ITEM) + names.PLAIN_ID, what)
    if column is None and table.frame.width > 1:
        raise InputError(f"{table.name} needs one column, or one named {what!r}, but has {listed(table.columns)}.")
    return table.ids(column or table.columns[0]).unique(maintain_order=True).alias(what)


def id_column(table: Table, tiers: names.Tiers, what: str) -> str | None:
    return only(table, names.matching(table.columns, tiers), what, f"Name the right one {what!r}.")
