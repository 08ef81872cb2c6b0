"""Tables to files that appear whole or not at all, and that no spreadsheet runs."""

import glob
import io
import logging
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, cast

import polars as pl

from dwpz.errors import InputError
from dwpz.io.locations import Location, bucket_and_key, failing_clearly, is_url, sync

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".parquet", ".jsonl")
ID_COLUMNS = frozenset({"user", "item", "source", "similar", "because", "row", "set", "label"})

_FORMULA = r"^\s*[-=+@]"
# An id such as -x7Qz or @ann has nothing that a formula could act with: no call, operator or link.
_ID_FORMULA = r"^\s*(=|[-+@].*[^\w.\-])"
_CONTROLS = r"[\p{Cc}\u202a-\u202e\u2066-\u2069]"
_ROWS_AT_ONCE = 200_000
_ROWS_HELD = 1_000_000


def check_destination(destination: Location) -> str:
    """Returns the suffix, which chooses the format."""
    suffix = PurePosixPath(os.fspath(destination)).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot tell a format from the name {destination}. End it in {', '.join(SUFFIXES)}.")
    return suffix


def write_table(frame: pl.DataFrame, destination: Location) -> None:
    write_parts([frame], destination)


def write_parts(frames: Iterable[pl.DataFrame], destination: Location, skip_active: bool = False) -> None:
    """One file from at least one frame, holding only a few at a time. `skip_active` is as for `stream_csv`."""
    suffix = check_destination(destination)
    with replacing(destination) as file:
        if suffix == ".csv":
            stream_csv(frames, file, skip_active)
        elif suffix == ".parquet":
            _stream_parquet(frames, file)
        else:
            for frame in frames:
                for rows in frame.iter_slices(_ROWS_AT_ONCE):
                    file.write(rows.write_ndjson().encode())


def stream_csv(frames: Iterable[pl.DataFrame], stream: IO[bytes], skip_active: bool = False) -> None:
    """Writes through Python, so that a closed pipe raises BrokenPipeError.

    Ids are never altered, so one that a spreadsheet would run is an error. With `skip_active` its rows are left out
    instead, since one odd id must not keep everybody else from their rows.
    """
    skipped: set[str] = set()
    for number, frame in enumerate(frames):
        frame = _inert(_without_active_ids(frame, skipped if skip_active else None))
        if number == 0:
            stream.write(frame.clear().write_csv().encode())
        for rows in frame.iter_slices(_ROWS_AT_ONCE):
            stream.write(rows.write_csv(include_header=False).encode())
    stream.flush()
    if skipped:
        log.warning(
            "Left out the rows of %d id(s) that a spreadsheet or terminal could run, such as %r. "
            "Parquet, JSON lines and database tables hold every id.",
            len(skipped),
            min(skipped),
        )


def _without_active_ids(frame: pl.DataFrame, skipped: set[str] | None) -> pl.DataFrame:
    for name in sorted(ID_COLUMNS.intersection(_texts(frame))):
        ids = frame[name].cast(pl.String)
        if (active := ids.str.contains(rf"(?s){_ID_FORMULA}|[\x1b\x9b]").fill_null(False)).any():
            if skipped is None:
                raise InputError(
                    f"A spreadsheet or terminal could run the {name} {ids.filter(active)[0]!r}, and ids are never "
                    "altered. Write Parquet instead: -o FILE.parquet."
                )
            skipped.update(ids.filter(active))
            frame = frame.filter(~active)
    return frame


def _texts(frame: pl.DataFrame) -> list[str]:
    return [name for name, dtype in frame.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Text other than ids loses its control characters, and gains an apostrophe if it starts as a formula."""
    words = [pl.nth(frame.columns.index(name)).cast(pl.String) for name in _texts(frame) if name not in ID_COLUMNS]
    return frame.with_columns(each.str.replace_all(_CONTROLS, " ").str.replace(_FORMULA, "'$0") for each in words)


def _stream_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """polars cannot append to Parquet, so a long table waits in nameless files, which it then joins."""
    with ExitStack() as stack:
        spools: list[IO[bytes]] = []
        held: list[pl.DataFrame] = []
        for frame in frames:
            if sum(map(len, held)) >= _ROWS_HELD:
                spools.append(stack.enter_context(TemporaryFile()))
                spools[-1].write(parquet_bytes(pl.concat(held)))
                spools[-1].seek(0)
                held = []
            held.append(frame)
        if not spools:
            file.write(parquet_bytes(pl.concat(held)))
            return
        writer = _Writer(file)
        try:
            pl.concat([pl.scan_parquet(spools), pl.concat(held).lazy()]).sink_parquet(cast(IO[bytes], writer))
        except Exception as error:
            raise writer.failure or error from None


class _Writer:
    """Keeps the error of a failed write, which polars reports as text."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.failure: OSError | None = None

    def write(self, content: bytes) -> int:
        try:
            return self._file.write(content)
        except OSError as error:
            self.failure = error
            raise

    def flush(self) -> None:
        """The file is flushed when it is complete."""


def parquet_bytes(frame: pl.DataFrame) -> memoryview:
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getbuffer()


def remove_drafts(destination: Location) -> None:
    """Those that a killed process left. The caller knows that nobody is writing this file."""
    if not is_url(destination):
        path = Path(destination).expanduser().resolve()
        for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}"):
            draft.unlink(missing_ok=True)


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
                sync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
