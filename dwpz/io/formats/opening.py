"""A file's format, which its content decides rather than its name."""

import codecs
import re

from dwpz.io import limits
from dwpz.io.databases import refuse_sqlite_file
from dwpz.io.formats import records
from dwpz.io.formats.dialect import Dialect, find_dialect
from dwpz.io.formats.files import File
from dwpz.io.formats.packing import ZIP, peeked, unpacked
from dwpz.io.formats.text import WINDOW_BYTES, Decoder, narrowed, row_start, wide_encoding
from dwpz.io.table import Reading

PARQUET, SHEETS = b"PAR1", (ZIP, b"\xd0\xcf\x11\xe0")
HEAD_BYTES = 2**18


class OpenedFile:
    """A file that has been opened far enough to tell its format."""

    def __init__(self, file: File, reading: Reading) -> None:
        chunks, self.is_packed = unpacked(file)
        self.file, self.wide = file, None
        self.dialect: Dialect | None = None
        self.head, self.chunks = peeked(chunks, HEAD_BYTES)
        refuse_sqlite_file(file.name, self.head)
        if self.head.startswith((PARQUET, *SHEETS)):
            return
        if wide := wide_encoding(self.head, reading.encoding):
            self.head, self.chunks = peeked(narrowed(file.name, self.chunks, wide), HEAD_BYTES)
        self.wide, head = wide, self.head.removeprefix(codecs.BOM_UTF8)
        self.is_array, self.is_lines = bool(records.ARRAY.match(head)), bool(records.LINES.match(head))
        if not self.is_array and not self.is_lines:
            cut = max(head.rfind(b"\n", 0, HEAD_BYTES), head.rfind(b"\r", 0, HEAD_BYTES))
            sample = Decoder(file.name, reading.encoding)(head[:cut] if len(head) >= HEAD_BYTES else head, 0)
            self.dialect = find_dialect(
                file.name, sample.decode(), reading.hints, reading.one_column, reading.sequences
            )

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
