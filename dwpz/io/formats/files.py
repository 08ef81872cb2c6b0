"""From a path, folder, glob or URL to its files, and from a file to its bytes."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.locations import bucket_and_key, failing_clearly, is_url, redacted

Keys = tuple[tuple[str, str | None], ...]  # columns that are kept in folder names, such as date=2024-05-01/
CHUNK_BYTES = 2**20
BAD_ROWS_SUFFIX = ".bad-rows.csv"
_WILDCARD = re.compile(r"[*?\[]")
# These tables keep deleted rows in their folders, and only a log says which files count.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class File:
    name: str
    address: str  # a URL, or a path that does not depend on the working directory
    size: int
    version: str = ""  # changes when the file does
    keys: Keys = ()
    piped: bytes | None = field(default=None, repr=False)  # a pipe can be read only once

    @property
    def path(self) -> Path | None:
        return None if is_url(self.address) or self.piped is not None else Path(self.address)

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        stop, step = self.size if stop is None else min(stop, self.size), CHUNK_BYTES
        if self.piped is not None:
            yield self.piped[start:stop]
            return
        with failing_clearly(f"read {self.name}"):
            if self.path:
                with self.path.open("rb") as opened:
                    opened.seek(start)
                    yield from (opened.read(min(step, stop - place)) for place in range(start, stop, step))
                return
            bucket, key = bucket_and_key(self.address)
            while start < stop:  # the first request is small, since often only the head is wanted
                yield bytes(bucket.get_range(key, start=start, end=min(start + step, stop)))
                start, step = start + step, 8 * CHUNK_BYTES


def list_files(location: str) -> list[File]:
    """In order of name."""
    with failing_clearly(f"read {redacted(location)}"):
        files = _objects(location) if is_url(location) else _local_files(location)
    if not files:
        raise InputError(f"There is no file at {location}. Give a file, a folder of parts or a glob.")
    return sorted(files, key=lambda file: file.name)


def _base(pattern: str) -> str:
    """The folder above a glob's first wildcard, with its slash."""
    return "".join(_WILDCARD.split(pattern)[0].rpartition("/")[:2])


def _is_part(relative: str) -> bool:
    """Spark and others leave _SUCCESS, .crc files, _temporary folders and folder markers among the parts."""
    hidden = any(name.startswith((".", "_")) and "=" not in name for name in relative.split("/"))
    return not hidden and not relative.endswith(("_$folder$", BAD_ROWS_SUFFIX))


def _keys(path: str) -> Keys:
    found = re.findall(r"([^/=]+)=([^/]*)/", path)
    return tuple((key, None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)) for key, value in found)


def _refuse_table_format(location: str, kind: str) -> None:
    raise InputError(
        f"{location} is in a {kind} table, whose folder also holds rows that were deleted or replaced. "
        "Export the table's current rows as plain Parquet, and give that."
    )


def _local_files(location: str) -> list[File]:
    path = Path(location).expanduser()
    if path.is_file():
        return [_local_file(path)]
    if path.exists() and not path.is_dir():
        with path.open("rb") as pipe:
            content = pipe.read(limits.WHOLE_BYTES + 1)
        limits.refuse_above(limits.WHOLE_BYTES, len(content), "bytes or more", location, "Save it as a file.")
        return [File(location, location, len(content), piped=content)]
    if path.is_dir():
        base, found = path, list(path.rglob("*"))
    else:
        base, found = Path(_base(str(path))), [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    parts = [part for part in found if _is_part(part.relative_to(base).as_posix()) and part.is_file()]
    folders = {folder for parent in {part.parent for part in parts} for folder in (parent, *parent.resolve().parents)}
    for marker, kind in _TABLE_LOGS.items():
        if any(glob.glob(os.path.join(glob.escape(str(folder)), marker)) for folder in folders):  # noqa: PTH118, PTH207
            _refuse_table_format(location, kind)
    return [_local_file(part, str(part.relative_to(base) if base == path else part)) for part in parts]


def _local_file(path: Path, keyed: str = "") -> File:
    status = path.stat()
    return File(str(path), str(path.absolute()), status.st_size, str(status.st_mtime_ns), _keys(keyed))


def _objects(url: str) -> list[File]:
    bucket, key = bucket_and_key(url)
    root = url.rstrip("/").removesuffix(key).rstrip("/")
    try:
        found = [bucket.head(key)] if key else []
    except FileNotFoundError:
        found = []
    is_glob = bool(_WILDCARD.search(key))
    base = _base(key) if is_glob else f"{key}/".lstrip("/")
    if not found or not found[0]["size"]:  # an empty object may only mark a folder
        listing = {entry["path"].removeprefix(base): entry for entry in bucket.list(base).collect()}
        table = re.sub(r"((?<=/)data/)?([^/]+=[^/]*/)*$", "", base)  # the log may lie above
        for marker, kind in _TABLE_LOGS.items():
            page = [] if table == base else next(iter(bucket.list(table + marker.split("/")[0], chunk_size=1000)), [])
            above = [entry["path"] for entry in page]
            if any(fnmatchcase(f"/{path}", f"*/{marker}*") for path in (*listing, *above)):
                _refuse_table_format(url, kind)
        pattern = key.removeprefix(base).split("/") if is_glob else ["**"]
        found = [entry for path, entry in listing.items() if _is_part(path) and _fits(path.split("/"), pattern)]
    return [
        File(name, name, entry["size"], entry["e_tag"] or "", _keys(entry["path"][0 if is_glob else len(key) :]))
        for entry in found
        for name in [f"{root}/{entry['path']}"]
    ]


def _fits(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """As a shell has it: * stays within one name, and ** is any number of folders, or none."""
    if not names or not pattern:
        return not names and not pattern
    if pattern[0] == "**":
        return len(pattern) == 1 or any(_fits(names[skipped:], pattern[1:]) for skipped in range(len(names)))
    return fnmatchcase(names[0], pattern[0]) and _fits(names[1:], pattern[1:])
