"""Local paths and object-store URLs, behind one interface."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from dwpz.errors import InputError

if TYPE_CHECKING:
    from obstore.store import ObjectStore, RetryConfig

Location = str | os.PathLike[str]

# The library's default keeps trying a dead endpoint for three minutes.
_RETRIES: RetryConfig = {"max_retries": 5, "retry_timeout": timedelta(seconds=30)}


def is_url(location: Location) -> bool:
    return "://" in os.fspath(location)


def object_store(location: Location, *, create: bool = False) -> ObjectStore:
    """The objects under a folder or URL. Credentials come from the environment, so a location is safe to log."""
    if not is_url(location):
        return LocalStore(Path(location).expanduser().resolve(), mkdir=create)
    url = os.fspath(location).rstrip("/")
    parts = urlsplit(url)
    if "@" in url.partition("://")[2].partition("/")[0] or ":" in parts.netloc or parts.query:
        raise InputError(
            "A URL must not carry credentials or a query. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    if parts.scheme != "s3" or not parts.netloc:
        raise InputError(f"{url} is neither a local path nor an s3://BUCKET/... URL.")
    return from_url(url, retry_config=_RETRIES)


def bucket_and_key(url: str) -> tuple[ObjectStore, str]:
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    return object_store(f"{scheme}://{bucket}"), key.strip("/")


@contextmanager
def failing_clearly(action: str) -> Iterator[None]:
    """Turn a failure of the disk or the object store into a message such as "Cannot read x: ..."."""
    try:
        yield
    except (OSError, BaseError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot {action}: {reason}.") from error


def exists(location: Location) -> bool:
    if not is_url(location):
        return Path(location).expanduser().exists()
    bucket, key = bucket_and_key(os.fspath(location))
    with failing_clearly(f"reach {location}"), suppress(FileNotFoundError):
        return bool(bucket.head(key))
    return False
