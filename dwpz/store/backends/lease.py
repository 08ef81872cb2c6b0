"""The job lock on S3: an object that its holder keeps rewriting by compare-and-swap.

Only a contender's own clock times the lease, so machines need not agree on the time.
"""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from obstore.exceptions import AlreadyExistsError, PreconditionError

from dwpz.errors import BusyError, DwpzError
from dwpz.store.backends.files import LOCK
from dwpz.store.backends.holder import busy, this_process
from dwpz.store.records.zarr_files import group

logger = logging.getLogger(__name__)

RENEW_SECONDS = 3.0
EXPIRY_SECONDS = 30.0
# S3 refuses requests from a clock that is 15 minutes off, so a lock this old is dead by any working clock.
_SURELY_DEAD = timedelta(minutes=20)
_FREE = group()


class Lease:
    def __init__(self, objects: Any, location: str, explaining: Callable[[], AbstractContextManager[None]]) -> None:
        self._objects, self._location, self._explaining = objects, location, explaining
        self._holder = this_process() | {"token": os.urandom(8).hex()}
        self._renewals = 0
        self._version: str | None = None
        self._mutex = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[Callable[[], None]]:
        with self._explaining():
            self._acquire()
        ended = threading.Event()
        renewer = threading.Thread(target=self._keep, args=(ended,), name="dwpz-lease", daemon=True)
        renewer.start()
        try:
            yield self.renew
        finally:
            ended.set()
            renewer.join()
            with suppress(DwpzError), self._explaining():  # it expires anyway
                self._swap(_FREE)

    def renew(self) -> None:
        with self._mutex, self._explaining():
            if not self._sign():
                raise BusyError(
                    f"This job was out of touch with {self._location} for over {EXPIRY_SECONDS:g} s, and another "
                    "took its lock. Nothing more was published. Run this again when the other has ended."
                )

    def _acquire(self) -> None:
        content, self._version, written = self._look()
        if content != _FREE and datetime.now(UTC) - written < _SURELY_DEAD:
            logger.info("The store is locked. Waiting up to %g s to see if its holder is alive.", EXPIRY_SECONDS)
            deadline = time.monotonic() + EXPIRY_SECONDS
            while content != _FREE and time.monotonic() < deadline:
                time.sleep(RENEW_SECONDS / 3)
                content, version, _ = self._look()
                if version != self._version and content != _FREE:
                    raise busy(self._location, content)
                self._version = version
        if not self._sign():
            raise busy(self._location, self._look()[0])

    def _keep(self, ended: threading.Event) -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(DwpzError):  # the job learns of a lost lock when it next needs it
                self.renew()

    def _sign(self) -> bool:
        self._renewals += 1  # new content gives a new ETag
        if self._swap(group(self._holder | {"renewals": self._renewals})):
            return True
        # An earlier put may have arrived though its answer did not.
        content, version, _ = self._look()
        if json.loads(content)["attributes"].get("token") != self._holder["token"]:
            return False
        self._version = version
        return self._sign()

    def _swap(self, content: bytes) -> bool:
        try:
            mode = "create" if self._version is None else {"e_tag": self._version}
            self._version = self._objects.put(LOCK, content, mode=mode)["e_tag"]
        except (AlreadyExistsError, PreconditionError):
            return False
        return True

    def _look(self) -> tuple[bytes, str | None, datetime]:
        try:
            found = self._objects.get(LOCK)
        except FileNotFoundError:
            return _FREE, None, datetime.now(UTC)
        version, written = found.meta["e_tag"], found.meta["last_modified"]
        return found.bytes().to_bytes(), version, written
