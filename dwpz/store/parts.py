"""Parts: the immutable records that snapshots are made of and share. A part's name is a hash of its content."""

import hashlib
import json

import numpy as np

from dwpz.store.records.layout import split
from dwpz.store.store import Store

PARTS = "parts"
STAGING = "staging"  # the rows of an unfinished ingest, on their way into parts


def save_part(store: Store, kind: str, record: object) -> str:
    """Returns the part's path, whose name begins with `kind`. Saving again repairs a damaged copy."""
    arrays: dict[str, np.ndarray] = {}
    digest = hashlib.sha256(json.dumps(split(record, arrays)).encode())
    for array in arrays.values():
        digest.update(f"{array.dtype.kind}{array.itemsize}{array.shape}".encode())
        digest.update(json.dumps(array.tolist()).encode() if array.dtype.kind == "T" else array.data)
    path = f"{PARTS}/{kind}-{digest.hexdigest()[:24]}"
    if not store.intact(path):
        store.write(path, record)
    return path
