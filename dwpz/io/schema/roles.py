"""Which column of a log is the user, the item, the rating, the time and so on."""

import re
from collections.abc import Mapping

import polars as pl

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.options import ReadOptions
from dwpz.io.schema.event_types import meaning_of, type_names
from dwpz.io.schema.scales import THUMBS
from dwpz.io.schema.times import are_dates, are_times_of_day
from dwpz.io.table import Table, listed
from dwpz.io.values import is_gap, parse_numbers

ROLES = ("user", "item", "rating", "count", "time", "basket", "event", "event_id")
Roles = dict[str, str | None]  # None for a role that was declined

_NOT_RATINGS = (
    *("price", "amount", "total", "cost", "revenue", "discount", "tax", "year", "age", "zip", "duration", "position"),
    *("order", "reordered", "number", "dow", "day", "hour"),
)
_NOT_EVENT_TIMES = r".*(birth|dob|release|publish|signup|regist|join|expir|launch).*"
_EVENTS = "review|rating|order|basket|transaction|invoice|purchase|session|event|interaction|row|record|store|shop"
_OTHER_ID = rf"(?!({_EVENTS})id$).+id"
_OTHER_RATING = r"(?!.*(average|avg|mean|imdb|content)).*rating"
_CLEARLY_COUNTED = 10  # rows
_BY_CHANCE = 0.01  # the share of rows of data that may look as much like a header
MOST_EVENT_TYPES = 100


def option_of(role: str) -> str:
    return f"--{role.replace('_', '-')}-column"


def only(table: Table, found: list[str], role: str, remedy: str) -> str | None:
    if len(found) > 1:
        raise InputError(f"{table.name}: the {role} could be any of the columns {listed(found)}. {remedy}")
    return found[0] if found else None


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
            same = [column for column in _free(table, roles) if names.plain(column) == names.plain(before)]
            if same or before == "none":
                roles[role] = None if before == "none" else same[0]
    if table.has_header:
        _by_name(table, roles, bool(stored), is_whole)
    else:
        _by_position(table, roles)
    if roles.get("rating"):
        roles.pop("count", None)
    elif "count" in roles and not roles["count"]:  # though each row is to count once, a return is no purchase
        signed = names.matching(_free(table, roles), names.COUNT)
        roles["returns"] = next(iter(signed), None)
    return roles


def _given(table: Table, role: str, wanted: str) -> str | None:
    return None if role not in ("user", "item") and wanted.lower() == "none" else table.column(wanted)


def _free(table: Table, roles: Roles) -> list[str]:
    return [column for column in table.columns if column not in roles.values()]


def _filled(table: Table, roles: Roles) -> list[str]:
    return [column for column in _free(table, roles) if table.frame[column].count() or not len(table)]


def _settle(table: Table, roles: Roles, role: str, found: list[str]) -> None:
    if role not in roles and (column := only(table, found, role, f"Choose one with {option_of(role)}.")):
        roles[role] = column


def _like(columns: list[str], pattern: str) -> list[str]:
    return [column for column in columns if re.fullmatch(pattern, names.plain(column))]


def _by_name(table: Table, roles: Roles, is_settled: bool, is_whole: bool) -> None:
    users = names.matching(_filled(table, roles), names.USER) or names.matching(_free(table, roles), names.USER)
    _settle(table, roles, "user", users)
    if "user" not in roles:
        _refuse_unnamed(table, "user")
    _settle(table, roles, "item", _item_columns(_filled(table, roles)) or _item_columns(_free(table, roles)))
    if "item" not in roles:
        _refuse_unnamed(table, "item")
    find_context(table, roles)
    for free in [_filled] if is_whole else [_filled, _free]:
        _settle(table, roles, "rating", names.matching(free(table, roles), names.RATING))
    _settle(table, roles, "rating", _like(_filled(table, roles), _OTHER_RATING))
    if not roles.get("rating"):
        _settle(table, roles, "count", names.matching(_filled(table, roles), names.COUNT))
    if not (is_settled or "rating" in roles or roles.get("count") or roles.get("event")):
        counts = names.all_matching(table.columns, names.COUNT) if "count" in roles else []  # the user declined them
        remedy = (
            "Say so with --rating-column, use --count-column if it counts plays or purchases, or use "
            "--rating-column none to take each row as one event."
        )
        refuse_possible_ratings(table, [column for column in _filled(table, roles) if column not in counts], remedy)


def find_context(table: Table, roles: Roles, are_ties_refused: bool = True) -> None:
    """Add the columns that say what kind of event a row is, when it was, and what it goes with."""
    _settle(table, roles, "event", _event_columns(table, _free(table, roles))[:1])
    if "time" not in roles:
        named = names.matching(_filled(table, roles), names.TIME) or _like(_filled(table, roles), ".*timestamp")
        times = named or _dated_columns(table, roles) or _position_columns(table, roles)
        _settle(table, roles, "time", times if are_ties_refused else times[:1])
    if time := roles.get("time"):
        clocks = [column for column in (time, *_filled(table, roles)) if are_times_of_day(table.frame[column])]
        if time in clocks:  # the date and the clock in a column each
            days = names.matching(_filled(table, roles), names.TIME) or _dated_columns(table, roles)
            table.refuse(time, pl.repeat(not days, len(table), eager=True), "has no date, nor has any other column.")
            roles["time"], roles["time_of_day"] = days[0] if days else time, time
        elif len(clocks := _like(clocks, r".*(time|hour|clock)")) == 1 and names.is_date(time):
            roles["time_of_day"] = clocks[0] if not table.frame[time].str.contains(r":[0-9]*[1-9]").any() else None
    is_shopify = names.plain(roles.get("item") or "").startswith("lineitem")  # it calls the order's number Name
    baskets = _like(_filled(table, roles), "name") * is_shopify + names.all_matching(_free(table, roles), names.BASKET)
    _settle(table, roles, "basket", baskets[:1])
    ids = names.all_matching(_filled(table, roles), names.EVENT_ID)
    _settle(table, roles, "event_id", [column for column in ids if _tells_rows_apart(table, [column])][:1])


def _event_columns(table: Table, columns: list[str]) -> list[str]:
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
    columns = [column for column in _filled(table, roles) if not _like([column], _NOT_EVENT_TIMES)]
    is_named = {column: names.is_date(column) or names.plain(column).endswith("time") for column in columns}
    return [c for c in columns if are_dates(table.frame[c]) or (is_named[c] and holds_times(table.frame[c]))]


def _position_columns(table: Table, roles: Roles) -> list[str]:
    """A place in a list of results repeats for a user, whereas a place in their history does not."""
    owner = [user] if (user := roles.get("user")) else []
    named = names.all_matching(_filled(table, roles), names.POSITION)
    return [c for c in named if _holds_values(table.frame[c]) and _tells_rows_apart(table, [*owner, c])][:1]


def _tells_rows_apart(table: Table, columns: list[str]) -> bool:
    """Rows that were sent twice are equal in every column."""
    rows = table.frame.drop_nulls(columns)
    return rows.n_unique(columns) >= 0.9 * rows.n_unique()


def find_pair(table: Table) -> tuple[str, str] | None:
    """The user and item columns alone, as ingest would take them."""
    if not table.has_header:
        _refuse_row_numbers(table, "Remove them, or add a header that names 'user' and 'item'.")
        return (table.columns[0], table.columns[1]) if table.frame.width >= 2 else None
    user, item = (
        only(table, found, role, f"Name the right one {role!r}.")
        for role, found in (("user", names.matching(table.columns, names.USER)), ("item", _item_columns(table.columns)))
    )
    return (user, item) if user and item else None


def _item_columns(columns: list[str]) -> list[str]:
    others = [column for column in columns if column not in names.all_matching(columns, names.USER)]
    named = names.matching(others, names.TITLE[:1] + names.NAMED_ITEM + names.TITLE[1:])
    return names.matching(others, names.ITEM) or _like(others, _OTHER_ID) or named


def _holds_values(cells: pl.Series) -> bool:
    cells = cells.head(1000)
    return bool(
        (parse_numbers(cells, True).is_not_null() | is_gap(cells) | cells.str.to_lowercase().is_in(list(THUMBS))).all()
    )


def holds_times(cells: pl.Series) -> bool:
    cells = cells.drop_nulls().head(1000)
    return cells.str.contains(r"^\d{8,}|^\d+[-/.]\d+[-/.]\d+").sum() > len(cells) / 2 or are_dates(cells)


def _refuse_unnamed(table: Table, role: str) -> None:
    if not names.matching(table.columns, names.ITEM):
        _refuse_wide(table)
    remedy = "Name the columns with --user-column, --item-column and --rating-column."
    if role == "user" and (baskets := names.matching(table.columns, names.BASKET)):
        remedy = f"Join the customers to it, or let each basket stand for a user with --user-column {baskets[0]}."
    raise InputError(f"{table.name}: none of the columns {listed(table.columns)} is known to hold the {role}. {remedy}")


def refuse_possible_ratings(table: Table, columns: list[str], remedy: str) -> None:
    """Taking ratings for purchases would learn every dislike as interest."""
    for column in columns:
        unrelated = names.ends_in_id(column) or names.plain(column).endswith(("id", *_NOT_RATINGS))
        cells = table.frame[column]
        if not unrelated and _holds_values(cells) and not is_gap(cells).all() and not holds_times(cells):
            raise InputError(f"{table.name}: is column {column!r} a rating? {remedy}")


def _refuse_wide(table: Table) -> None:
    others = table.columns[1:50]
    if (
        len(others) > 2
        and not names.matching(others, names.RATING)
        and all(_holds_values(table.frame[c]) for c in others)
    ):
        raise InputError(
            f"{table.name} looks like a wide user-by-item matrix. Reshape it to one row for each rating, as "
            "pandas.melt does; or, if it has that shape, give --user-column, --item-column and --rating-column."
        )


def count_rows(cells: pl.Series) -> bool:
    """Whether these are 0, 1, 2 and so on, or 1, 2, 3."""
    steps = cells.cast(pl.Int64, strict=False).diff().slice(1)
    return len(cells) > 1 and cells[0] in ("0", "1") and steps.eq_missing(1).all()


def _refuse_row_numbers(table: Table, remedy: str) -> None:
    if table.frame.width > 2 and len(table) >= _CLEARLY_COUNTED and count_rows(table.frame[:1000, 0]):
        raise InputError(f"{table.name} has no header, and its first column may be row numbers. {remedy}")


def _refuse_unknown_header(table: Table) -> None:
    """Over ids that are words, a header shows only by its own words never coming again."""
    ids = table.frame[:, :2]
    if len(ids) < 2 or any(not cells[0] or re.search(r"\d", cells[0]) or cells[0] in cells[1:] for cells in ids):
        return
    user_share, item_share = (cells.is_unique().to_numpy().mean() for cells in ids)
    if user_share * item_share < _BY_CHANCE:
        raise InputError(
            f"{table.place(0)} may be a header: {listed(ids.row(0))} occur nowhere else. If it is, give those names to "
            "--user-column and --item-column; if it is data, give --user-column 1."
        )


def _by_position(table: Table, roles: Roles) -> None:
    """User, item, rating, time, as MovieLens has them."""
    if table.frame.width < 2 or (table.frame.width > 4 and not {"user", "item"} <= roles.keys()):
        _refuse_wide(table)
        first = [cell or "" for row in table.frame[:1].rows() for cell in row]
        raise InputError(
            f"{table.name} has no header, and begins {listed(first)}. "
            "Expected user, item, rating and time; add a header, or number the columns with --user-column and so on."
        )
    if not roles.keys() & {"user", "item"}:
        _refuse_row_numbers(table, "Remove them, or give --user-column 1 if they are the users.")
        _refuse_unknown_header(table)
    for role in ("user", "item"):
        _settle(table, roles, role, _free(table, roles)[:1])
        if role not in roles:
            _refuse_unnamed(table, role)
    _settle(table, roles, "event", _event_columns(table, _free(table, roles))[:1])
    times = [column for column in _free(table, roles) if holds_times(table.frame[column])]
    others = [column for column in _free(table, roles) if column not in times]
    if len(others) > 1 and table.frame.width == 4 and not roles.keys() & {"rating", "time"}:
        times = [others.pop()]
        if table.frame[times[0]].n_unique() <= 21 and parse_numbers(table.frame[times[0]], True).abs().le(100).all():
            _refuse_wide(table)
    _settle(table, roles, "time", times)
    _settle(table, roles, "rating", others)
