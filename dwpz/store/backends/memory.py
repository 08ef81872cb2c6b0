"""A store's files in this process's memory, for work in a notebook."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from uuid import uuid4
from weakref import WeakValueDictionary

from dwpz.errors import StoreError
from dwpz.store.backends.files import Bytes
from dwpz.store.backends.holder import busy

SCHEME = "memory://"


class Memory:
    """Its location opens it again, in this process, for as long as something refers to it."""

    def __init__(self) -> None:
        self.location, self._folder = SCHEME + uuid4().hex, ""
        self._files: dict[str, bytes] = {}
        self._job = threading.Lock()
        _alive[self.location] = self

    @staticmethod
    def at(location: str) -> "Memory":
        """The location may go on with a folder, as that of an evaluation's own store does."""
        name, _, folder = location.removeprefix(SCHEME).partition("/")
        if (found := _alive.get(SCHEME + name)) is None:
            raise StoreError(f"The store {location} is in another process's memory, or is gone. Save it to a folder.")
        if folder:
            found = copy(found)
            found.location, found._folder, found._job = location, f"{folder}/", threading.Lock()
        return found

    def get(self, paths: Sequence[str]) -> list[bytes | None]:
        return [self._files.get(self._folder + path) for path in paths]

    def put(self, files: Mapping[str, Bytes], durable: bool = False) -> None:
        self._files.update({self._folder + path: bytes(content) for path, content in files.items()})

    def flush(self, folder: str) -> None:
        pass

    def children(self, folder: str) -> list[str]:
        return sorted({path[len(folder) :].lstrip("/").partition("/")[0] for path in self.sizes(folder)})

    def sizes(self, folder: str) -> dict[str, int]:
        prefix, files = self._folder + (f"{folder}/" if folder else ""), self._files.copy().items()
        return {path.removeprefix(self._folder): len(content) for path, content in files if path.startswith(prefix)}

    def remove(self, path: str) -> None:
        for inner in self.sizes(path):
            self.unlink(inner)

    def unlink(self, path: str) -> None:
        self._files.pop(self._folder + path, None)

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        if not self._job.acquire(blocking=False):
            raise busy(self.location, b"")
        try:
            yield lambda: None
        finally:
            self._job.release()


_alive: WeakValueDictionary[str, Memory] = WeakValueDictionary()
