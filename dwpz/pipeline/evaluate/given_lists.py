"""Reads another system's lists."""

import logging

import numpy as np
import polars as pl

from dwpz.data.ids import find_ids, keys_of
from dwpz.data.log import Catalogue
from dwpz.errors import InputError
from dwpz.io.formats.tables import Source, read_table
from dwpz.io.ids import Spelling, respelled
from dwpz.io.schema.roles import find_pair
from dwpz.io.table import Table, listed
from dwpz.numerics.rows import Rows
from dwpz.pipeline.evaluate.scoring import GivenLists

logger = logging.getLogger(__name__)


def read_lists(source: Source, catalogue: Catalogue, spelling: Spelling) -> GivenLists:
    """An item that the store does not know, or that a list repeats, keeps its place and counts as a miss."""
    table = read_table(source)
    if (pair := find_pair(table)) is None:
        raise InputError(f"{table.name} needs a column 'user' and a column 'item', but has {listed(table.columns)}.")
    users, items = respelled(table.ids(pair[0]), spelling), find_ids(catalogue.ids, table.ids(pair[1]))
    if (items < 0).all():
        raise InputError(f"{table.name} names no item of this store. Give lists with the store's own item ids.")
    if unknown := np.count_nonzero(items < 0):
        logger.warning(
            "%s rows of %s name items that the store lacks, and count as misses.", f"{unknown:,}", table.name
        )
    rows = pl.DataFrame({"user": users, "item": items, "order": _order(table)}).sort("order", maintain_order=True)
    rows = rows.with_columns(place=pl.int_range(pl.len()).over("user")).filter(pl.col("item") >= 0)
    rows = rows.unique(["user", "item"], keep="first", maintain_order=True)
    names = rows["user"].unique()
    keys, owners = np.unique(keys_of(names), return_inverse=True)
    owners = owners[rows["user"].cast(pl.Enum(names)).to_physical().to_numpy()]
    shape = len(keys), len(catalogue.ids)
    return GivenLists(keys, Rows.from_entries(owners, rows["item"].to_numpy(), rows["place"].to_numpy(), shape))


def _order(table: Table) -> pl.Series:
    """Lowest first: by rank, by score, or else as the rows stand."""
    for name, sign in (("rank", 1), ("position", 1), ("score", -1)):
        if column := table.find(name):
            numbers = table.frame[column].cast(pl.Float64, strict=False).fill_nan(None)
            table.refuse(column, numbers.is_null(), "is not a number. Fill it in or remove the row.")
            return sign * numbers
    return pl.int_range(len(table), eager=True)
