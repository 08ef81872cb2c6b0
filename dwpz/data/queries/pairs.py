"""Tables that ask a question: pairs to predict, and lists of ids. They may be empty."""

import polars as pl

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.formats.tables import Source, read_table
from dwpz.io.schema.choosing import only
from dwpz.io.schema.roles import find_pair
from dwpz.io.table import Table, listed


def read_pairs(source: Source) -> pl.DataFrame:
    """`user` and `item`, in the order given. Other columns are ignored."""
    table = read_table(source, if_empty=["user", "item"])
    if not table.has_header and table.frame[:, 0].str.starts_with("#").all() and table.frame.width == 1:
        return pl.DataFrame(schema={"user": pl.String, "item": pl.String})  # only comments
    if (pair := find_pair(table)) is None:
        raise InputError(f"{table.name} needs a column 'user' and a column 'item', but has {listed(table.columns)}.")
    return pl.DataFrame({"user": table.ids(pair[0]), "item": table.ids(pair[1])})


def read_ids(source: Source) -> pl.Series:
    """The distinct items of a table, or of a file with one on each line."""
    table = read_table(source, one_column=True, if_empty=["item"])
    column = id_column(table, names.ITEM + names.PLAIN_ID, "item")
    if column is None and table.frame.width > 1:
        raise InputError(f"{table.name} needs one column, or one named 'item', but has {listed(table.columns)}.")
    return table.ids(column or table.columns[0]).unique(maintain_order=True)


def id_column(table: Table, tiers: names.Tiers, what: str) -> str | None:
    return only(table, names.matching(table.columns, tiers), what, f"Name the right one {what!r}.")
