"""Writes made-up data of any size."""

import logging
import os
from collections.abc import Iterable
from fnmatch import fnmatch

import polars as pl

from dwpz.data.synth.planted import Viewers
from dwpz.data.synth.shop import Shop
from dwpz.errors import InputError
from dwpz.io.export import replacing
from dwpz.io.locations import Location, exists, failing_clearly, object_store

log = logging.getLogger(__name__)


def synth(
    folder: Location,
    users: int = 1_000,
    items: int = 500,
    ratings: int = 50_000,
    seed: int = 0,
    groups: int = 4,
    overwrite: bool = False,
    *,
    shop: bool = False,
    parquet: bool = False,
) -> None:
    """Write made-up data whose structure is known, in bounded memory.

    By default these are film ratings with planted tastes, sequences and trends: ratings.csv, items.csv, and
    groups.csv with each user's taste group.

    Parameters
    ----------
    folder : path or s3:// URL
    users, items, ratings : int
        Exactly how many of each to make. In a shop, `ratings` is the number of purchases.
    seed : int
        The same seed and sizes give the same files.
    groups : int
        The number of taste groups.
    overwrite : bool
        Replace files that `synth` did not write.
    shop : bool
        Write a year of purchases instead, with baskets and repeat cycles too: events.csv, items.csv, users.csv,
        and patterns.csv with what was planted in each product.
    parquet : bool
        Write the ratings or events as a folder of Parquet files, named as the CSV file would be without its suffix.

    Examples
    --------
    >>> dwpz.synth("shop", users=200, items=120, ratings=6000, shop=True)
    """
    root = os.fspath(folder).rstrip("/") if folder else "."
    if shop:
        trade = Shop(users, items, ratings, seed, groups)
        tables = {"patterns": trade.products.patterns(), "items": trade.products.table, "users": trade.user_table}
        name, blocks = "events", trade.event_blocks()
    else:
        viewers = Viewers(users, items, ratings, seed, groups)
        tables = {"groups": viewers.group_table(), "items": viewers.catalogue.table}
        name, blocks = "ratings", viewers.rating_blocks()
    truth, *others = paths = [f"{root}/{table}.csv" for table in tables]
    events = f"{root}/{name}" if parquet else f"{root}/{name}.csv"
    # Only synth writes the planted truth, so without it the others may be somebody's real data.
    if not overwrite and not exists(truth) and (taken := [path for path in (events, *others) if exists(path)]):
        raise InputError(f"{taken[0]} exists already. Choose another folder, or add --overwrite.")
    for table, path in zip(tables.values(), paths, strict=True):
        with replacing(path) as file:
            table.write_csv(file)
    (_write_parts if parquet else _write_csv)(blocks, events)
    log.info("Wrote %s %s by %s users of %s items to %s", f"{ratings:,}", name, f"{users:,}", f"{items:,}", events)


def _write_csv(blocks: Iterable[pl.DataFrame], path: str) -> None:
    with replacing(path) as file:
        for place, block in enumerate(blocks):
            block.write_csv(file, include_header=place == 0, float_precision=0, datetime_format="%F %T")


def _write_parts(blocks: Iterable[pl.DataFrame], folder: str) -> None:
    with failing_clearly(f"write {folder}"):
        files = object_store(folder, create=True)
        older = [found["path"] for found in files.list_with_delimiter()["objects"]]
        files.delete([name for name in older if fnmatch(name, "part-?????.parquet")])
    for place, block in enumerate(blocks):
        with replacing(f"{folder}/part-{place:05}.parquet") as file:
            block.write_parquet(file, compression="snappy")
