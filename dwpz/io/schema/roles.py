"""Which column of a log is the user, the item, the rating and so on: by option, by name or by place."""

from collections.abc import Mapping

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.options import ReadOptions
from dwpz.io.schema.choosing import ROLES, Roles, filled_columns, free_columns, named_like, only, settle
from dwpz.io.schema.context import event_columns, find_context
from dwpz.io.schema.doubts import (
    holds_times,
    refuse_items_first,
    refuse_possible_ratings,
    refuse_row_numbers,
    refuse_unknown_header,
    refuse_unnamed,
    refuse_wide,
)
from dwpz.io.schema.times import are_dates
from dwpz.io.table import Table, listed
from dwpz.io.values import parse_numbers

_EVENTS = "review|rating|order|basket|transaction|invoice|purchase|session|event|interaction|row|record|store|shop"
_OTHER_ID = rf"(?!({_EVENTS})id$).+id"
_OTHER_RATING = r"(?!.*(average|avg|mean|imdb|content)).*rating"


def find_roles(table: Table, options: ReadOptions, stored: Mapping[str, str], is_whole: bool) -> Roles:
    """What the user gave comes first, then the columns that were `stored`, then names and contents.

    `is_whole` says that the table is all of the log, so a column that is empty here has nothing to give.
    """
    given = {role: wanted for role in ROLES if (wanted := getattr(options, f"{role}_column")) is not None}
    roles = {role: _given(table, role, wanted) for role, wanted in given.items()}
    if len({column for column in roles.values() if column}) < sum(map(bool, roles.values())):
        raise InputError(f"{table.name}: one column was given two roles. Name a different column in each option.")
    if roles.get("count") and roles.get("rating"):
        raise InputError("Give --rating-column or --count-column, not both.")
    if roles.get("count"):
        roles["rating"] = None
    for role in (*ROLES, "time_of_day"):
        if role not in roles and (before := stored.get(role)):
            same = [column for column in free_columns(table, roles) if names.plain(column) == names.plain(before)]
            if same or before == "none":
                roles[role] = None if before == "none" else same[0]
    if table.has_header:
        _by_name(table, roles, bool(stored), is_whole)
    else:
        _by_position(table, roles)
    if roles.get("rating"):
        roles.pop("count", None)
    elif "count" in roles and not roles["count"]:  # though each row is to count once, a return is no purchase
        signed = names.matching(free_columns(table, roles), names.COUNT)
        roles["returns"] = next(iter(signed), None)
    if not roles.get("rating") and "event" not in roles:
        settle(table, roles, "status", names.matching(free_columns(table, roles), names.STATUS)[:1])
    return roles


def _given(table: Table, role: str, wanted: str) -> str | None:
    return None if role not in ("user", "item") and wanted.lower() == "none" else table.column(wanted)


def _by_name(table: Table, roles: Roles, is_settled: bool, is_whole: bool) -> None:
    users = names.matching(filled_columns(table, roles), names.USER) or names.matching(
        free_columns(table, roles), names.USER
    )
    settle(table, roles, "user", users)
    if "user" not in roles:
        refuse_unnamed(table, "user")
    settle(
        table, roles, "item", _item_columns(filled_columns(table, roles)) or _item_columns(free_columns(table, roles))
    )
    if "item" not in roles:
        refuse_unnamed(table, "item")
    find_context(table, roles)
    for free in [filled_columns] if is_whole else [filled_columns, free_columns]:
        settle(table, roles, "rating", names.matching(free(table, roles), names.RATING))
    settle(table, roles, "rating", named_like(filled_columns(table, roles), _OTHER_RATING))
    if not roles.get("rating"):
        settle(table, roles, "count", names.matching(filled_columns(table, roles), names.COUNT))
    if not (is_settled or "rating" in roles or roles.get("count") or roles.get("event")):
        counts = names.all_matching(table.columns, names.COUNT) if "count" in roles else []  # the user declined them
        remedy = (
            "Say so with --rating-column, use --count-column if it counts plays or purchases, or use "
            "--rating-column none to take each row as one event."
        )
        refuse_possible_ratings(
            table, [column for column in filled_columns(table, roles) if column not in counts], remedy
        )


def find_pair(table: Table) -> tuple[str, str] | None:
    """The user and item columns alone, as ingest would take them."""
    if not table.has_header:
        refuse_row_numbers(table, "Remove them, or add a header that names 'user' and 'item'.")
        return (table.columns[0], table.columns[1]) if table.frame.width >= 2 else None
    user, item = (
        only(table, found, role, f"Name the right one {role!r}.")
        for role, found in (("user", names.matching(table.columns, names.USER)), ("item", _item_columns(table.columns)))
    )
    return (user, item) if user and item else None


def _item_columns(columns: list[str]) -> list[str]:
    others = [column for column in columns if column not in names.all_matching(columns, names.USER)]
    named = names.matching(others, names.TITLE[:1] + names.NAMED_ITEM + names.TITLE[1:])
    return names.matching(others, names.ITEM) or named_like(others, _OTHER_ID) or named


def _by_position(table: Table, roles: Roles) -> None:
    """User, item, rating, time, as MovieLens has them."""
    if table.frame.width < 2 or (table.frame.width > 4 and not {"user", "item"} <= roles.keys()):
        refuse_wide(table)
        first = [cell or "" for row in table.frame[:1].rows() for cell in row]
        raise InputError(
            f"{table.name} has no header, and begins {listed(first)}. "
            "Expected user, item, rating and time; add a header, or number the columns with --user-column and so on."
        )
    if not roles.keys() & {"user", "item"}:
        refuse_row_numbers(table, "Remove them, or give --user-column 1 if they are the users.")
        refuse_unknown_header(table)
        refuse_items_first(table)
    for role in ("user", "item"):
        settle(table, roles, role, [c for c in free_columns(table, roles) if not are_dates(table.frame[c])][:1])
        if role not in roles:
            refuse_unnamed(table, role)
    settle(table, roles, "event", event_columns(table, free_columns(table, roles))[:1])
    times = [column for column in free_columns(table, roles) if holds_times(table.frame[column])]
    others = [column for column in free_columns(table, roles) if column not in times]
    if len(others) > 1 and table.frame.width == 4 and not roles.keys() & {"rating", "time"}:
        times = [others.pop()]
        if table.frame[times[0]].n_unique() <= 21 and parse_numbers(table.frame[times[0]], True).abs().le(100).all():
            refuse_wide(table)
    settle(table, roles, "time", times)
    settle(table, roles, "rating", others)
