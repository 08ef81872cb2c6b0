"""Tables to files that appear whole or not at all, and that no spreadsheet runs."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from dwpz.errors import InputError
from dwpz.io.locations import Location, bucket_and_key, failing_clearly, is_url

SUFFIXES = (".csv", ".parquet", ".jsonl")
ID_COLUMNS = frozenset({"user", "item", "source", "similar", "row", "set", "label"})

_FORMULA = r"^\s*[-=+@]"
# An id such as -x7Qz or @ann has nothing that a formula could act with: no call, operator or link.
_ID_FORMULA = r"^\s*(=|[-+@].*[^\w.\-])"
_CONTROLS = r"[\p{Cc}\u202a-\u202e\u2066-\u2069]"
_ROWS_AT_ONCE = 200_000


def check_destination(destination: Location) -> str:
    """Returns the suffix, which chooses the format."""
    suffix = PurePosixPath(os.fspath(destination)).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot tell a format from the name {destination}. End it in {', '.join(SUFFIXES)}.")
    return suffix


def write_table(frame: pl.DataFrame, destination: Location) -> None:
    suffix = check_destination(destination)
    frame = _inert(frame) if suffix == ".csv" else frame
    with replacing(destination) as file:
        if suffix == ".csv":
            frame.write_csv(file)
        elif suffix == ".parquet":
            frame.write_parquet(file)
        else:
            frame.write_ndjson(file)


def stream_csv(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    """Writes through Python, so that a closed pipe raises BrokenPipeError."""
    frame = _inert(frame)
    for start in range(0, max(len(frame), 1), _ROWS_AT_ONCE):
        stream.write(frame.slice(start, _ROWS_AT_ONCE).write_csv(include_header=start == 0).encode())
    stream.flush()


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Text loses its control characters, and gains an apostrophe if it starts as a formula. Ids are never altered."""
    texts = [name for name, dtype in frame.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]
    for name in ID_COLUMNS.intersection(texts):
        ids = frame[name].cast(pl.String)
        if len(active := ids.filter(ids.str.contains(rf"(?s){_ID_FORMULA}|[\x1b\x9b]"))):
            raise InputError(
                f"A spreadsheet or terminal could run the {name} {active[0]!r}, and ids are never altered. "
                "Write Parquet instead: -o FILE.parquet."
            )
    words = pl.col([name for name in texts if name not in ID_COLUMNS]).cast(pl.String)
    return frame.with_columns(words.str.replace_all(_CONTROLS, " ").str.replace(_FORMULA, "'$0"))


@contextmanager
def replacing(destination: Location) -> Iterator[IO[bytes]]:
    """A file to write, which takes the destination's place only once it is complete."""
    if is_url(destination):
        bucket, key = bucket_and_key(os.fspath(destination))
        with failing_clearly(f"write {destination}"), TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            bucket.put(key, spool)
        return
    path = Path(destination).expanduser().resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    with failing_clearly(f"write {destination}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
