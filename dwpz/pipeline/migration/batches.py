"""Format 1 knew a file of clicks without times again by a digest. A job may well send its last file once more."""

from hashlib import blake2b

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.store.events.layout import Layout
from dwpz.store.events.reader import LogReader
from dwpz.store.store import Store

_ALWAYS_CHECKED_ROWS = 5_000_000


def was_counted(store: Store, stored: Layout, night: Layout) -> bool:
    """Whether the night has exactly the clicks of a file that was ingested before the store was migrated.

    The digest needs the whole night in memory, as format 1 did, so a large night is checked only if it is the first.
    """
    digests = {digest for earlier in stored.nights for digest in earlier.batches}
    if not digests or not night.rows or (night.rows > _ALWAYS_CHECKED_ROWS and len(stored.nights) > 1):
        return False
    reader = LogReader(store, night)
    rows, users = reader.delivered(KeyRange())
    by_id, (items, item_of) = np.argsort(users.texts), np.unique(rows.items, return_inverse=True)
    user_of = np.argsort(by_id)[np.searchsorted(users.keys, rows.users)]
    pairs, pair_of = np.unique(user_of * len(items) + item_of, return_inverse=True)
    arrays = users.keys[by_id], reader.item_keys[items], pairs, np.bincount(pair_of, rows.values)
    return blake2b(b"".join(array.tobytes() for array in arrays), digest_size=16).hexdigest() in digests
