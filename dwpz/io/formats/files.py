"""From a path, folder, glob or URL to the bytes of each part."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.locations import bucket_and_key, failing_clearly, is_url
from dwpz.io.table import listed

_OPENERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY&SY": bz2.open, rb"\xfd7zXZ": lzma.open}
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
    content = io.BytesIO()
    try:
        if (stream := _opened(name, raw)) is None:
            return raw
        while piece := stream.read1(2**20):
            content.write(piece)
            _check_size(name, content.tell())
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        row = content.getvalue().count(b"\n") + 1
        raise InputError(f"{name} is cut short or damaged near row {row:,} ({error}). Copy it again.") from error
    return content.getvalue()


def _opened(name: str, raw: bytes) -> Any:
    """A stream of what is packed in these bytes, or None if they are the table itself."""
    if not raw.startswith(b"PK\x03\x04"):
        return next((opener(io.BytesIO(raw)) for magic, opener in _OPENERS.items() if re.match(magic, raw)), None)
    archive = zipfile.ZipFile(io.BytesIO(raw))
    members = [member for member in archive.namelist() if _is_part(member) and not member.endswith("/")]
    if "[Content_Types].xml" in members or "mimetype" in members:  # a spreadsheet is a zip archive too
        return None
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files: {listed(members)}. Unpack it, and name the one to read.")
    try:
        return archive.open(members[0])
    except RuntimeError as error:
        raise InputError(f"{name} needs a password, or is packed in an unusual way. Unpack it first.") from error
