"""Who must not be served. A run that was fitted before they were forgotten still holds them."""

import numpy as np

from dwpz.errors import StoreError
from dwpz.numerics.keys import find_sorted
from dwpz.store.records.zarr_files import METADATA
from dwpz.store.snapshots import FORGOTTEN, forgotten_keys
from dwpz.store.store import POINTER, Store


class ForgottenUsers:
    """Asks the store every time, and fails if it has gone: somebody may have been forgotten since the last look."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: tuple[bytes | None, np.ndarray] = (b"", np.zeros(0, np.uint64))

    def keys(self) -> np.ndarray:
        """Ascending. They only ever grow, even if the store is replaced by an older copy."""
        listed, pointer = self._store.files.get([f"{FORGOTTEN}/{METADATA}", f"{POINTER}/{METADATA}"])
        if pointer is None:
            raise StoreError(
                f"The store {self._store.location} has gone, so nobody can tell which users were forgotten, and no "
                "stored user is served. Check that it is mounted."
            )
        state, keys = self._known
        if state != (listed or pointer):
            keys = np.union1d(keys, forgotten_keys(self._store))
            self._known = listed or pointer, keys
        return keys

    def among(self, keys: np.ndarray) -> np.ndarray:
        return find_sorted(self.keys(), np.asarray(keys, np.uint64)) >= 0
