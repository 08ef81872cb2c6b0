"""From a path, folder, glob or URL to the bytes of each part."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from dwpz.data import limits
from dwpz.data.locations import bucket_and_key, failing_clearly, is_url
from dwpz.errors import InputError

_UNPACKERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed),
    b"BZh9": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_WILDCARD = re.compile(r"[*?\[]")


def read_parts(location: str) -> Iterator[tuple[str, bytes]]:
    """The name and unpacked content of each file, in order of name."""
    found = False
    with failing_clearly(f"read {'the URL' if '@' in location or '?' in location else location}"):
        for name, raw in _objects(location) if is_url(location) else _files(location):
            found = True
            yield name, _unpacked(name, raw)
    if not found:
        raise InputError(f"There is no file at {location}. Give a file, a folder of parts or a glob.")


def _is_part(relative: str) -> bool:
    """Spark and others leave markers such as _SUCCESS and .crc files among the parts."""
    return not any(piece.startswith((".", "_")) for piece in PurePosixPath(relative).parts)


def _check_size(name: str, size: int) -> None:
    limits.refuse_above(limits.FILE_BYTES, size, "bytes", name, "Split it into a folder of parts.")


def _files(location: str) -> Iterator[tuple[str, bytes]]:
    path = Path(location).expanduser()
    if path.is_dir():
        paths = [part for part in path.rglob("*") if _is_part(part.relative_to(path).as_posix())]
    elif path.exists():
        paths = [path]
    else:
        paths = [Path(name) for name in glob.glob(str(path), recursive=True) if _is_part(Path(name).name)]  # noqa: PTH207
    for part in sorted(part for part in paths if not part.is_dir()):
        _check_size(str(part), part.stat().st_size)
        yield str(part), part.read_bytes()


def _objects(url: str) -> Iterator[tuple[str, bytes]]:
    bucket, key = bucket_and_key(url)
    root = url.rstrip("/").removesuffix(key).rstrip("/")
    try:
        found = [bucket.head(key)] if key else []
    except FileNotFoundError:
        found = []
    if not found:
        is_glob = bool(_WILDCARD.search(key))
        folder = _WILDCARD.split(key)[0].rpartition("/")[0] if is_glob else key
        found = [
            entry
            for entry in bucket.list(folder).collect()
            if _is_part(entry["path"].removeprefix(folder))
            and entry["path"] != folder
            and (not is_glob or fnmatchcase(entry["path"], key))
        ]
    for entry in sorted(found, key=lambda entry: entry["path"]):
        name = f"{root}/{entry['path']}"
        _check_size(name, entry["size"])
        yield name, bytes(bucket.get(entry["path"]).bytes())


def _unpacked(name: str, raw: bytes) -> bytes:
    unpacker = next((unpacker for magic, unpacker in _UNPACKERS.items() if raw.startswith(magic)), None)
    if unpacker is None:
        return raw
    stream, content = unpacker(io.BytesIO(raw)), io.BytesIO()
    try:
        while piece := stream.read1(2**20):
            content.write(piece)
            _check_size(name, content.tell())
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        row = content.getvalue().count(b"\n") + 1
        raise InputError(f"{name} is cut short or damaged near row {row:,} ({error}). Copy it again.") from error
    return content.getvalue()
