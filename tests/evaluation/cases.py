import numpy as np

from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.numerics.rows import Rows


def random_rows(users, items, seed, values=2, density=0.5):
    """Rows of very different lengths, some empty, of whole numbers below `values`."""
    random = np.random.default_rng(seed)
    rows, columns = np.nonzero(random.random((users, items)) < 2 * density * random.random((users, 1)) ** 2)
    return Rows.from_entries(rows, columns, random.integers(values, size=len(rows)), (users, items))


def people(ratings, copies=1):
    """With each rating given `copies` times, and the keys of the items."""
    random = np.random.default_rng(99)
    user_keys, item_keys = (
        random.integers(2**63, size=size).astype(np.uint64) for size in (len(ratings), ratings.width)
    )
    owners, items, values = (np.tile(part, copies) for part in (ratings.owners, ratings.columns, ratings.values))
    events = Events.from_entries(owners, items, (len(ratings), ratings.width), values=values)
    return People(events, "ratings", user_keys, np.full(len(ratings), -1), Rows.empty(len(ratings), 0)), item_keys
