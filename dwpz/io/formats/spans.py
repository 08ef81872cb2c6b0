"""A file, or a range of one, as tables of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats import records, typed
from dwpz.io.formats.delimited import Cells, read_cells
from dwpz.io.formats.dialect import BETWEEN_IDS, Dialect
from dwpz.io.formats.files import File, Keys
from dwpz.io.formats.header import SAMPLE_ROWS, find_layout
from dwpz.io.formats.opening import HEAD_BYTES, PARQUET, SHEETS, OpenedFile
from dwpz.io.formats.packing import on_disk, packing_ratio
from dwpz.io.formats.text import Decoder, blocks
from dwpz.io.formats.tidying import column_names, tidied, without_non_data
from dwpz.io.table import Reading, Table

_PADDING = {b" ", b"\t", b'"', b"\v", b"\f"}
_ROW_BYTES = 8  # a guess, for formats whose rows cannot be counted cheaply


@dataclass(frozen=True)
class FileSpan:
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
        content = OpenedFile(self.file, reading)
        if content.head.startswith(PARQUET):
            with on_disk(self.file, content.chunks if content.is_packed else None) as path:
                yield from _read_parquet(self, path, reading)
        elif content.head.startswith(SHEETS):
            yield from _read_sheet(self.name, content.whole(), reading)
        else:
            yield from _read_text(self, content, reading)

    def rows_above(self, reading: Reading) -> int:
        """What to add to a row's number. It takes a pass over the text above, so it is for errors alone."""
        if not self.start or (content := OpenedFile(self.file, reading)).head.startswith(PARQUET):
            return 0
        row, rows = content.row, 0
        for block in blocks(self.name, self.file.chunks(0, content.row_after(self.start)), reading.block_bytes, row):
            parts = block.split(b'"')
            outside = b"".join(parts[::2]) if row and len(parts) % 2 else block
            rows += outside.count(b"\n") or outside.count(b"\r")
        return rows


def split(file: File, reading: Reading, rows: int) -> tuple[list[FileSpan], int]:
    """Spans of about this many rows, and about how many the file has."""
    content = OpenedFile(file, reading)
    if content.head.startswith(PARQUET) and file.path and not content.is_packed:
        with typed.reading(file.name, "Parquet"):
            length = total = _scan_parquet(file.path).select(pl.len()).collect().item()
    elif content.head.startswith((PARQUET, *SHEETS)):
        return [FileSpan(file)], file.size // _ROW_BYTES
    else:
        ends = content.head.count(b"{") if content.is_array else content.head.count(b"\n") or content.head.count(b"\r")
        length = file.size
        growth = (packing_ratio(file) if content.is_packed else 1) / (2 if content.wide else 1)
        total = int(length * growth * ends / max(len(content.head), 1))
        if content.is_packed or content.wide or content.is_array or file.piped:
            return [FileSpan(file)], total
        rows = min(rows, max(1, total * limits.PIECE_BYTES // max(length, 1)))
    count = max(1, round(total / rows))
    cuts = [length * part // count for part in range(count)]
    return [FileSpan(file, start or 0, stop) for start, stop in pairwise([*cuts, None])], total


def _scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _read_parquet(span: FileSpan, path: Path, reading: Reading) -> Iterator[Table]:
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


def _read_text(span: FileSpan, content: OpenedFile, reading: Reading) -> Iterator[Table]:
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
        if len(content.head) >= HEAD_BYTES:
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
