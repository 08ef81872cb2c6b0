"""One job at a time writes to a store. Readers take no lock."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dwpz.store.store import Store

_held: dict[tuple[str, int], Callable[[], None]] = {}


@contextmanager
def writing(store: Store) -> Iterator[None]:
    """Hold the job lock or raise BusyError. The holding thread may enter again, which confirms that it still holds."""
    key = (store.location, threading.get_ident())
    if key in _held:
        _held[key]()
        yield
        return
    with store.files.lock() as confirm:
        _held[key] = confirm
        try:
            yield
        finally:
            del _held[key]
