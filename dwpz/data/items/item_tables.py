"""Which column of an item table is the id, which the title, and which describe the item."""

import logging
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from dwpz.data.items.columns import as_numbers, infer_kind, numbered_family
from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.formats.tables import Source, read_table, without_index
from dwpz.io.options import ReadOptions
from dwpz.io.schema.roles import holds_times
from dwpz.io.table import Table

log = logging.getLogger(__name__)

_FLAGS = 8  # this many 0/1 columns are one list, as the genres of MovieLens 100K are
_DIMENSIONS = 16  # this many numbered columns are one embedding


@dataclass(frozen=True)
class ItemTable:
    name: str
    ids: pl.Series  # may repeat
    features: pl.DataFrame  # the title, if any, is called "title"
    decimal_comma: bool
    given: dict[str, str]  # each name in the user's kinds that this table has, to its label in `features`


def read_item_table(
    source: Source, options: ReadOptions, rated_column: str, rated: pl.Series, stored: set[str]
) -> ItemTable:
    """`rated` are the ids in the ratings' `rated_column`; `stored` are the columns of the store to append to."""
    table = read_table(source, (options.item_key, rated_column, *options.columns), keep_index=True)
    if not len(table):
        raise InputError(f"{table.name} is empty: it has a header but no items.")
    key = table.column(options.item_key) if options.item_key else _find_key(table, rated_column, rated)
    log.info("%s: item = %s", table.name, key)
    given = {found: kind for name, kind in options.columns.items() if (found := table.find(name))}
    features = without_index(table).frame
    dropped = {key, *_about_events(features.columns), *_placed_event_columns(table)} - given.keys()
    title = _find_title(table, key, given)
    features = features.drop(dropped - {title}, strict=False)
    if title:
        features = features.rename(
            lambda c: "title" if c == title else f"other {c}" if names.label(c) == "title" else c
        )
    if year := names.matching(features.columns, names.YEAR)[:1]:
        features = features.rename({year[0]: "year"} if year[0] not in given and "year" not in features else {})
    free = [column for column in features.columns if column not in given and names.label(column) not in stored]
    features = _with_families_joined(features, free, table)
    if not table.has_header and "genres" not in features:
        lists = [column for column in free if column in features and infer_kind(column, features[column]) == "list"]
        features = features.rename({column: "genres" for column in lists[:1] if column != "title"})
    labels = {
        name: "title" if found == title else names.label(found)
        for name in options.columns
        if (found := table.find(name))
    }
    return ItemTable(table.name, table.ids(key), features, table.decimal_comma, labels)


def _find_key(table: Table, rated_column: str, rated: pl.Series) -> str:
    if not table.has_header:
        return table.columns[bool(_placed_event_columns(table))]
    if same := [column for column in table.columns if names.plain(column) == names.plain(rated_column)]:
        return same[0]
    plain = without_index(table).columns
    others = [column for column in plain if column not in _about_events(plain)] or plain
    named = names.all_matching(others, names.ITEM + names.PLAIN_ID)
    guessed = [*filter(names.ends_in_id, others), others[0], table.columns[0]]
    candidates = [*(named or guessed), *names.matching(others, names.TITLE)]
    return max(candidates, key=lambda column: int(rated.is_in(table.frame[column].implode()).sum()))


def _about_events(columns: list[str]) -> list[str]:
    """In a table such as tags.csv, who said it and when say nothing of the item."""
    if not names.matching(columns, names.USER):
        return names.all_matching(columns, names.TIME[:1])
    return names.all_matching(columns, names.USER + names.TIME + names.RATING)


def _placed_event_columns(table: Table) -> list[str]:
    """The user and the time of a table without a header that runs user, item, tag, time, as tags.dat does."""
    if table.has_header or table.frame.width != 4:
        return []
    user, item, tag, time = table.frame
    repeats = user.is_duplicated().any() and item.str.contains(r"^\d+$").all()
    return [user.name, time.name] if repeats and holds_times(time) and infer_kind(tag.name, tag) != "number" else []


def _find_title(table: Table, key: str, given: dict[str, str]) -> str | None:
    if chosen := [column for column, kind in given.items() if kind == "title"]:
        return chosen[0]
    if table.has_header:
        free = [column for column in table.columns if column not in given or names.label(column) == "title"]
        own_name = names.plain(key).removesuffix("id") + "name"  # wine_name beside wine_id
        found = [
            *names.matching(free, names.TITLE),
            *(column for column in free if names.plain(column).endswith(("title", own_name))),
            *(column for column in free if column != key and names.plain(column) in names.THINGS),
        ]
    elif table.frame[key].is_unique().all():  # a year may come before the title
        found = [c for c in table.columns[1:3] if as_numbers(table.frame[c], False).count() < len(table) / 2][:1]
    else:
        found = []
    return next((column for column in found if table.has_header or column not in given), None)


def _with_families_joined(features: pl.DataFrame, free: list[str], table: Table) -> pl.DataFrame:
    flags = [column for column in free if features[column].is_in(["0", "1"]).all() and features[column].count()]
    if len(flags) >= _FLAGS:
        entries = [pl.when(pl.col(column) == "1").then(pl.lit(names.label(column) + "|")) for column in flags]
        name = "flags" if names.matching(features.columns, (frozenset({"genre", "genres"}),)) else "genres"
        features = features.with_columns(pl.concat_str(entries, ignore_nulls=True).alias(name)).drop(flags)
    families = defaultdict(list)
    for column in free:
        if column in features and (family := numbered_family(column)) is not None:
            families[family].append(column)
    for family, members in families.items():
        if len(members) >= (2 if family.startswith(("emb", "vec")) else _DIMENSIONS):
            members.sort(key=lambda column: (len(column), column.lower()))
            numbers = pl.DataFrame({c: as_numbers(features[c], table.decimal_comma) for c in members})
            if all(column.count() == numbers[:, 0].count() > 0 for column in numbers):
                vectors = numbers.select(pl.concat_str(pl.all(), separator="|").alias(family or "embedding"))
                features = features.drop(members).with_columns(vectors)
    return features
