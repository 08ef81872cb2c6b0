import numpy as np

from dwpz.models.inputs import Dataset
from dwpz.numerics.rows import Rows


def random_rows(users, items, seed, values=2, density=0.5):
    """Rows of very different lengths, some empty, of whole numbers below `values`."""
    random = np.random.default_rng(seed)
    rows, columns = np.nonzero(random.random((users, items)) < 2 * density * random.random((users, 1)) ** 2)
    return Rows.from_entries(rows, columns, random.integers(values, size=len(rows)), (users, items))


def dataset(ratings, feedback="ratings"):
    random = np.random.default_rng(99)
    keys = [random.integers(2**63, size=size).astype(np.uint64) for size in (len(ratings), ratings.width)]
    return Dataset(ratings, feedback, *keys)
