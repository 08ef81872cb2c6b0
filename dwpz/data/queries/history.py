"""The ratings of people who may not be in the store, by item id or as film and book sites export them."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from dwpz.data.ids import positions, text_array
from dwpz.data.items.matching import match_titles
from dwpz.data.items.titles import match_key, split_year
from dwpz.data.log import Catalogue, Column
from dwpz.data.queries.pairs import id_column
from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats.tables import Source, read_table
from dwpz.io.schema.events import EventSchema
from dwpz.io.schema.scales import read_counts, read_ratings
from dwpz.io.schema.times import read_times
from dwpz.io.table import Table, listed
from dwpz.models.events import Events
from dwpz.models.inputs import LogSummary

log = logging.getLogger(__name__)

NEWCOMER = "new"
Scale = str | tuple[float, float]
_LISTED = 25
_NUMBER = r"([-+]?\d+(?:\.\d+)?)"


@dataclass(frozen=True)
class History:
    users: np.ndarray  # (people,) text, sorted; NEWCOMER alone if the table names no user
    events: Events  # on the store's scale
    unmatched: tuple[str, ...]  # a line for each row that names no item of the catalogue


@dataclass(frozen=True)
class _Known:
    catalogue: Catalogue
    columns: Sequence[Column]
    summary: LogSummary


def read_history(
    source: Source,
    catalogue: Catalogue,
    columns: Sequence[Column],
    summary: LogSummary,
    schema: EventSchema,
    scale: Scale | None = None,
) -> History:
    """`scale` is the lowest and highest rating possible in the table, as (1, 10) or "1-10"."""
    snapshot = _Known(catalogue, columns, summary)
    table = read_table(pl.DataFrame({"item": list(map(str, source))}) if isinstance(source, list | tuple) else source)
    limits.refuse_above(limits.RATINGS_PER_USER, len(table), "rows", table.name, "Ingest this many instead.")
    roles = _named_roles(table, snapshot) if table.has_header else _placed_roles(table)
    items, by_title = _find_items(table, roles, snapshot)
    values = _values(table, roles, snapshot, scale, by_title)
    unmatched = _unmatched(table, [roles[role] for role in ("item", "title", "year") if roles.get(role)], items)
    usable = pl.Series(items >= 0) & values.is_not_null()
    if not usable.any():
        ids, titles = (listed(texts[:3].tolist()) for texts in (snapshot.catalogue.ids, snapshot.catalogue.titles))
        raise InputError(
            f"{table.name} has no rated row that matches an item. The store has the ids {ids} and the titles {titles}."
        )
    owners = table.ids(roles["user"]) if roles.get("user") else pl.repeat(NEWCOMER, len(table), eager=True)
    users, width = owners.unique().sort(), len(snapshot.catalogue.ids)
    pairs, table = (positions(users, owners) * width + items)[usable.to_numpy()], table.keep(usable)
    times = (read_times(table, roles["time"]) / 1000).to_numpy() if roles.get("time") else np.nan
    events = Events.from_entries(
        pairs // width, pairs % width, (len(users), width), times=times, values=values.filter(usable).to_numpy()
    )
    return History(text_array(users), events, unmatched)


def _named_roles(table: Table, snapshot: _Known) -> dict[str, str]:
    titles = names.matching(table.columns, names.TITLE)
    items = names.all_matching(table.columns, names.ITEM + names.PLAIN_ID)
    roles = {
        "user": id_column(table, names.USER, "user"),
        "rating": id_column(table, names.RATING, "rating"),
        "count": id_column(table, names.COUNT, "count"),
        "item": max(items, key=lambda column: (_by_id(table, column, snapshot) >= 0).sum(), default=None),
        "title": next(iter(titles), None),
        "year": next(iter(names.all_matching(table.columns, names.YEAR)), None),
        "time": next(iter(names.matching(table.columns, names.TIME)), None),
    }
    if not (items or titles):
        raise InputError(f"{table.name} needs a column 'item' or 'title', but has {listed(table.columns)}.")
    return {role: column for role, column in roles.items() if column}


def _placed_roles(table: Table) -> dict[str, str]:
    if table.frame.width <= 2:
        return dict(zip(("item", "rating"), table.columns, strict=False))
    dated = table.frame[:, 1].str.contains(r"^(1[5-9]|20)\d\d$").all() and table.frame[:, 0].n_unique() > len(table) / 2
    order = ("item", "year", "rating") if dated else ("user", "item", "rating", "time")
    return dict(zip(order, table.columns, strict=False))


def _find_items(table: Table, roles: dict[str, str], snapshot: _Known) -> tuple[np.ndarray, bool]:
    """Each row's item or -1, and whether titles found them."""
    by_id = _by_id(table, roles["item"], snapshot) if "item" in roles else np.full(len(table), -1)
    if "title" in roles and (by_id >= 0).any():  # a site's own ids may coincide with the store's
        theirs, ours = table.frame[roles["title"]].filter(by_id >= 0), snapshot.catalogue.titles[by_id[by_id >= 0]]
        theirs, ours = (match_key(split_year(titles)[0]) for titles in (theirs.fill_null(""), ours))
        if ((theirs == ours) | (ours == "") | (theirs == "")).sum() < len(ours) / 2:
            by_id[:] = -1
    if (by_id >= 0).sum() > len(table) / 2:
        return by_id, False
    by_title = _by_title(table, roles, snapshot)
    return (by_title, True) if (by_title >= 0).sum() > (by_id >= 0).sum() else (by_id, False)


def _by_id(table: Table, column: str, snapshot: _Known) -> np.ndarray:
    return positions(snapshot.catalogue.ids, table.frame[column].fill_null(""))


def _by_title(table: Table, roles: dict[str, str], snapshot: _Known) -> np.ndarray:
    """Sites give a local and an original title, and the year of a work and of its edition. A catalogue has either."""
    titles = [roles.get("title") or roles["item"], *names.matching(table.columns, names.TITLE[-1:])]
    dates = (names.all_matching(table.columns, names.YEAR) or [roles["year"]]) if "year" in roles else []
    years = [table.frame[column].str.extract(r"(\d{4})").cast(pl.Float64, strict=False) for column in dates]
    items, undated = np.full(len(table), -1), pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    for title, year in product(titles, years or [undated]):
        items = np.where(
            items >= 0, items, match_titles(snapshot.catalogue, snapshot.columns, table.frame[title], year)
        )
    return items


def _unmatched(table: Table, columns: list[str], items: np.ndarray) -> tuple[str, ...]:
    cells = table.frame.select(pl.concat_str(columns, separator=", ", ignore_nulls=True)).to_series()
    lines = tuple(
        f"row {table.origins['row'][row]}: {cells[row][:100]!r}" for row in np.flatnonzero(items < 0).tolist()
    )
    if lines:
        more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
        shown = "\n  ".join([*lines[:_LISTED], *more])
        log.warning(
            "%s: %d of %d rows match no single item and are left out:\n  %s", table.name, len(lines), len(table), shown
        )
    return lines


def _values(table: Table, roles: dict[str, str], snapshot: _Known, scale: Scale | None, foreign: bool) -> pl.Series:
    if snapshot.summary.feedback == "implicit":
        counts = roles.get("count" if table.has_header else "rating")
        return read_counts(table, counts) if counts else pl.ones(len(table), eager=True)
    if "rating" not in roles:
        raise InputError(
            f"{table.name} needs a column 'rating', as the store holds ratings, but has {listed(table.columns)}."
        )
    lowest, highest = snapshot.summary.scale or (0.0, 1.0)
    low, high = (lowest, highest) if scale is None else _parsed(scale)
    ratings = read_ratings(table, roles["rating"])
    if low > 0:  # book sites write 0 for a book that was shelved but not rated
        ratings = ratings.replace(0.0, None)
    if ratings.has_nulls():
        log.warning("%s: left out %d row(s) with no rating", table.name, ratings.null_count())
    advice = "State the file's own scale, as in --scale 1-10."
    outside = (ratings < low - 1e-4) | (ratings > high + 1e-4)
    table.refuse(roles["rating"], outside, f"is outside the scale from {low:g} to {high:g}. {advice}")
    if scale is None and foreign and highest >= 10 and ratings.count() >= 3 and ratings.is_between(0, 5).all():
        raise InputError(f"{table.name} has no rating above 5, but the store's run to {highest:g}. {advice}")
    return ratings if scale is None else lowest + (ratings - low) * ((highest - lowest) / (high - low))


def _parsed(scale: Scale) -> tuple[float, float]:
    found = re.fullmatch(
        rf"\s*{_NUMBER}\s*(?:-|to|\.\.|[,:\s])\s*{_NUMBER}\s*",
        scale if isinstance(scale, str) else " to ".join(map(str, scale)),
    )
    if not found or float(found[1]) >= float(found[2]):
        raise InputError(f"The scale {scale!r} is not a lowest and a highest rating, such as 1-10.")
    return float(found[1]), float(found[2])
