"""A log's pieces, and a sample from all over it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

from dwpz.errors import InputError
from dwpz.io.formats.files import Keys
from dwpz.io.formats.parts import Frame, Part, Query
from dwpz.io.formats.spans import FileSpan, split
from dwpz.io.table import Reading, RowError, Table

Piece = tuple[Part, ...]
PIECE_ROWS = 1_000_000
SAMPLE_BYTES = 2**18  # of one table; the sample takes two from each place
_PLACES = 5


@dataclass(frozen=True)
class LogSample:
    tables: list[tuple[Part, Table]]
    is_whole: bool  # it is all of the log
    pieces: tuple[Piece, ...]
    estimated_rows: int


@dataclass(frozen=True)
class AlreadyRead:
    """A part that the sample took in whole, which spares a small file or a spreadsheet a second reading."""

    name: str
    keys: Keys
    table: Table

    def tables(self, reading: Reading) -> Iterator[Table]:
        yield replace(self.table, bad=None if self.table.bad is None else list(self.table.bad))


def take_sample(parts: Sequence[Part], reading: Reading) -> LogSample:
    sized = list(_sized(parts, reading))
    places = sorted({round(place * (len(sized) - 1) / (_PLACES - 1)) for place in range(_PLACES)} if sized else ())
    tables: list[tuple[Part, Table]] = []
    is_whole = len(places) == len(sized)
    for place in [*places, *(place for place in range(len(sized)) if place not in places)]:
        if place not in places and any(len(table) for _, table in tables):  # the others make up for empty parts
            break
        part = sized[place][0]
        with naming_rows(part, reading):
            found = list(islice(part.tables(replace(reading, block_bytes=SAMPLE_BYTES)), 2))
        tables += [(part, table) for table in found]
        is_whole &= len(found) < 2 and not (isinstance(part, FileSpan) and part.start)
    if is_whole:
        piece = tuple(AlreadyRead(part.name, part.keys, table) for part, table in tables)
        return LogSample(tables, True, (piece,), sum(len(table) for _, table in tables))
    rows = sum(part.count() if isinstance(part, Query) else rows for part, rows in sized)
    return LogSample(tables, False, tuple(_grouped(sized)), rows)


def _sized(parts: Sequence[Part], reading: Reading) -> Iterator[tuple[Part, int]]:
    """Each part, or the spans of a large one, with a guess at its rows. Of a thousand small files, one is opened."""
    largest = max((part.file for part in parts if isinstance(part, FileSpan)), key=lambda file: file.size, default=None)
    density = split(largest, reading, PIECE_ROWS)[1] / largest.size if largest else 0
    for part in parts:
        if not isinstance(part, FileSpan):
            yield part, len(part.frame) if isinstance(part, Frame) else 0
        elif part.file is not largest and part.file.size * density < 1.5 * PIECE_ROWS:
            yield part, int(part.file.size * density)
        else:
            spans, rows = split(part.file, reading, PIECE_ROWS)
            yield from ((span, rows // len(spans)) for span in spans)


def _grouped(sized: list[tuple[Part, int]]) -> Iterator[Piece]:
    piece: list[Part] = []
    held = 0
    for part, rows in sized:
        is_cut = isinstance(part, FileSpan) and part.start > 0
        if piece and (is_cut or held + rows > 1.2 * PIECE_ROWS or len(piece) == 500):
            yield tuple(piece)
            piece, held = [], 0
        piece.append(part)
        held += rows
    yield tuple(piece)


@contextmanager
def naming_rows(part: Part, reading: Reading) -> Iterator[None]:
    """Give a fault its row in the whole file, and the way past it."""
    try:
        yield
    except RowError as error:
        row = error.row + (part.rows_above(reading) if isinstance(part, FileSpan) else 0)
        way_on = " To leave out a few such rows, use --skip-bad-rows." if error.skippable else ""
        raise InputError(f"{RowError(error.file, row, error.problem)}{way_on}") from None
