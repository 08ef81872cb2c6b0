"""A table of text cells that knows which file and row each came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame  # text without surrounding spaces, null for an empty cell; no blank rows
    has_header: bool  # if not, the names say nothing: column_1, column_2, or what a library made up
    origins: pl.DataFrame  # for each row: `part`, a position in `parts`, and `row`, counted from 1
    parts: tuple[str, ...]
    decimal_comma: bool = False  # whether 1,234 is more likely a fraction than a thousand

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def place(self, row: int) -> str:
        part, number = self.origins.row(row)
        return f"{self.parts[part]}, row {number:,}"

    def keep(self, rows: pl.Series) -> Table:
        return replace(self, frame=self.frame.filter(rows), origins=self.origins.filter(rows))

    def refuse(self, column: str, bad: pl.Series, problem: str) -> None:
        """Stop at the first marked row, showing its value, which `problem` goes on to describe."""
        if count := int(bad.sum()):
            row = bad.arg_true()[0]
            value = self.frame[column][row]
            shown = "the empty cell" if value is None else repr(value[:80])
            others = f" ({count:,} rows are like this.)" if count > 1 else ""
            raise InputError(f"{self.place(row)}: {shown} in column {column!r} {problem}{others}")

    def find(self, wanted: str) -> str | None:
        """The column of this name in any letter case, or of this number counted from 1."""
        for same in (str, names.label, names.plain):
            if found := [column for column in self.columns if same(column) == same(wanted)]:
                return found[0]
        return self.columns[int(wanted) - 1] if wanted.isdecimal() and 0 < int(wanted) <= self.frame.width else None

    def column(self, wanted: str) -> str:
        if (found := self.find(wanted)) is None:
            raise InputError(f"{self.name} has no column {wanted!r}. Its columns are {listed(self.columns)}.")
        return found

    def ids(self, column: str) -> pl.Series:
        ids = self.frame[column]
        self.refuse(column, ids.is_null(), "is not an id. Fill it in or remove the row.")
        if (ids.str.len_bytes() > limits.ID_LENGTH).any():
            too_long = ids.str.len_chars() > limits.ID_LENGTH
            self.refuse(column, too_long, f"is longer than an id may be ({limits.ID_LENGTH:,} characters).")
        rounded = ids.str.contains(r"^\d([.,]\d+)?[eE]\+[1-9]\d$")
        self.refuse(column, rounded, "is a long id that was rounded as a number. Export the column as text.")
        return ids


def listed(texts: Sequence[str] | pl.Series, most: int = 12) -> str:
    return ", ".join(repr(text[:60]) for text in texts[:most]) + (", ..." if len(texts) > most else "")
