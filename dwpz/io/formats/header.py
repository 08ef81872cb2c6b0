"""Where a grid of cells begins, and whether its first row names the columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import multimode

from dwpz.io import names

SAMPLE_ROWS = 100
_TITLE_ROWS = 30  # how far down a header may be
NUMBER = re.compile(r"[-+]?[.,]*\d[\d.,]*([eE][-+]\d+)?")
INDEX = re.compile(r"unnamed: 0(\.\d+)?|index|__index_level_0__|level_0|\.\.\.1|#")  # names of row numbers
_UNIT = re.compile(
    r"[-\u2013\u2014]+|\(.*\)|\[.*\]|[$€£¥%#°][cf]?|usd|eur|gbp|[km]?g|[ckm]?m|ml|lbs?|pcs|sec|min|days|years|stars",
    re.IGNORECASE,
)
_PLACEHOLDERS = ("column_", 0), ("column_", 1), ("V", 1), ("X", 1), ("_c", 0), ("Column", 1)


@dataclass(frozen=True)
class TableLayout:
    start: int  # rows above the header, or above the data if there is no header
    width: int
    header: list[str] | None

    def notes(self, name: str) -> tuple[str, ...]:
        return (f"{name}: the table starts at row {self.start + 1}",) if self.start else ()


def known_names(cells: Sequence[str], hints: Sequence[str]) -> int:
    """How many cells are usual column names, or names that the user gave in options."""
    hinted = {names.plain(hint) for hint in hints if not hint.isdigit()}
    return sum(names.is_known(cell) or names.plain(cell) in hinted for cell in cells if 0 < len(cell) < 100)


def are_placeholders(header: Sequence[str]) -> bool:
    """The names that polars, R, Spark and Excel make up for columns that have none."""
    return any(
        list(header) == [f"{prefix}{first + place}" for place in range(len(header))] for prefix, first in _PLACEHOLDERS
    )


def are_counted(header: Sequence[str | None]) -> bool:
    """pandas calls columns 0, 1, 2 unless it is given names."""
    return bool(header) and list(header) == [str(place) for place in range(len(header))]


def are_units(row: Sequence[str | None]) -> bool:
    """Such as `-`, `$`, `kg`, `(years)` and `[mg]`."""
    return len(row) > 1 and all(_UNIT.fullmatch(cell) for cell in row if cell)


def find_layout(sample: Sequence[Sequence[str]], hints: Sequence[str]) -> TableLayout | None:
    """None if every row is blank."""
    rows = {place: [cell.strip() for cell in row] for place, row in enumerate(sample)}
    rows = {place: row for place, row in rows.items() if any(row)}
    if not rows:
        return None
    width = max(multimode(map(len, rows.values())))
    start = _first_row(rows, width, hints)
    first, below = rows[start], [row for place, row in rows.items() if place > start]
    return TableLayout(start, len(first), first) if _is_header(first, below, hints) else TableLayout(start, width, None)


def _first_row(rows: dict[int, list[str]], width: int, hints: Sequence[str]) -> int:
    # A row of data may hold words such as "Movie", so the search ends where the table has clearly begun.
    full = [place for place, row in rows.items() if len(row) == width and all(row) and row[0][0] != "#"]
    leading = [place for place in list(rows)[:_TITLE_ROWS] if len(full) < 2 or place <= full[width <= 2]]
    best = max(leading, key=lambda place: known_names(rows[place], hints))
    if known_names(rows[best], hints) >= min(2, width) and not any(NUMBER.fullmatch(cell) for cell in rows[best]):
        return best
    return next((place for place, row in rows.items() if not _is_title(row, width)), next(iter(rows)))


def _is_title(row: list[str], width: int) -> bool:
    """A row that could be damaged data is not a title: skipping it would lose it silently."""
    filled = [cell for cell in row if cell]
    if width == len(row) == 2 and names.is_known(row[1]):  # one column beside a leftover index
        return False
    if len(filled) == 1:
        return width > 1 and not NUMBER.fullmatch(filled[0].removesuffix(":"))  # `12:` heads the rows of item 12
    return len(row) != width and " " in filled[0]


def _is_header(first: list[str], below: list[list[str]], hints: Sequence[str]) -> bool:
    if known_names(first[:1], hints) or known_names(first, hints) >= 2 or not first[0]:
        return True
    if any(NUMBER.fullmatch(cell) for cell in first):
        return False
    if known_names(first, hints) or any(map(names.ends_in_id, first)):
        return True
    if len(first) == 1:  # a list of ids must not lose its first
        return False
    columns = [[cell for cell in column if cell] for column in zip(*below, strict=False)]
    return any(sum(bool(NUMBER.fullmatch(cell)) for cell in column) > 0.9 * len(column) for column in columns)
