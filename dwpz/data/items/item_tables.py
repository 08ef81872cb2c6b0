"""Which column of an item table is the id, which the title, and which describe the item."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import polars as pl

from dwpz.data.items.columns import as_numbers, infer_kind, numbered_family
from dwpz.data.overlap import shared
from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.bad_rows import first_of, listing_path, refuse_many, write_listing
from dwpz.io.databases import is_database
from dwpz.io.formats.tables import Source, read_table
from dwpz.io.formats.tidying import without_index
from dwpz.io.ids import respelled
from dwpz.io.options import ReadOptions
from dwpz.io.schema.doubts import holds_times
from dwpz.io.schema.events import EventSchema
from dwpz.io.table import Table

log = logging.getLogger(__name__)

_FLAGS = 8  # this many 0/1 columns are one list, as the genres of MovieLens 100K are
_DIMENSIONS = 16  # this many numbered columns are one embedding
_CLEARLY_CONSTANT = 20  # items
_PERSONAL = (
    r"(first|last|full|sur|given|family|display|nick|user|customer)?name|.*(email|phone|password|address|token).*"
)


Subject = Literal["item", "user"]


@dataclass(frozen=True)
class ItemTable:
    """An item table, or a users table, which is read in the same way."""

    name: str
    ids: pl.Series  # may repeat
    features: pl.DataFrame  # the title, if any, is called "title"
    decimal_comma: bool
    given: dict[str, str]  # each name in the user's kinds that this table has, to its label in `features`
    unused: list[str]
    authors: pl.Series | None  # in a table such as tags.csv, the user who wrote each row
    remarks: pl.DataFrame  # the columns that they wrote

    @property
    def is_listing(self) -> bool:
        """Whether it says which items there are. An untagged item is no less for sale."""
        return self.authors is None or "title" in self.features


def read_item_table(
    source: Source,
    what: Subject,
    options: ReadOptions,
    schema: EventSchema,
    known: pl.Series,
    users: pl.Series,
    stored: set[str],
) -> ItemTable:
    """`known` are the ids that the events have for it, `users` a sample of theirs, and `stored` the store's columns."""
    table, key, ids = _keyed_table(source, what, options, schema, known)
    given = {found: kind for name, kind in options.columns.items() if (found := table.find(name))}
    features, others = without_index(table).frame, [column for column in table.columns if column != key]
    author = _find_author(table, key, others, users) if what == "item" else None
    about_events = names.USER + names.TIME + names.RATING + names.BASKET + names.COUNT if author else names.TIME[:1]
    unused = {*names.all_matching(others, about_events), *_placed_event_columns(table)} - given.keys()
    title = _find_title(table, key, given) if what == "item" else None
    if what == "user":  # who somebody is says nothing of their taste, and need not be stored
        unused |= {column for column in others if re.fullmatch(_PERSONAL, names.plain(column))} - given.keys()
    features = features.drop({key, author or key, *unused} - {title}, strict=False)
    authors = table.ids(author, schema.user_spelling, gaps=True).fill_null("") if author else None
    remarks = [c for c in features.columns if authors is not None and not _is_the_items(table, ids, c, c == title)]
    written = pl.DataFrame([features[c].alias(f"review {c}" if c == title else c) for c in remarks])
    features, title = features.drop(remarks), None if title in remarks else title
    if title:
        features = features.rename(
            lambda c: "title" if c == title else f"other {c}" if names.label(c) == "title" else c
        )
    if what == "item" and (year := names.matching(features.columns, names.YEAR)[:1]):
        features = features.rename({year[0]: "year"} if year[0] not in given and "year" not in features else {})
    free = [column for column in features.columns if column not in given and names.label(column) not in stored]
    features = _with_families_joined(features, free, table)
    if what == "item" and not table.has_header and "genres" not in features:
        lists = [column for column in free if column in features and infer_kind(column, features[column]) == "list"]
        features = features.rename({column: "genres" for column in lists[:1] if column != "title"})
    named = {name: column for name in options.columns if (column := table.find(name))}
    labels = {name: "title" if column == title else names.label(column) for name, column in named.items()}
    dropped = sorted(unused - {author, title})
    return ItemTable(table.name, ids, features, table.decimal_comma, labels, dropped, authors, written)


def _keyed_table(
    source: Source, what: Subject, options: ReadOptions, schema: EventSchema, known: pl.Series
) -> tuple[Table, str, pl.Series]:
    """The table without its bad rows, its id column, and the ids as the events spell them."""
    is_item, in_events = what == "item", schema.roles.get(what, what)
    wanted, query = (options.item_key, options.items_query) if is_item else (options.user_key, options.users_query)
    spelling, case = (schema.item_spelling, schema.item_case) if is_item else (schema.user_spelling, None)
    table = read_table(
        source,
        (wanted, in_events, *options.columns),
        encoding=options.encoding,
        query=query if is_database(source) else None,
        keep_index=True,
        skip_bad_rows=options.skip_bad_rows,
    )
    if not len(table):
        raise InputError(f"{table.name} is empty: it has a header but no {what}s.")
    if wanted:
        key = table.column(wanted)
    else:
        candidates = _possible_keys(table, in_events, names.ITEM if is_item else names.USER)
        key = max(candidates, key=lambda column: shared(known, respelled(table.frame[column], spelling, case)))
    log.info("%s: %s = %s", table.name, what, key)
    ids = table.ids(key, spelling, case)
    bad, is_bad = table.bad_rows()
    if len(bad):
        refuse_many(table.name, len(bad), len(table) + len(bad) - int(is_bad.sum()), first_of(bad))
        write_listing(bad, listing_path(table.name, Path(options.bad_rows_file or "").parent))
    return replace(table.keep(~is_bad), bad=None), key, ids.filter(~is_bad)


def _possible_keys(table: Table, in_events: str, usual: names.Tiers) -> list[str]:
    if not table.has_header:
        return [without_index(table).columns[bool(_placed_event_columns(table))]]
    if same := [column for column in table.columns if names.plain(column) == names.plain(in_events)]:
        return same[:1]
    plain = without_index(table).columns
    others = [c for c in plain if usual is names.USER or not names.matching([c], names.USER + names.TIME)] or plain
    guessed = [*filter(names.ends_in_id, others), others[0], table.columns[0]]
    return [*(names.all_matching(others, usual + names.PLAIN_ID) or guessed), *names.matching(others, names.TITLE)]


def _find_author(table: Table, key: str, others: list[str], users: pl.Series) -> str | None:
    """A catalogue may name a supplier's account or e-mail too. But it has one row an item, and they are no users."""
    named = names.all_matching(others, names.USER) or _placed_event_columns(table)[:1]
    is_repeated = bool(named) and table.frame[key].is_duplicated().any()
    for column in named:
        if is_repeated or names.plain(column) in names.USER[0] or shared(respelled(table.frame[column]), users):
            return column
    return None


def _is_the_items(table: Table, ids: pl.Series, column: str, is_title: bool) -> bool:
    """In a table of what users wrote, a column is the item's own if it is the same whoever wrote the row."""
    rows = pl.DataFrame({"id": ids, "cell": table.frame[column]}).drop_nulls().filter(pl.col("id").is_duplicated())
    commonest = rows.group_by("id", "cell").len().group_by("id").agg(pl.col("len").max() - 1)
    is_constant = commonest["len"].sum() >= 0.9 * (len(rows) - len(commonest))
    if is_title:
        return is_constant and bool(len(rows) or not names.matching(table.columns, names.RATING))
    return is_constant and len(commonest) >= _CLEARLY_CONSTANT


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
