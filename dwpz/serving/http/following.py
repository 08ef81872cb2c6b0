"""Keeps the store's published run in memory, and moves to each new one once it is ready to answer."""

import gc
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from dwpz.errors import DwpzError, StoreError
from dwpz.serving.online import Online
from dwpz.store.pointer import read_pointer
from dwpz.store.runs import from_published
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_RETRY_POLLS = 20  # after a failure


class Follower:
    """A request reads `online` once, so it is answered from one whole run."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.online = from_published(store, Online)
        self.is_behind = False  # the published run could not be loaded
        self._loading = threading.Lock()

    def answer(self, ask: Callable[[Online], Any]) -> Any:
        """A large run reads the store as it goes. If gc has just removed it, the request waits for the next one."""
        online = self.online
        try:
            return ask(online)
        except StoreError:
            if not self.is_behind:
                self._catch_up()
            if self.online is online:
                raise
            return ask(self.online)

    @contextmanager
    def following(self) -> Iterator[None]:
        stopped = threading.Event()
        threading.Thread(target=self._follow, args=(stopped,), name="dwpz-follower", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _follow(self, stopped: threading.Event) -> None:
        while not stopped.wait(POLL_SECONDS * (_RETRY_POLLS if self.is_behind else 1)):
            try:
                self._catch_up()
                self.is_behind = False
            except Exception as error:
                if not self.is_behind:
                    is_bug = not isinstance(error, DwpzError)
                    logger.error("Still serving run %s. %s", self.online.run_id, error, exc_info=is_bug)
                self.is_behind = True

    def _catch_up(self) -> None:
        with self._loading:
            if read_pointer(self._store).run != self.online.run_id:
                self.online = from_published(self._store, Online)
                logger.info("Now serving run %s.", self.online.run_id)
                gc.collect()  # or the last run's arrays would wait for a collection that may never come
