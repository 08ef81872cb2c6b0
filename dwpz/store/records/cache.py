"""A bounded cache that threads can share."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any


class Cache:
    """Drops what was used longest ago. Hold `lock` from a miss until its `add`, so that a value loads once."""

    def __init__(self, limit: int, size: Callable[[Any], int]) -> None:
        self.lock = RLock()
        self._limit, self._size = limit, size
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._used = 0

    def get(self, key: Hashable) -> Any:
        with self.lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def add(self, key: Hashable, value: Any) -> None:
        with self.lock:
            if key in self._values:
                return
            self._values[key] = value
            self._used += self._size(value)
            while self._used > self._limit:
                self._used -= self._size(self._values.popitem(last=False)[1])

    def fetch(self, key: Hashable, load: Callable[[], Any]) -> Any:
        with self.lock:
            if (value := self.get(key)) is None:
                self.add(key, value := load())
            return value
