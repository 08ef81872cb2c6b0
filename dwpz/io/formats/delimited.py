"""Delimited text to a grid of cells. polars reads a regular file; the csv module reads or faults the others."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.formats.header import NUMBER, SAMPLE_ROWS, Layout, find_layout, known_names

_COLONS = "\x1f"  # stands in for "::", as parsers take one character
_SEPARATORS = _COLONS + "\t;,|"  # from the least likely to occur inside a cell
_FORMS = "Parquet, xlsx, or text in UTF-8, UTF-16 with its byte-order mark, or Windows-1252"
_SAMPLE_BYTES = 2**21
_BATCH_ROWS = 50_000


class _BadRowError(Exception):
    def __init__(self, name: str, row: int, problem: str) -> None:
        self.row, self.message = row, f"{name}, row {row:,}: {problem}"


def as_utf8(name: str, raw: bytes) -> bytes:
    # Judging by one character makes the first encoding that decodes win; on style, UTF-8 loses in small files.
    match = from_bytes(
        raw,
        steps=1,
        chunk_size=1,
        threshold=1e9,
        cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(f"{name} is not {_FORMS}. Save it as one of these.")
    text = str(match)
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}, row {row:,}: there is a zero byte, so the file is damaged or is not {_FORMS}.")
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).encode()


def read_delimited(
    name: str, text: bytes, hints: Sequence[str], one_column: bool
) -> tuple[pl.DataFrame, Layout, str] | None:
    """The cells from the layout's start on, with the separator; None if there are no cells."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_LENGTH))
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore")
    separator = _separator(sample, hints, one_column)
    if separator == _COLONS:
        text, sample = text.replace(b"::", _COLONS.encode()), sample.replace("::", _COLONS)
    rows, line_ends = _first_rows(sample, separator)
    layout = find_layout(rows, hints)
    if layout is None:
        return None
    limits.refuse_above(limits.COLUMNS, layout.width, "columns", name, "A user-by-item matrix needs one row a rating.")
    body = text.split(b"\n", line_ends[layout.start])[-1]
    # polars would keep the quotes of `1, "a"`, and drop those of `"a \"b\""`.
    padded = re.search(rf'{re.escape(separator)} +"[^"{re.escape(separator)}]', sample[:20_000])
    cells = None if padded or b'\\"' in body else _read_regular(body, separator, layout.width)
    if cells is None:
        cells = _read_irregular(name, body, separator, layout)
    if separator == _COLONS:
        cells = cells.select(pl.all().str.replace_all(_COLONS, "::", literal=True))
    return cells, layout, separator


def _separator(sample: str, hints: Sequence[str], one_column: bool) -> str:
    """Sniff the header if there is one, since cells may hold other separators; else the rows."""
    lines = [
        line[:500].replace("::", _COLONS) for line in sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()
    ]
    headers = [line for line in lines[:30] if known_names(re.split(f"[{_SEPARATORS}]", line), hints) >= 2]
    if one_column:  # a pipe may be part of an id, such as user|17
        headers += [line for line in lines[:1] if "|" not in line and known_names(re.split("[\t;,]", line), hints)]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for text in headers if one_column else [*headers, "\n".join(lines[:20]), "\n".join(lines[-5:]), *lines[::-1]]:
        with suppress(csv.Error):
            return sniffer.sniff(re.sub(r"\"[^\"\n]*\"|['\"]", "x", text), _SEPARATORS).delimiter
    if not one_column and _are_spaced([line.split() for line in lines], hints):
        return " "
    return "\x1e"  # occurs in no file, so each line is one cell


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


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(place): pl.String for place in range(width)}


def _read_regular(body: bytes, separator: str, width: int) -> pl.DataFrame | None:
    try:
        cells = pl.read_csv(body, has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    if cells.width != width:
        return None
    if cells[:, -1].has_nulls():  # polars pads a short row silently, so count the separators
        inside = sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
        blank = cells.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
        if body.count(separator.encode()) - inside not in {(width - 1) * (len(cells) - rows) for rows in (0, blank)}:
            return None
    return cells


def _read_irregular(name: str, body: bytes, separator: str, layout: Layout) -> pl.DataFrame:
    quotings: list[dict[str, Any]] = [{}, {"escapechar": "\\"}]
    if separator not in ",;" and not body.startswith(b'"'):  # such files often take a quote as a plain character
        quotings.append({"quoting": csv.QUOTE_NONE})
    faults = []
    for quoting in quotings:
        rows = _checked_rows(name, body, separator, layout, quoting)
        try:
            batches = []
            while batch := list(islice(rows, _BATCH_ROWS)):
                batches.append(pl.DataFrame(batch, _schema(layout.width), orient="row"))
            return pl.concat(batches)
        except _BadRowError as fault:
            faults.append(fault)
            if b'"' not in body:
                break
    # The file's own way of quoting is the one that got furthest; the others stumble on sound rows.
    raise InputError(max(faults, key=lambda fault: fault.row).message)


def _checked_rows(
    name: str, body: bytes, separator: str, layout: Layout, quoting: dict[str, Any]
) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(body), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, **quoting)
    number, width, lines_read = layout.start, layout.width, 0
    try:
        for row in reader:
            number, lines_read = number + 1, reader.line_num
            if len(row) != width and any(cell.strip() for cell in row[width if len(row) > width else 0 :]):
                shown = separator.replace(_COLONS, "::").join(row)[:120]
                raise _BadRowError(
                    name,
                    number,
                    f"{shown!r} has {len(row)} cells, but the table has {width} columns. "
                    "Mend the row, and quote any cell that holds the separator.",
                )
            yield row if len(row) == width else (row + [""] * width)[:width]
    except csv.Error as error:
        shown = body.split(b"\n", lines_read + 1)[lines_read][:120].decode(errors="ignore")
        raise _BadRowError(
            name,
            number + 1,
            f"cannot read {shown!r} ({error}). "
            f"Close each quote, and keep cells under {limits.CELL_LENGTH:,} characters.",
        ) from error
