"""The columns that give an event's type, time, basket and id."""

import polars as pl

from dwpz.io import names
from dwpz.io.schema.choosing import Roles, filled_columns, free_columns, named_like, settle
from dwpz.io.schema.doubts import (
    holds_times,
    holds_values,
)
from dwpz.io.schema.event_types import meaning_of, type_names
from dwpz.io.schema.scales import THUMBS
from dwpz.io.schema.times import are_dates, are_times_of_day
from dwpz.io.table import Table

MOST_EVENT_TYPES = 100
_NOT_EVENT_TIMES = r".*(birth|dob|release|publish|signup|regist|join|expir|launch).*"


def find_context(table: Table, roles: Roles, are_ties_refused: bool = True) -> None:
    """Add the columns that say what kind of event a row is, when it was, and what it goes with."""
    settle(table, roles, "event", event_columns(table, free_columns(table, roles))[:1])
    if "time" not in roles:
        named = names.matching(filled_columns(table, roles), names.TIME) or named_like(
            filled_columns(table, roles), ".*timestamp"
        )
        times = named or _dated_columns(table, roles) or _position_columns(table, roles)
        settle(table, roles, "time", times if are_ties_refused else times[:1])
    if time := roles.get("time"):
        clocks = [column for column in (time, *filled_columns(table, roles)) if are_times_of_day(table.frame[column])]
        if time in clocks:  # the date and the clock in a column each
            days = names.matching(filled_columns(table, roles), names.TIME) or _dated_columns(table, roles)
            table.refuse(time, pl.repeat(not days, len(table), eager=True), "has no date, nor has any other column.")
            roles["time"], roles["time_of_day"] = days[0] if days else time, time
        elif len(clocks := named_like(clocks, r".*(time|hour|clock)")) == 1 and names.is_date(time):
            roles["time_of_day"] = clocks[0] if not table.frame[time].str.contains(r":[0-9]*[1-9]").any() else None
    is_shopify = names.plain(roles.get("item") or "").startswith("lineitem")  # it calls the order's number Name
    baskets = named_like(filled_columns(table, roles), "name") * is_shopify + names.all_matching(
        free_columns(table, roles), names.BASKET
    )
    settle(table, roles, "basket", baskets[:1])
    numbers = names.matching(filled_columns(table, roles), names.ORDER_NUMBER)
    settle(
        table, roles, "time", [c for c in numbers if table.frame[c].drop_nulls().str.contains(r"^\d{1,7}$").all()][:1]
    )
    ids = names.all_matching(filled_columns(table, roles), names.EVENT_ID)
    settle(table, roles, "event_id", [column for column in ids if _tells_rows_apart(table, [column])][:1])


def event_columns(table: Table, columns: list[str]) -> list[str]:
    """Those named so, then those that mostly hold usual types. A column of only likes and dislikes is a rating."""
    named, found = names.all_matching(columns, names.EVENT), []
    for column in columns:
        if column in named or names.plain(column) in names.LISTS or table.frame[column].head(500).n_unique() > 20:
            continue
        kinds = type_names(table.frame[column].head(5000)).drop_nulls().unique().to_list()
        is_rating = set(kinds) <= THUMBS.keys() and (not table.has_header or names.is_known(column))
        usual = [meaning for kind in kinds if (meaning := meaning_of(kind, {}, ()))]
        # Where a visitor came from, such as search or browse, is no type, and neither is the status of an order.
        is_hinted = not table.has_header or names.plain(column).endswith(("type", "kind", "feedback"))
        is_telling = len(usual) > 1 and any(each.consumes for each in usual) and "status" not in names.plain(column)
        if len(usual) > len(kinds) / 2 and (is_hinted or is_telling) and not is_rating:
            found.append(column)
    return [column for column in named if table.frame[column].n_unique() <= MOST_EVENT_TYPES] + found


def _dated_columns(table: Table, roles: Roles) -> list[str]:
    columns = [column for column in filled_columns(table, roles) if not named_like([column], _NOT_EVENT_TIMES)]
    is_named = {column: names.is_date(column) or names.plain(column).endswith("time") for column in columns}
    return [c for c in columns if are_dates(table.frame[c]) or (is_named[c] and holds_times(table.frame[c]))]


def _position_columns(table: Table, roles: Roles) -> list[str]:
    """A place in a list of results repeats for a user, whereas a place in their history does not."""
    owner = [user] if (user := roles.get("user")) else []
    named = names.all_matching(filled_columns(table, roles), names.POSITION)
    return [c for c in named if holds_values(table.frame[c]) and _tells_rows_apart(table, [*owner, c])][:1]


def _tells_rows_apart(table: Table, columns: list[str]) -> bool:
    """Rows that were sent twice are equal in every column."""
    rows = table.frame.drop_nulls(columns)
    return rows.n_unique(columns) >= 0.9 * rows.n_unique()
