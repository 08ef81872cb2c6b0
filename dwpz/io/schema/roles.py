"""Which column of a ratings table is the user, the item, the rating and the time."""

import re
from dataclasses import dataclass, fields

import polars as pl

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.options import ReadOptions
from dwpz.io.table import Table, listed
from dwpz.io.values import YES_NO, is_gap, parse_numbers

THUMBS = (
    YES_NO
    | dict.fromkeys(["up", "thumbs up", "thumbs_up", "thumbsup", "like", "liked", "y", "t", "👍"], 1.0)
    | dict.fromkeys(["down", "thumbs down", "thumbs_down", "thumbsdown", "dislike", "disliked", "n", "f", "👎"], 0.0)
)
_NOT_RATINGS = ("price", "amount", "total", "cost", "revenue", "year", "age", "zip", "duration", "position")
_EVENTS = "review|rating|order|transaction|invoice|purchase|session|event|interaction|row|record|store|shop"
_OTHER_ID = rf"(?!({_EVENTS})id$).+id"
_OTHER_RATING = r"(?!.*(average|avg|mean|imdb|content)).*rating"
_CLEARLY_COUNTED = 10  # rows
_BY_CHANCE = 0.01  # the share of rows of data that may look as much like a header


@dataclass(frozen=True)
class Roles:
    user: str
    item: str
    rating: str | None
    count: str | None
    time: str | None

    def __str__(self) -> str:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return ", ".join(f"{role} = {column}" for role, column in columns.items() if column)


def only(table: Table, found: list[str], role: str, remedy: str) -> str | None:
    if len(found) > 1:
        raise InputError(f"{table.name}: the {role} could be any of the columns {listed(found)}. {remedy}")
    return found[0] if found else None


def find_roles(table: Table, options: ReadOptions) -> Roles:
    given = {field.name: getattr(options, f"{field.name}_column") for field in fields(Roles)}
    roles = {role: _given(table, role, wanted) for role, wanted in given.items() if wanted is not None}
    if len({column for column in roles.values() if column}) < sum(map(bool, roles.values())):
        raise InputError(f"{table.name}: one column was given two roles. Name a different column in each option.")
    if roles.get("count"):
        if roles.get("rating"):
            raise InputError("Give --rating-column or --count-column, not both.")
        roles["rating"] = None
    (_by_name if table.has_header else _by_position)(table, roles)
    return Roles(roles["user"] or "", roles["item"] or "", roles.get("rating"), roles.get("count"), roles.get("time"))


def _given(table: Table, role: str, wanted: str) -> str | None:
    return None if role not in ("user", "item") and str(wanted).lower() == "none" else table.column(str(wanted))


def _free(table: Table, roles: dict[str, str | None]) -> list[str]:
    return [column for column in table.columns if column not in roles.values()]


def _by_name(table: Table, roles: dict[str, str | None]) -> None:
    def settle(role: str, found: list[str]) -> None:
        if role not in roles and (column := only(table, found, role, f"Choose one with --{role}-column.")):
            roles[role] = column

    def like(pattern: str) -> list[str]:
        return [column for column in _free(table, roles) if re.fullmatch(pattern, names.plain(column))]

    for role, tiers in ("user", names.USER), ("rating", names.RATING), ("time", names.TIME):
        settle(role, names.matching(_free(table, roles), tiers))
    if "user" in roles:
        settle("item", _item_columns(_free(table, roles)))
    for role in ("user", "item"):
        if role not in roles:
            _refuse_wide(table)
            raise InputError(
                f"{table.name}: none of the columns {listed(table.columns)} is known to hold the {role}. "
                "Name the columns with --user-column, --item-column and --rating-column."
            )
    settle("rating", like(_OTHER_RATING))
    settle("time", like(".*timestamp"))
    if not roles.get("rating"):
        settle("count", names.matching(_free(table, roles), names.COUNT))
    if "rating" not in roles and not roles.get("count"):
        counts = names.all_matching(table.columns, names.COUNT) if "count" in roles else []  # the user declined them
        _refuse_possible_ratings(table, [column for column in _free(table, roles) if column not in counts])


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
    ids = [column for column in others if re.fullmatch(_OTHER_ID, names.plain(column))]
    return names.matching(others, names.ITEM) or ids or names.matching(others, names.TITLE)


def _holds_values(cells: pl.Series) -> bool:
    cells = cells.head(1000)
    return bool(
        (parse_numbers(cells, True).is_not_null() | is_gap(cells) | cells.str.to_lowercase().is_in(list(THUMBS))).all()
    )


def _refuse_possible_ratings(table: Table, columns: list[str]) -> None:
    """Taking ratings for clicks would learn every dislike as interest."""
    for column in columns:
        unrelated = names.ends_in_id(column) or names.plain(column).endswith(("id", *_NOT_RATINGS))
        if not unrelated and _holds_values(table.frame[column]) and not holds_times(table.frame[column]):
            raise InputError(
                f"{table.name}: is column {column!r} a rating? Say so with --rating-column, use --count-column if it "
                "counts clicks or purchases, or use --rating-column none to take each row as one click."
            )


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


def holds_times(cells: pl.Series) -> bool:
    cells = cells.drop_nulls().head(1000)
    return cells.str.contains(r"^\d{8,}|^\d+[-/.]\d+[-/.]\d+").sum() > len(cells) / 2


def _refuse_row_numbers(table: Table, remedy: str) -> None:
    if table.frame.width > 2 and len(table) >= _CLEARLY_COUNTED and table.frame[0, 0] in ("0", "1"):
        steps = table.frame[:, 0].cast(pl.Int64, strict=False).diff().slice(1)
        if steps.eq_missing(1).all():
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


def _by_position(table: Table, roles: dict[str, str | None]) -> None:
    """User, item, rating, time, as MovieLens has them."""
    if table.frame.width < 2 or (table.frame.width > 4 and not {"user", "item"} <= roles.keys()):
        _refuse_wide(table)
        raise InputError(
            f"{table.name} has no header, and begins {listed(table.frame.head(1).fill_null('').row(0))}. "
            "Expected user, item, rating and time; add a header, or number the columns with --user-column and so on."
        )
    if not roles.keys() & {"user", "item"}:
        _refuse_row_numbers(table, "Remove them, or give --user-column 1 if they are the users.")
        _refuse_unknown_header(table)
    for role in ("user", "item"):
        if role not in roles:
            roles[role] = _free(table, roles)[0]
    times = [column for column in _free(table, roles) if holds_times(table.frame[column])]
    others = [column for column in _free(table, roles) if column not in times]
    if len(others) > 1 and table.frame.width == 4 and not roles.keys() & {"rating", "time"}:
        times = [others.pop()]
        if table.frame[times[0]].n_unique() <= 21 and parse_numbers(table.frame[times[0]], True).abs().le(100).all():
            _refuse_wide(table)
    for role, found in ("time", times), ("rating", others):
        if role not in roles:
            roles[role] = only(table, found, role, f"Choose one with --{role}-column.")
