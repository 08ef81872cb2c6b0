"""Tables that could be read in two ways, and so are not read until an option says which."""

import re

import polars as pl

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.schema.scales import THUMBS
from dwpz.io.schema.times import are_dates
from dwpz.io.table import Table, listed
from dwpz.io.values import is_gap, parse_numbers

_NOT_RATINGS = (
    *("price", "amount", "total", "cost", "revenue", "discount", "tax", "year", "age", "zip", "duration", "position"),
    *("order", "reordered", "number", "dow", "day", "hour", "code"),
)
_CLEARLY_COUNTED = 10  # rows
_BY_CHANCE = 0.01  # the share of rows of data that may look as much like a header


def holds_values(cells: pl.Series) -> bool:
    cells = cells.head(1000)
    return bool(
        (parse_numbers(cells, True).is_not_null() | is_gap(cells) | cells.str.to_lowercase().is_in(list(THUMBS))).all()
    )


def holds_times(cells: pl.Series) -> bool:
    cells = cells.drop_nulls().head(1000)
    return cells.str.contains(r"^\d{8,}|^\d+[-/.]\d+[-/.]\d+").sum() > len(cells) / 2 or are_dates(cells)


def count_rows(cells: pl.Series) -> bool:
    """Whether these are 0, 1, 2 and so on, or 1, 2, 3."""
    steps = cells.cast(pl.Int64, strict=False).diff().slice(1)
    return len(cells) > 1 and cells[0] in ("0", "1") and steps.eq_missing(1).all()


def refuse_unnamed(table: Table, role: str) -> None:
    if not names.matching(table.columns[1:], names.USER + names.ITEM + names.BASKET):
        refuse_wide(table)
    remedy = "Name the columns with --user-column, --item-column and --rating-column."
    if role == "user" and (baskets := names.matching(table.columns, names.BASKET)):
        remedy = f"Join the customers to it, or let each basket stand for a user with --user-column {baskets[0]}."
    raise InputError(f"{table.name}: none of the columns {listed(table.columns)} is known to hold the {role}. {remedy}")


def refuse_possible_ratings(table: Table, columns: list[str], remedy: str) -> None:
    """Taking ratings for purchases would learn every dislike as interest."""
    for column in columns:
        unrelated = names.ends_in_id(column) or names.plain(column).endswith(("id", *_NOT_RATINGS))
        cells = table.frame[column]
        if not unrelated and holds_values(cells) and not is_gap(cells).all() and not holds_times(cells):
            raise InputError(f"{table.name}: is column {column!r} a rating? {remedy}")


def refuse_wide(table: Table) -> None:
    others = table.columns[1:50]
    if (
        len(others) > 2
        and not names.matching(others, names.RATING)
        and all(holds_values(table.frame[c]) for c in others)
    ):
        raise InputError(
            f"{table.name} looks like a wide user-by-item matrix. Reshape it to one row for each rating, as "
            "pandas.melt does; or, if it has that shape, give --user-column, --item-column and --rating-column."
        )


def refuse_row_numbers(table: Table, remedy: str) -> None:
    if table.frame.width > 2 and len(table) >= _CLEARLY_COUNTED and count_rows(table.frame[:1000, 0]):
        raise InputError(f"{table.name} has no header, and its first column may be row numbers. {remedy}")


def refuse_items_first(table: Table) -> None:
    """Amazon's ratings have come in both orders, and without a header."""
    first, second = (cells.head(1000).str.contains(r"^(B0[0-9A-Z]{8}|[0-9]{9}[0-9X])$") for cells in table.frame[:, :2])
    if first.all() and not second.any() and table.frame[:1000, 1].str.contains(r"^A[0-9A-Z]+$").all():
        raise InputError(
            f"{table.name} has no header, and its first column looks like product codes. Give --user-column 2 "
            "--item-column 1 if the item comes first, or --user-column 1 if not."
        )


def refuse_unknown_header(table: Table) -> None:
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
