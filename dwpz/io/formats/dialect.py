"""How a delimited file is laid out, judged from its first lines."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from dwpz.io import limits
from dwpz.io.formats.header import NUMBER, SAMPLE_ROWS, TableLayout, find_layout, known_names

COLONS = "\x1f"  # stands in for "::", as parsers take one character
UNSEPARATED = "\x1e"  # occurs in no file, so each line is one cell
BETWEEN_IDS = r"[\t,;] *| +"
_SEPARATORS = COLONS + "\t;,|"  # from the least likely to occur inside a cell


@dataclass(frozen=True)
class Dialect:
    separator: str
    layout: TableLayout
    lines_above: int = 0  # before the header, or the data
    padded: bool = False  # spaces come before quotes, which polars would then keep
    sequences: bool = False  # each line is a user and then their items

    @property
    def row(self) -> re.Pattern[bytes]:
        """One row as RFC 4180 has it, or with \\" for a quote."""
        separator = re.escape("::" if self.separator == COLONS else self.separator)
        cell = rf'(?: *"(?:[^"\\]++|""|\\"(?!{separator}|[\r\n])|\\)*+"|(?:(?!{separator})[^"\r\n])*+)'
        return re.compile(rf"(?:{cell}{separator}){{{self.layout.width - 1}}}{cell}[\r\n]++".encode())


@lru_cache(2)  # planning, sampling and reading each open the file
def find_dialect(name: str, sample: str, hints: tuple[str, ...], one_column: bool, sequences: bool) -> Dialect | None:
    """None if the sample has no cells."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_LENGTH))
    lines = [line for line in sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    if sequences and _are_sequences(lines):
        return Dialect(UNSEPARATED, TableLayout(0, 1, None), sequences=True)
    separator = _separator([line[:500].replace("::", COLONS) for line in lines], hints, one_column)
    sample = sample.replace("::", COLONS) if separator == COLONS else sample
    rows, line_ends = _first_rows(sample, separator)
    if (layout := find_layout(rows, hints)) is None:
        return None
    limits.refuse_columns(name, layout.width)
    padded = re.search(rf'{re.escape(separator)} +"[^"{re.escape(separator)}]', sample[:20_000])
    return Dialect(separator, layout, line_ends[layout.start], bool(padded))


def _are_sequences(lines: list[str]) -> bool:
    """Lines of ids, of many lengths, that each begin with a new one. A table with one damaged row has two lengths."""
    rows = [re.split(BETWEEN_IDS, line.strip(" \t,;"), maxsplit=200)[:200] for line in lines]
    if not rows or not all(re.fullmatch(r"[A-Za-z_]*\d[\w-]*", cell) for row in rows for cell in row[:50]):
        return False
    is_long = max(map(len, rows)) > 5  # else a table's last cells may just be empty
    lengths = {len(re.split(BETWEEN_IDS, line.strip(" \t,;" if is_long else " "))) for line in lines}
    return len({row[0] for row in rows}) == len(rows) and len(lengths) > (1 if is_long else 2)


def _separator(lines: list[str], hints: Sequence[str], one_column: bool) -> str:
    """Sniff the header if there is one, since cells may hold other separators; else the rows."""
    headers = [line for line in lines[:30] if known_names(re.split(f"[{_SEPARATORS}]", line), hints) >= 2]
    if one_column:  # a pipe may be part of an id, such as user|17
        headers += [line for line in lines[:1] if "|" not in line and known_names(re.split("[\t;,]", line), hints)]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for text in headers if one_column else [*headers, "\n".join(lines[:20]), "\n".join(lines[-5:]), *lines[::-1]]:
        with suppress(csv.Error):
            return sniffer.sniff(re.sub(r"\"[^\"\n]*\"|['\"]", "x", text), _SEPARATORS).delimiter
    return " " if not one_column and _are_spaced([line.split() for line in lines], hints) else UNSEPARATED


def _are_spaced(rows: list[list[str]], hints: Sequence[str]) -> bool:
    """Titles hold spaces too, so it takes a header, or rows of one length that end in numbers."""
    if not rows or len(rows[-1]) < 2:
        return False
    are_alike = all(len(row) == len(rows[-1]) and NUMBER.fullmatch(row[-1]) for row in rows[1:] or rows)
    return are_alike or known_names(rows[0], hints) > max(1, len(rows[0]) / 2)


def _first_rows(sample: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The leading rows, and the count of lines above each."""
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    rows, line_ends = [], [0]
    with suppress(csv.Error):  # reported, with its row, when the whole file is read
        for row in islice(reader, SAMPLE_ROWS):
            rows.append(row)
            line_ends.append(reader.line_num)
    return rows or [[line[:100]] for line in sample.split("\n", 1)[:1]], line_ends
