"""What a store needs of the place where it lives."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

Bytes = bytes | memoryview
LOCK = "lock/zarr.json"


class Files(Protocol):
    """Paths are relative and use "/". Failures are StoreErrors."""

    location: str

    def get(self, paths: Sequence[str]) -> list[bytes | None]:
        """None for a file that is not there."""

    def put(self, files: Mapping[str, Bytes], durable: bool = False) -> None:
        """Each file appears whole, in no set order. If `durable`, each is old or new after a power cut too."""

    def flush(self, folder: str) -> None:
        """Make all that is under the folder survive a power cut."""

    def children(self, folder: str) -> list[str]:
        """The sorted names directly inside the folder."""

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes in each file under the folder, by its path."""

    def remove(self, path: str) -> None:
        """Remove a folder and all that is under it, if it is there."""

    def unlink(self, path: str) -> None:
        """Remove a file, if it is there."""

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        """Hold the job lock or raise BusyError. Gives a function that raises if the lock has been lost."""
