"""The one way to compile a function: without the GIL, and cached on disk wherever that is possible."""

import hashlib
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_IMPORTED = re.compile(r"^from ([\w.]+) import", re.MULTILINE)


def kernel(function: Callable[..., Any] | None = None, *, reorder: bool = False) -> Any:
    """Use as `@kernel`, or as `@kernel(reorder=True)` to let plain loops vectorise their sums.

    NaN and infinity keep their meaning either way, and division by zero gives them rather than an exception.
    Bring callees and constants in with `from module import name`: the cache follows those lines.
    """
    if function is None:
        return partial(kernel, reorder=reorder)
    fastmath = {"reassoc", "contract", "nsz"} if reorder else False
    options: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles for itself
        compiled._cache = _Cache(function)
    return compiled


def exactly(array: np.ndarray, kind: type) -> np.ndarray:
    """A contiguous, writable array of this type, copied only if need be: any other would compile a kernel again."""
    fits = array.dtype == kind and array.flags.c_contiguous and array.flags.writeable
    return array if fits else np.array(array, kind, order="C")


@cache
def _source(module: str) -> str:
    return Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")


def _fingerprint(module: str) -> str:
    """A hash of this module and all that it imports from its own package, however indirectly."""
    package, found = module.partition(".")[0], [module]
    for name in found:
        imported = dict.fromkeys(_IMPORTED.findall(_source(name)))
        ours = (new for new in imported if new.partition(".")[0] == package and new in sys.modules)
        found += [new for new in ours if new not in found]
    return hashlib.sha256("".join([numba.__version__, *map(_source, found)]).encode()).hexdigest()


class _Files:
    """One self-contained file for each signature. Numba's own index can point racing processes at the wrong code."""

    def __init__(self, stem: Path, fingerprint: str) -> None:
        self._stem, self._fingerprint = stem, fingerprint.encode()

    def _path(self, key: object) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _seal(self, body: bytes) -> bytes:
        return hashlib.sha256(self._fingerprint + body).digest()

    def load(self, key: object) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if stored[:32] == self._seal(stored[32:]):  # neither stale nor cut short
                return pickle.loads(stored[32:])
        return None

    def save(self, key: object, data: object) -> None:
        body, draft = dumps(data), Path(f"{self._stem}.{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(self._seal(body) + body)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class _Cache(FunctionCache):
    """Numba's cache, which by itself misses edits to a callee in another file and fails on a full disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file: Any = _Files(stem, _fingerprint(function.__module__))

    def load_overload(self, sig: object, target_context: Any) -> Any:
        """Numba would first load its whole compiler, for nearly half a second. Cached code needs only its runtime."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
