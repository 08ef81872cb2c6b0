"""Local paths and object-store URLs, behind one interface."""

from __future__ import annotations

import errno
import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import LocalStore

from dwpz.errors import InputError, StoreError
from dwpz.io.s3 import s3_objects

if TYPE_CHECKING:
    from obstore.store import ObjectStore

Location = str | os.PathLike[str]

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_url(location: Location) -> bool:
    return "://" in os.fspath(location)


def redacted(location: Location) -> str:
    """The location as it may be shown or stored: a URL loses its password and its query, which may hold one."""
    scheme, separator, rest = os.fspath(location).partition("://")
    if not separator:
        return scheme
    # A password may hold any character, so all from the first colon to the last @ may be part of one.
    rest = re.sub(r"(?si)[?&;]\w*(password|pwd)=.*", "", rest)
    return scheme + separator + re.sub(r"(?s)^([^:/]*):.*@", r"\1@", rest).partition("?")[0]


def split_s3_url(url: str) -> tuple[str, str]:
    """The bucket and the key. As for the AWS command line, every character of a key stands for itself."""
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.rstrip("/").partition("/")
    if scheme != "s3" or not bucket:
        raise InputError(f"{redacted(url)} is neither a local path nor an s3://BUCKET/... URL.")
    if "@" in bucket or ":" in bucket or "?" in bucket or re.search(r"\?.*=", key):
        raise InputError(
            "A URL must not carry credentials or a query. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY."
        )
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        raise InputError(f"{bucket!r} cannot be a bucket's name, which has only letters, digits, dots and hyphens.")
    if key and ({"", ".", ".."} & set(key.split("/")) or re.search(r"[\x00-\x1f\x7f]", key)):
        raise InputError(f"{url} has a doubled slash, a part that is . or .., or a control character. Remove it.")
    return bucket, key


def object_store(location: Location, *, create: bool = False) -> ObjectStore:
    """The objects under a folder or URL. Credentials come from the environment, so a location is safe to log."""
    if is_url(location):
        return s3_objects(*split_s3_url(os.fspath(location)))
    return LocalStore(Path(location).expanduser().resolve(), mkdir=create)


def bucket_and_key(url: str) -> tuple[ObjectStore, str]:
    bucket, key = split_s3_url(url)
    return s3_objects(bucket, ""), key


def exists(location: Location) -> bool:
    """Whether there is a file or a folder. On S3 a folder exists while any object lies under it."""
    if not is_url(location):
        return Path(location).expanduser().exists()
    bucket, key = bucket_and_key(os.fspath(location))
    with failing_clearly(f"reach {location}"):
        with suppress(FileNotFoundError):
            if key and bucket.head(key):
                return True
        return any(bucket.list(key or None, chunk_size=1))


def sync(handle: int) -> None:
    """Make an open file or folder survive a power cut. On macOS, fsync stops at the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # network file systems do not have it
            fcntl.fcntl(handle, full_sync)
            return
    os.fsync(handle)


def is_full(error: BaseException) -> bool:
    """Whether a write found no room. Libraries written in Rust give the error's number only in its text."""
    return any(getattr(error, "errno", None) == code or f"(os error {code})" in str(error) for code in _FULL)


def reason_for(error: BaseException) -> str:
    """One line. S3's reply to a bad signature quotes the key's id and the session token, so its XML is cut off."""
    return getattr(error, "strerror", None) or str(error).partition("\n")[0].partition("<")[0].rstrip(": ")


@contextmanager
def failing_clearly(action: str) -> Iterator[None]:
    """Turn a failure of the disk or the object store into a message such as "Cannot read x: ..."."""
    try:
        yield
    except (OSError, BaseError) as error:
        if is_full(error):
            raise StoreError(f"Cannot {action}: {reason_for(error)}. Free some space, then run this again.") from None
        raise InputError(f"Cannot {action}: {reason_for(error)}.") from None
