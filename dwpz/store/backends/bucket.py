"""A store's files on S3, where every put is atomic and durable by itself."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

from obstore.exceptions import BaseError

from dwpz.errors import StoreError
from dwpz.io.locations import object_store, reason_for, split_s3_url
from dwpz.store.backends.files import Bytes
from dwpz.store.backends.lease import Lease

_REQUESTS_AT_ONCE = 16


class Bucket:
    def __init__(self, url: str) -> None:
        split_s3_url(url)
        self.location = url.rstrip("/")

    @cached_property
    def _objects(self) -> Any:
        """Made on first use, because a scheduler unpickles stores and has no credentials."""
        return object_store(self.location)

    def get(self, paths: Sequence[str]) -> list[bytes | None]:
        with self._explaining("read"):
            return _each(self._get, paths)

    def put(self, files: Mapping[str, Bytes], durable: bool = False) -> None:
        with self._explaining("write to"):
            _each(lambda path: self._objects.put(path, files[path], use_multipart=False), files)

    def flush(self, folder: str) -> None:
        pass

    def children(self, folder: str) -> list[str]:
        with self._explaining("read"):
            listing = self._objects.list_with_delimiter(folder or None)
        paths = [*listing["common_prefixes"], *(found["path"] for found in listing["objects"])]
        # The S3 console makes a "folder" as an empty object of the folder's own name.
        return sorted(path.rpartition("/")[2] for path in paths if path != folder)

    def sizes(self, folder: str) -> dict[str, int]:
        with self._explaining("read"):
            return {found["path"]: found["size"] for page in self._objects.list(folder or None) for found in page}

    def remove(self, path: str) -> None:
        with self._explaining("delete from"):
            self._objects.delete(list(self.sizes(path)))

    def unlink(self, path: str) -> None:
        with self._explaining("delete from"):
            self._objects.delete(path)

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        return Lease(self._objects, self.location, lambda: self._explaining("lock")).held()

    def _get(self, path: str) -> bytes | None:
        try:
            return self._objects.get(path).bytes().to_bytes()
        except FileNotFoundError:
            return None

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, BaseError) as error:
            raise StoreError(
                f"Cannot {action} {self.location}: {reason_for(error)}. "
                "Check that the bucket exists, and the AWS_* variables for credentials, region and endpoint. "
                "An http:// endpoint needs AWS_ALLOW_HTTP=true."
            ) from None


def _each(request: Callable[[str], Any], paths: Iterable[str]) -> list[Any]:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, paths))
