"""A store's files in this process's memory, for work in a notebook."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from uuid import uuid4
from weakref import WeakValueDictionary

from dwpz.errors import StoreError
from dwpz.store.backends.files import Bytes
from dwpz.store.backends.holder import busy

SCHEME = "memory://"


class Memory:
    """Its location opens it again, in this process, for as long as something refers to it."""

    def __init__(self) -> None:
        self.location = SCHEME + uuid4().hex
        self._files: dict[str, bytes] = {}
        self._job = threading.Lock()
        _alive[self.location] = self

    @staticmethod
    def at(location: str) -> "Memory":
        if (found := _alive.get(location)) is None:
            raise StoreError(f"The store {location} is in another process's memory, or is gone. Save it to a folder.")
        return found

    def get(self, paths: Sequence[str]) -> list[bytes | None]:
        return [self._files.get(path) for path in paths]

    def put(self, files: Mapping[str, Bytes], durable: bool = False) -> None:
        self._files.update({path: bytes(content) for path, content in files.items()})

    def flush(self, folder: str) -> None:
        pass

    def children(self, folder: str) -> list[str]:
        return sorted({path[len(folder) :].lstrip("/").partition("/")[0] for path in self.sizes(folder)})

    def sizes(self, folder: str) -> dict[str, int]:
        prefix = f"{folder}/" if folder else ""
        return {path: len(content) for path, content in self._files.copy().items() if path.startswith(prefix)}

    def remove(self, path: str) -> None:
        for inner in self.sizes(path):
            self.unlink(inner)

    def unlink(self, path: str) -> None:
        self._files.pop(path, None)

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        if not self._job.acquire(blocking=False):
            raise busy(self.location, b"")
        try:
            yield lambda: None
        finally:
            self._job.release()


_alive: WeakValueDictionary[str, Memory] = WeakValueDictionary()
