"""A file, or a range of one, as tables of bounded size. Its content decides its format."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.databases import refuse_sqlite_file
from dwpz.io.formats import records, typed
from dwpz.io.formats.delimited import Cells, read_cells
from dwpz.io.formats.dialect import BETWEEN_IDS, Dialect, find_dialect
from dwpz.io.formats.files import File, Keys
from dwpz.io.formats.header import SAMPLE_ROWS, find_layout
from dwpz.io.formats.packing import ZIP, on_disk, packing_ratio, peeked, unpacked
from dwpz.io.formats.text import WINDOW_BYTES, Decoder, blocks, narrowed, row_start, wide_encoding
from dwpz.io.formats.tidying import column_names, tidied, without_non_data
from dwpz.io.table import Reading, Table

_PARQUET, _SHEETS = b"PAR1", (ZIP, b"\xd0\xcf\x11\xe0")
_PADDING = {b" ", b"\t", b'"', b"\v", b"\f"}
_HEAD_BYTES = 2**18
_ROW_BYTES = 8  # a guess, for formats whose rows cannot be counted cheaply


@dataclass(frozen=True)
class Span:
    """Rows of a Parquet file, or bytes of a text file. Each cut moves on to the start of the next row."""

    file: File
    start: int = 0
    stop: int | None = None

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def keys(self) -> Keys:
        return self.file.keys

    def tables(self, reading: Reading) -> Iterator[Table]:
        """Rows of text are numbered from the span's start, as those above it have not been counted."""
        content = _Content(self.file, reading)
        if content.head.startswith(_PARQUET):
            with on_disk(self.file, content.chunks if content.is_packed else None) as path:
                yield from _read_parquet(self, path, reading)
        elif content.head.startswith(_SHEETS):
            yield from _read_sheet(self.name, content.whole(), reading)
        else:
            yield from _read_text(self, content, reading)

    def rows_above(self, reading: Reading) -> int:
        """What to add to a row's number. It takes a pass over the text above, so it is for errors alone."""
        if not self.start or (content := _Content(self.file, reading)).head.startswith(_PARQUET):
            return 0
        row, rows = content.row, 0
        for block in blocks(self.name, self.file.chunks(0, content.row_after(self.start)), reading.block_bytes, row):
            parts = block.split(b'"')
            outside = b"".join(parts[::2]) if row and len(parts) % 2 else block
            rows += outside.count(b"\n") or outside.count(b"\r")
        return rows


def split(file: File, reading: Reading, rows: int) -> tuple[list[Span], int]:
    """Spans of about this many rows, and about how many the file has."""
    content = _Content(file, reading)
    if content.head.startswith(_PARQUET) and file.path and not content.is_packed:
        with typed.reading(file.name, "Parquet"):
            length = total = _scan_parquet(file.path).select(pl.len()).collect().item()
    elif content.head.startswith((_PARQUET, *_SHEETS)):
        return [Span(file)], file.size // _ROW_BYTES
    else:
        ends = content.head.count(b"{") if content.is_array else content.head.count(b"\n") or content.head.count(b"\r")
        length = file.size
        growth = (packing_ratio(file) if content.is_packed else 1) / (2 if content.wide else 1)
        total = int(length * growth * ends / max(len(content.head), 1))
        if content.is_packed or content.wide or content.is_array or file.piped:
            return [Span(file)], total
        rows = min(rows, max(1, total * limits.PIECE_BYTES // max(length, 1)))
    count = max(1, round(total / rows))
    cuts = [length * part // count for part in range(count)]
    return [Span(file, start or 0, stop) for start, stop in pairwise([*cuts, None])], total


class _Content:
    """A file that has been opened far enough to tell its format."""

    def __init__(self, file: File, reading: Reading) -> None:
        chunks, self.is_packed = unpacked(file)
        self.file, self.wide = file, None
        self.dialect: Dialect | None = None
        self.head, self.chunks = peeked(chunks, _HEAD_BYTES)
        refuse_sqlite_file(file.name, self.head)
        if self.head.startswith((_PARQUET, *_SHEETS)):
            return
        if wide := wide_encoding(self.head, reading.encoding):
            self.head, self.chunks = peeked(narrowed(file.name, self.chunks, wide), _HEAD_BYTES)
        self.wide, head = wide, self.head.removeprefix(codecs.BOM_UTF8)
        self.is_array, self.is_lines = bool(records.ARRAY.match(head)), bool(records.LINES.match(head))
        if not self.is_array and not self.is_lines:
            cut = max(head.rfind(b"\n", 0, _HEAD_BYTES), head.rfind(b"\r", 0, _HEAD_BYTES))
            sample = Decoder(file.name, reading.encoding)(head[:cut] if len(head) >= _HEAD_BYTES else head, 0)
            self.dialect = find_dialect(file.name, sample.decode(), reading)

    @property
    def row(self) -> re.Pattern[bytes] | None:
        return self.dialect.row if self.dialect else None

    def whole(self) -> bytes:
        content = bytearray()
        for chunk in self.chunks:
            content += chunk
            limits.refuse_unpacked(self.file.name, self.file.size, len(content))
        return bytes(content)

    def row_after(self, place: int) -> int:
        """Where the first row past this byte begins. The spans on both sides of a cut find the same one."""
        while window := b"".join(self.file.chunks(place, place + WINDOW_BYTES)):
            if (start := row_start(window, self.row)) is not None:
                return place + start
            place += max(len(window) - 1, 1)
        return self.file.size


def _scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _read_parquet(span: Span, path: Path, reading: Reading) -> Iterator[Table]:
    with typed.reading(span.name, "Parquet"):
        scan = _scan_parquet(path)
        header, total = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
        titles, has_header = column_names(span.name, header, len(header))
        wanted = [place for place, title in enumerate(titles) if names.label(title) in reading.columns]
        if is_narrowed := has_header and 0 < len(wanted) < len(header):
            scan, header = scan.select(pl.nth(wanted)), [header[place] for place in wanted]
        row_bytes = max(2 * len(header), 0 if is_narrowed else path.stat().st_size // max(total, 1), 1)
        step, stop = max(1, reading.block_bytes // row_bytes), total if span.stop is None else span.stop
        for start in range(span.start, max(stop, span.start + 1), step):
            frame = scan.slice(start, min(step, stop - start)).collect()
            rows = pl.int_range(start + 1, start + 1 + len(frame), eager=True)
            yield tidied(span.name, frame.get_columns(), header, rows, reading)


def _read_sheet(name: str, raw: bytes, reading: Reading) -> Iterator[Table]:
    frame, notes = typed.read_sheet(name, raw)
    if layout := find_layout(frame.head(SAMPLE_ROWS).fill_null("").rows(), reading.hints):
        first = layout.start + (layout.header is not None)
        rows = pl.int_range(first + 1, len(frame) + 1, eager=True)
        table = tidied(
            name, frame.slice(first).get_columns(), layout.header, rows, replace(reading, columns=frozenset())
        )
        yield without_non_data(replace(table, notes=notes + layout.notes(name)), True, True)


def _read_text(span: Span, content: _Content, reading: Reading) -> Iterator[Table]:
    name, dialect, decode = span.name, content.dialect, Decoder(span.name, reading.encoding)
    reading = replace(reading, columns=frozenset())  # every column of text is parsed anyway

    def finished(table: Table, cells: Cells) -> Table:
        if table.bad is not None:
            table.bad.extend(cells.bad)
        return replace(table, encoding=decode.used, last_row=cells.last_row)

    def of_records(cells: Cells) -> Table:
        table = tidied(name, cells.frame.get_columns(), cells.frame.columns, cells.rows, reading)
        return finished(replace(table, has_header=True, is_sparse=True), cells)

    if content.is_array:
        yield from map(of_records, records.read_array(name, decode(content.whole(), 0).decode()))
        return
    if not dialect and not content.is_lines:
        if len(content.head) >= _HEAD_BYTES:
            raise InputError(f"{name} has no cells in its first {SAMPLE_ROWS} rows. Check the export that wrote it.")
        return
    chunks, rows = content.chunks, 0
    if span.start or span.stop is not None:
        chunks = span.file.chunks(
            span.start and content.row_after(span.start), span.stop and content.row_after(span.stop)
        )
    cut = blocks(name, chunks, reading.block_bytes, content.row)
    for index, (raw, following) in enumerate(pairwise(chain(cut, [None]))):
        block, is_first = decode(raw or b"", rows), not index and not span.start
        if dialect:
            table, cells = _of_delimited(name, block, dialect, rows, is_first, reading)
            yield finished(without_non_data(table, is_first, following is None and span.stop is None), cells)
        elif (cells := records.read_lines(name, block, rows, reading.skip_bad_rows)).frame.width or any(
            map(len, cells.bad)
        ):
            yield of_records(cells)
        rows = cells.last_row


def _of_delimited(
    name: str, block: bytes, dialect: Dialect, rows: int, is_first: bool, reading: Reading
) -> tuple[Table, Cells]:
    layout = dialect.layout
    if is_first:
        block, rows = block.split(b"\n", dialect.lines_above)[-1], layout.start
    cells = read_cells(name, block, dialect, rows, reading.skip_bad_rows)
    below = int(is_first and layout.header is not None)
    frame, header = cells.frame.slice(below), layout.header
    is_bare = (
        cells.is_regular
        and block.isascii()
        and not any(mark in block for mark in _PADDING - {dialect.separator.encode()})
    )
    if dialect.sequences:
        ids = frame.to_series().str.strip_chars(" \t,;").str.replace_all(BETWEEN_IDS, " ").str.split(" ")
        frame, header = pl.DataFrame({"user": ids.list.first(), "item": ids.list.slice(1)}), ["user", "item"]
    table = tidied(name, frame.get_columns(), header, cells.rows.slice(below), reading, is_bare)
    return replace(table, decimal_comma=dialect.separator == ";", notes=layout.notes(name)), cells
