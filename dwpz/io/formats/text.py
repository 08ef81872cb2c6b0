"""Bytes to UTF-8 text, in blocks of whole rows."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.table import RowError

WINDOW_BYTES = 2**20  # how far to look for the start of a row
_ENCODINGS = ["cp1252", "iso-8859-1", "cp1251", "cp932", "gb18030", "cp949", "big5"]
_LEAST_CONFIDENCE = 0.1  # below it, a lone £ is as likely to be called Cyrillic
# As browsers read it: the five bytes that Windows leaves out stand for themselves.
_WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_LINE_END = re.compile(rb"\r\n?|\n")
_SOUND_ROWS, _SOUND_BYTES, _TRIES = 20, 2**16, 5000
_REMEDY = "Name its encoding with --encoding, or save it as UTF-8."


def wide_encoding(head: bytes, given: str | None) -> str | None:
    """UTF-16 or UTF-32, in which a byte 10 need not end a line."""
    marked = next((encoding for mark, encoding in _MARKS.items() if head.startswith(mark)), None)
    return marked or (given if given and b"\0" in head[:100] else None)


def narrowed(name: str, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(chunks, encoding))
    except UnicodeError as error:
        raise InputError(f"{name} is cut short, or is not {encoding} throughout. {_REMEDY}") from error


@dataclass
class Decoder:
    """Decodes one file's blocks. Those that are UTF-8 stay so, whatever encoding was given."""

    name: str
    given: str | None
    used: str | None = None  # the encoding, once a block has not been UTF-8

    def __call__(self, block: bytes, rows_above: int) -> bytes:
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (place := block.find(b"\0")) >= 0:
            problem = f"there is a zero byte, so the file is damaged or is not a table. If it is text: {_REMEDY}"
            raise RowError(self.name, rows_above + block.count(b"\n", 0, place) + 1, problem)
        if block.isascii() or len(block.decode(errors="ignore").encode()) == len(block):
            return block.removeprefix(codecs.BOM_UTF8)
        self.used = self.used or self.given or _detected(block)
        try:
            is_western = codecs.lookup(self.used).name == "cp1252"
            text = codecs.charmap_decode(block, "strict", _WINDOWS_1252)[0] if is_western else block.decode(self.used)
        except UnicodeDecodeError as error:
            problem = f"the bytes {block[error.start : error.end].hex(' ')} are not {self.used}. {_REMEDY}"
            raise RowError(self.name, rows_above + block.count(b"\n", 0, error.start) + 1, problem) from error
        return text.encode().removeprefix("ï»¿".encode())


def _detected(block: bytes) -> str:
    import chardet  # deferred: most files are UTF-8

    # Only the words that are not ASCII tell encodings apart, and they may begin far down.
    words = b" ".join(word for word in re.findall(rb"[\x40-\x7b\x7d-\xff]+", block) if not word.isascii())
    found = chardet.detect(words, include_encodings=_ENCODINGS, prefer_superset=True)
    is_sure = found["confidence"] >= _LEAST_CONFIDENCE and found["encoding"] != "ISO-8859-1"
    return found["encoding"] if is_sure and found["encoding"] else "Windows-1252"


def row_start(window: bytes, row: re.Pattern[bytes] | None) -> int | None:
    """Where a row begins in bytes from the middle of a file. A line may also begin inside a quoted cell.

    From inside a cell, its closing quote soon spoils a row. So the first line from which many rows are sound is taken.
    """
    # A last \r may be half of a line's end.
    starts = (found.end() for found in _LINE_END.finditer(window.removesuffix(b"\r")))
    first = next(starts, None)
    if first is None or row is None or b'"' not in window:
        return first
    for start in chain([first], islice(starts, _TRIES)):
        place, rows = start, 0
        while found := row.match(window, place):
            place, rows = found.end(), rows + 1
            if rows == _SOUND_ROWS or place == len(window) or (rows > 1 and place - start > _SOUND_BYTES):
                return start
    return first


def blocks(name: str, chunks: Iterator[bytes], size: int, row: re.Pattern[bytes] | None) -> Iterator[bytes]:
    """The same bytes, cut between rows about every `size` bytes."""
    held, place = bytearray(), size
    for chunk in chunks:
        held += chunk
        while len(held) >= place + WINDOW_BYTES:
            if (start := row_start(bytes(held[place : place + WINDOW_BYTES]), row)) is None:
                place += WINDOW_BYTES - 1
                limits.refuse_above(limits.ROW_BYTES, place - size, "bytes or more in a row", name, "Is it a table?")
                continue
            yield bytes(memoryview(held)[: place + start])
            del held[: place + start]
            place = size
    if held:
        yield bytes(held)
