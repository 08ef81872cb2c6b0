"""A file's content, unpacked a chunk at a time."""

import bz2
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.formats.files import CHUNK_BYTES, File
from dwpz.io.locations import failing_clearly
from dwpz.io.table import listed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZIP = b"PK\x03\x04"
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": lambda: zlib.decompressobj(wbits=31),
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ": lzma.LZMADecompressor,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.ZstdDecompressor,
}


def peeked(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least this many leading bytes, if there are as many, and all the chunks again."""
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, chain([head], chunks)


def unpacked(file: File) -> tuple[Iterator[bytes], bool]:
    """The content, and whether it was packed."""
    head, chunks = peeked(file.chunks(), 16)
    if head.startswith(ZIP):
        return _naming_damage(file.name, _unzipped(file)), True
    decompressor = _decompressor(head)
    return (_naming_damage(file.name, _inflated(chunks, decompressor)), True) if decompressor else (chunks, False)


def packing_ratio(file: File) -> float:
    """About how many bytes of content there are for each byte of a packed file."""
    if file.path and zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            return sum(member.file_size for member in archive.infolist()) / file.size
    head, taken, given = next(file.chunks()), 0, 0
    if (decompressor := _decompressor(head)) is None:
        return 4

    def sips() -> Iterator[bytes]:
        nonlocal taken
        while taken < len(head) and given < CHUNK_BYTES:
            taken += 4096
            yield head[taken - 4096 : taken]

    try:
        for chunk in _inflated(sips(), decompressor):
            given += len(chunk)
    except EOFError:  # only the head was offered
        pass
    return max(given / min(taken, len(head)), 1)


@contextmanager
def on_disk(file: File, chunks: Iterable[bytes] | None = None) -> Iterator[Path]:
    """A path for formats that are read out of order: the file's own, or a copy of it or of these chunks."""
    if file.path and chunks is None:
        yield file.path
        return
    with tempfile.TemporaryDirectory(prefix="dwpz-") as folder:
        path = Path(folder, "copy")
        with failing_clearly(f"copy {file.name} to {folder}"), path.open("wb") as copy:
            for chunk in file.chunks() if chunks is None else chunks:
                copy.write(chunk)
                if chunks is not None:
                    limits.refuse_unpacked(file.name, file.size, copy.tell())
        yield path


def _decompressor(head: bytes) -> Callable[[], Any] | None:
    return next((new for magic, new in _DECOMPRESSORS.items() if re.match(magic, head)), None)


def _inflated(chunks: Iterable[bytes], decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Every stream of the file. bz2.open and lzma.open would take a damaged second stream for padding, and drop it."""
    stream = None
    for data in chunks:
        has_more = False
        while (data := data if stream else data.lstrip(b"\0")) or has_more:
            stream = stream or decompressor()
            yield (content := stream.decompress(data, CHUNK_BYTES))
            if stream.eof:
                data, stream, has_more = stream.unused_data, None, False
            else:
                data, has_more = getattr(stream, "unconsumed_tail", b""), len(content) == CHUNK_BYTES
    if stream:
        raise EOFError("it ends in the middle of a stream")


def _unzipped(file: File) -> Iterator[bytes]:
    with on_disk(file) as path, zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not re.search(r"(^|/)[._]|/$", name)]
        if "[Content_Types].xml" in members or "mimetype" in members:  # a spreadsheet is a zip archive too
            limits.refuse_unpacked(file.name, file.size, sum(member.file_size for member in archive.infolist()))
            yield path.read_bytes()
            return
        if len(members) != 1:
            raise InputError(
                f"{file.name} holds {len(members)} files: {listed(members)}. Unpack it, and name the one to read."
            )
        try:
            member = archive.open(members[0])
        except RuntimeError as error:
            raise InputError(f"{file.name} needs a password, or is packed in an unusual way. Unpack it.") from error
        yield from iter(lambda: member.read(CHUNK_BYTES), b"")


def _naming_damage(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    row = 1
    try:
        for chunk in chunks:
            row += chunk.count(b"\n")
            yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is cut short or damaged near row {row:,} ({error}). Copy it again.") from error
