"""A table of text cells that knows which file and row each came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.ids import Spelling, respelled, without_exponents

BAD_ROWS = pl.Schema({"file": pl.String, "row": pl.Int64, "problem": pl.String, "text": pl.String})
# 9.78032E+12, 1.2e18, or a float of over 15 digits. A code such as 12E34 is none.
_ROUNDED = r"^-?\d+([.,]\d+)?[eE]\+\d+$|^-?\d\.\d+[eE][1-9]\d$|^-?(9\d{15}|\d{17,})\.0$"


class RowError(InputError):
    """A fault in one row. A reader that began in the middle of a file can still mend its number."""

    def __init__(self, file: str, row: int, problem: str, skippable: bool = False) -> None:
        super().__init__(file, row, problem, skippable)
        self.file, self.row, self.problem, self.skippable = file, row, problem, skippable

    def __str__(self) -> str:
        return f"{self.file}, row {self.row:,}: {self.problem}"


@dataclass(frozen=True)
class Reading:
    """What the reader of a file knows beforehand."""

    hints: tuple[str, ...] = ()  # column names that the user gave; they help to find the header
    encoding: str | None = None  # for text that is not Unicode
    one_column: bool = False  # lines are split only under a header that names several columns
    sequences: bool = False  # a line may be a user and then any number of items
    skip_bad_rows: bool = False
    block_bytes: int = 2**23  # about how much of a file makes one table
    columns: frozenset[str] = frozenset()  # if any, the labels of the only columns that are needed
    numeric: frozenset[str] = frozenset()  # labels of columns that may stay numbers or dates if they come so


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame  # text without surrounding spaces, null for an empty cell; no blank rows
    has_header: bool  # if not, the names say nothing: column_1, column_2, or what a library made up
    origins: pl.DataFrame  # for each row: `part`, a position in `parts`, and `row`, counted from 1
    parts: tuple[str, ...]
    decimal_comma: bool = False  # whether 1,234 is more likely a fraction than a thousand
    lists: frozenset[str] = frozenset()  # columns that the format itself says are lists; | joins their entries
    is_sparse: bool = False  # as in JSON, a column with no values may be missing
    encoding: str | None = None  # if the text was not Unicode
    notes: tuple[str, ...] = ()  # what reading had to decide
    last_row: int = 0  # the number of the last row of text that was read for this table, blank or not
    bad: list[pl.DataFrame] | None = None  # BAD_ROWS, if they are to be gathered rather than refused

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def origin(self, row: int) -> tuple[str, int]:
        part, number = self.origins.row(row)
        return self.parts[part], number

    def place(self, row: int) -> str:
        return "{}, row {:,}".format(*self.origin(row))

    def keep(self, rows: pl.Series) -> Table:
        return replace(self, frame=self.frame.filter(rows), origins=self.origins.filter(rows))

    def head(self, rows: int) -> Table:
        return replace(self, frame=self.frame.head(rows), origins=self.origins.head(rows))

    def refuse(self, column: str, bad: pl.Series, problem: str) -> None:
        """Stop at the first marked row, showing its value, which `problem` goes on to describe; or gather them all."""
        if not (count := int(bad.sum())):
            return
        if self.bad is None:
            row = bad.arg_true()[0]
            value = self.frame[column][row]
            shown = "the empty cell" if value is None else repr(str(value)[:80])
            others = f" (At least {count:,} rows are like this.)" if count > 1 else ""
            raise RowError(*self.origin(row), f"{shown} in column {column!r} {problem}{others}", skippable=True)
        faulty = self.keep(bad.fill_null(False))
        value = pl.format("'{}'", pl.nth(self.columns.index(column)).cast(pl.String).str.head(80))
        found = faulty.frame.select(
            file=pl.Series(self.parts).gather(faulty.origins["part"]),
            row=faulty.origins["row"],
            problem=value.fill_null("the empty cell") + f" in column {column!r} {problem}",
            text=pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator=","),
        )
        self.bad.append(found)

    def bad_rows(self) -> tuple[pl.DataFrame, pl.Series]:
        """Those that were gathered, each with its first fault; and which of this table's rows are among them."""
        bad = pl.concat([pl.DataFrame(schema=BAD_ROWS), *(self.bad or ())])
        if bad.is_empty():
            return bad, pl.repeat(False, len(self), eager=True)
        bad = bad.unique(["file", "row"], keep="first").sort("file", "row")
        own = pl.select(file=pl.Series(self.parts).gather(self.origins["part"]), row=self.origins["row"])
        return bad, own.join(bad, on=["file", "row"], how="left", maintain_order="left")["problem"].is_not_null()

    def find(self, wanted: str) -> str | None:
        """The column of this name in any letter case, or of this number counted from 1."""
        for same in (str, names.label, names.plain):
            if found := [column for column in self.columns if same(column) == same(wanted) != ""]:
                return found[0]
        is_number = wanted.isdecimal() and len(wanted) < 9 and 0 < int(wanted) <= self.frame.width
        return self.columns[int(wanted) - 1] if is_number else None

    def column(self, wanted: str) -> str:
        if (found := self.find(wanted)) is None:
            raise InputError(f"{self.name} has no column {wanted!r}. Its columns are {listed(self.columns)}.")
        return found

    def ids(
        self, column: str, spelling: Spelling = "plain", case: str | None = None, *, gaps: bool = False
    ) -> pl.Series:
        ids = self.frame[column]
        if not gaps:
            self.refuse(column, ids.is_null(), "is not an id. Fill it in or remove the row.")
        if (ids.str.len_bytes() > limits.ID_LENGTH).any():
            too_long = ids.str.len_chars() > limits.ID_LENGTH
            self.refuse(column, too_long, f"is longer than an id may be ({limits.ID_LENGTH:,} characters).")
        if ids.str.contains_any([".", "+"]).any():
            if (rounded := ids.str.contains(_ROUNDED)).any():
                ids = without_exponents(ids)
                rounded = ids.str.contains(_ROUNDED)
            self.refuse(column, rounded, "is a long id that was rounded as a float. Export the column as text.")
        elif spelling == "plain":
            spelling = "written"  # the same here, and it saves a pass
        return respelled(ids, spelling, case)


def listed(texts: Sequence[str] | pl.Series, most: int = 12) -> str:
    return ", ".join(repr(text[:60]) for text in texts[:most]) + (", ..." if len(texts) > most else "")
