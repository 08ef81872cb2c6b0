"""A store's files in a local or mounted folder."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from dwpz.errors import StoreError
from dwpz.io.locations import is_full, sync
from dwpz.store.backends.files import LOCK, Bytes
from dwpz.store.backends.holder import busy, this_process
from dwpz.store.records.zarr_files import group

PARTIAL = ".dwpz-partial"
_LOCK_BYTES = 512
_SYNCS_AT_ONCE = 8


class Disk:
    def __init__(self, folder: str) -> None:
        self._root = Path(folder).expanduser().resolve()
        self.location = str(self._root)

    def get(self, paths: Sequence[str]) -> list[bytes | None]:
        with self._explaining("read"):
            return [_read(self._root / path) for path in paths]

    def put(self, files: Mapping[str, Bytes], durable: bool = False) -> None:
        with self._explaining("write to"):
            for path, content in files.items():
                _replace(self._root / path, content, durable)
                if durable:
                    self._sync_parents(path)

    def flush(self, folder: str) -> None:
        found = [Path(inner, name) for inner, _, names in os.walk(self._root / folder) for name in (*names, ".")]
        # The file system commits concurrent syncs together.
        with self._explaining("write to"), ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            list(pool.map(_sync, [path for path in found if path.suffix != PARTIAL]))
            self._sync_parents(folder)

    def children(self, folder: str) -> list[str]:
        with self._explaining("read"), suppress(FileNotFoundError):
            return sorted(path.name for path in (self._root / folder).iterdir() if path.suffix != PARTIAL)
        return []

    def sizes(self, folder: str) -> dict[str, int]:
        sizes = {}
        for inner, _, names in os.walk(self._root / folder):
            for name in names:
                with suppress(FileNotFoundError):
                    sizes[str(Path(inner, name).relative_to(self._root))] = Path(inner, name).stat().st_size
        return sizes

    def remove(self, path: str) -> None:
        with self._explaining("delete from"), suppress(FileNotFoundError):
            shutil.rmtree(self._root / path)

    def unlink(self, path: str) -> None:
        with self._explaining("delete from"):
            (self._root / path).unlink(missing_ok=True)

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        """The kernel drops this lock when its process ends, however that happens."""
        path = self._root / LOCK
        with self._explaining("write to"):
            path.parent.mkdir(exist_ok=True)
            handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            with self._explaining("lock"):
                try:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise busy(self.location, os.pread(handle, _LOCK_BYTES, 0)) from None
            with suppress(OSError):  # gc must be able to run on a full disk
                os.pwrite(handle, group(this_process()).ljust(_LOCK_BYTES), 0)
            yield lambda: None
        finally:
            os.close(handle)

    def _sync_parents(self, path: str) -> None:
        for parent in Path(path).parents:
            _sync(self._root / parent)

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = is_full(error)
            remedy = "Free some space (`dwpz gc` removes old runs)" if full else "Check the path and its permissions"
            raise StoreError(
                f"Cannot {action} {self.location}: {error.strerror}. {remedy}, then run this again."
            ) from error


def _read(path: Path) -> bytes | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        return path.read_bytes()
    return None


def _replace(path: Path, content: Bytes, durable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(os.urandom(8).hex() + PARTIAL)
    try:
        partial.write_bytes(content)
        if durable:
            _sync(partial)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        sync(handle)
    finally:
        os.close(handle)
