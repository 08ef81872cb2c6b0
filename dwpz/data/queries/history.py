"""The events of people who may not be in the store, read against the store's items and ways."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dwpz.data.events.resolve import resolve_frame
from dwpz.data.ids import positions, text_array
from dwpz.data.log import Catalogue, Column
from dwpz.data.queries.history_items import ItemFinder
from dwpz.data.queries.pairs import id_column
from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats.tables import Source, read_table
from dwpz.io.ids import respelled
from dwpz.io.schema.choosing import Roles
from dwpz.io.schema.context import find_context
from dwpz.io.schema.doubts import holds_times, refuse_possible_ratings
from dwpz.io.schema.event_types import are_undone, event_types, quantities, read_types
from dwpz.io.schema.events import EventSchema
from dwpz.io.schema.scales import Range, parse_scale, read_counts, read_ratings, rescaled, unrated_codes
from dwpz.io.schema.sequences import POSITION, list_separator, unlisted
from dwpz.io.schema.times import LATEST_POSITION, order_of, read_times, unit_of
from dwpz.io.table import Table, listed
from dwpz.models.events import Events
from dwpz.models.inputs import LogSummary

log = logging.getLogger(__name__)

NEWCOMER = "new"
Scale = str | Range
_LISTED = 25
_SAMPLE = 20_000


@dataclass(frozen=True)
class History:
    users: np.ndarray  # (people,) text, sorted; NEWCOMER alone if the table names no user
    events: Events  # on the store's scale
    unmatched: tuple[str, ...]  # a line for each row that names no item of the catalogue


def read_history(
    source: Source,
    catalogue: Catalogue,
    columns: Sequence[Column],
    summary: LogSummary,
    schema: EventSchema,
    scale: Scale | None = None,
) -> History:
    """`scale` is the lowest and highest rating possible in the table, as (1, 10) or "1-10"."""
    table, finder = (
        read_table(source, [column for column in schema.roles.values() if column != "none"]),
        ItemFinder(catalogue, columns, schema),
    )
    limits.refuse_above(limits.HISTORY_ROWS, len(table), "rows", table.name, "Ingest this many instead.")
    roles = _named_roles(table.head(_SAMPLE), finder) if table.has_header else _placed_roles(table, summary)
    if (item := roles.get("item")) and not roles.get("title") and (separator := list_separator(table, item)):
        table, roles["time"] = unlisted(table, roles, separator), roles.get("time") or POSITION
    items, by_title = finder.find(table, roles)
    kinds = read_types(table, roles.get("event"))
    schema = replace(schema, event_types=event_types(table.name, kinds.drop_nulls().unique(), {}, schema.event_types))
    if summary.scale and summary.feedback == "ratings":
        values = _ratings(table, roles, summary.scale, schema, scale, by_title)
        usable = values.is_not_null() | kinds.is_not_null()
    else:
        counts = read_counts(table, count) if (count := roles.get("count")) else pl.ones(len(table), eager=True)
        usable = (values := quantities(counts, kinds, {}, schema.event_types)).is_not_null()
    if left_out := (~usable).sum():
        log.warning("%s: left out %d row(s) with no %s", table.name, left_out, "rating" if summary.scale else "count")
    if status := roles.get("status"):
        usable &= ~(are_undone(table.frame[status]) & (values > 0))
    unmatched = _unmatched(table, [column for role in ("item", "title", "year") if (column := roles.get(role))], items)
    if not (usable := usable & pl.Series(items >= 0)).any():
        ids, titles = (listed(texts[:3].tolist()) for texts in (catalogue.ids, catalogue.titles))
        raise InputError(
            f"{table.name} has no rated row that matches an item. The store has the ids {ids} and the titles {titles}."
        )
    user = roles.get("user")
    owners = table.ids(user, schema.user_spelling) if user else pl.repeat(NEWCOMER, len(table), eager=True)
    users, table, kept = owners.unique().sort(), table.keep(usable), usable.to_numpy()
    people, items = positions(users, owners)[kept], items[kept]
    is_repeated = summary.feedback == "ratings" and pl.Series(people * len(catalogue.ids) + items).is_duplicated().any()
    frame = pl.select(
        time=_times(table, roles, summary, schema, is_repeated),
        value=values.filter(usable).cast(pl.Float32),
        kind=kinds.filter(usable),
        basket=respelled(table.frame[basket]) if (basket := roles.get("basket")) else pl.lit(None, pl.String),
    )
    return History(
        text_array(users), resolve_frame(frame, people, items, (len(users), len(catalogue.ids)), schema), unmatched
    )


def _named_roles(table: Table, finder: ItemFinder) -> Roles:
    """A column that is named as in the store's own events has the same role."""
    same = {names.plain(column): column for column in table.columns}
    roles: Roles = {
        role: same[names.plain(column)]
        for role, column in finder.schema.roles.items()
        if role != "item" and names.plain(column) in same
    }
    for role, tiers in ("user", names.USER), ("rating", names.RATING), ("count", names.COUNT):
        if role not in roles:
            roles[role] = id_column(table, tiers, role)
    finder.name_roles(table, roles)
    find_context(table, roles, are_ties_refused=False)
    return roles


def _placed_roles(table: Table, summary: LogSummary) -> Roles:
    value, order = "rating" if summary.feedback == "ratings" else "count", ["item"]
    if table.frame.width > 2:
        dated = (
            table.frame[:, 1].str.contains(r"^(1[5-9]|20)\d\d$").all() and table.frame[:, 0].n_unique() > len(table) / 2
        )
        order = ["item", "year"] if dated else ["user", "item"]
    is_timed = table.frame.width > len(order) and holds_times(table.frame[:, len(order)])
    return dict(zip([*order, *(["time"] if is_timed else [value, "time"])], table.columns, strict=False))


def _unmatched(table: Table, columns: list[str], items: np.ndarray) -> tuple[str, ...]:
    lost = table.keep(pl.Series(items < 0))
    cells = pl.DataFrame([lost.frame[column] for column in dict.fromkeys(columns)])
    texts = cells.select(pl.concat_str(pl.all(), separator=", ", ignore_nulls=True)).to_series()
    lines = tuple(f"row {row}: {text[:100]!r}" for row, text in zip(lost.origins["row"], texts, strict=True))
    if lines:
        more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
        shown = "\n  ".join([*lines[:_LISTED], *more])
        log.warning(
            "%s: %d of %d rows match no single item and are left out:\n  %s", table.name, len(lines), len(table), shown
        )
    return lines


def _ratings(
    table: Table, roles: Roles, stored: Range, schema: EventSchema, scale: Scale | None, is_foreign: bool
) -> pl.Series:
    if not (column := roles.get("rating")):
        if roles.get("event"):
            return pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
        unused = [column for column in table.columns if column not in roles.values()]
        refuse_possible_ratings(table, unused, "Name it 'rating' if so, and otherwise remove it.")
        log.info("%s has no ratings, so each item is taken as a favourite, rated %g", table.name, stored[1])
        return pl.repeat(stored[1], len(table), dtype=pl.Float64, eager=True)
    low, high = stored if scale is None else parse_scale(scale)
    ratings = read_ratings(table, column)
    codes = [*unrated_codes(schema.unrated), 0.0]  # book sites write 0 for a book that was shelved but not rated
    ratings = ratings.set(ratings.is_in([code for code in codes if not low <= code <= high]).fill_null(False), None)
    advice = "State the file's own scale, as in --scale 1-10."
    outside = (ratings < low - 1e-4) | (ratings > high + 1e-4)
    table.refuse(column, outside, f"is outside the scale from {low:g} to {high:g}. {advice}")
    if scale is None and is_foreign and stored[1] >= 10 and ratings.count() >= 3 and ratings.is_between(0, 5).all():
        raise InputError(f"{table.name} has no rating above 5, but the store's run to {stored[1]:g}. {advice}")
    return ratings if scale is None else rescaled(ratings, (low, high), stored)


def _times(table: Table, roles: Roles, summary: LogSummary, schema: EventSchema, is_repeated: bool) -> pl.Series:
    """`is_repeated` says that only times can tell which of two ratings stands."""
    unknown = pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    if not (column := roles.get("time")) or (summary.clock == "none" and not is_repeated):
        return unknown
    cells = table.frame[column].cast(pl.String)
    order, matters = order_of(cells)
    is_as_stored = names.plain(column) == names.plain(schema.roles.get("time", ""))
    time_format = order or (schema.time_format if is_as_stored else None)
    if matters and not time_format and not is_repeated:
        log.warning(
            "%s: its dates could have the day or the month first, so they are not used. Write ISO dates.", table.name
        )
        return unknown
    unit = None if summary.clock == "position" or column == POSITION else unit_of(cells.head(_SAMPLE))
    times = read_times(table, column, time_format, unit, roles.get("time_of_day"))
    if summary.times and summary.times[1] > LATEST_POSITION and (times < LATEST_POSITION).all():
        # Positions are no moments of 1970: they become the log's last seconds, in their order.
        return summary.times[1] + 1 - times.rank("dense", descending=True).cast(pl.Float64)
    return times
