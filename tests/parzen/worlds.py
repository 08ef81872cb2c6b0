"""Small rating worlds with planted tastes."""

from dataclasses import replace

import numpy as np

from dwpz.models.inputs import Content
from dwpz.numerics.rows import Rows
from tests.driver import keys, people_of


def users_of(table):
    """From a users by items table with NaN where there is no rating."""
    users, items = np.nonzero(~np.isnan(table))
    return people_of(Rows.from_entries(users, items, table[users, items], table.shape))


def newcomers(table):
    return replace(users_of(table), keys=keys(len(table), 3))


def content_of(features):
    names = tuple(f"feature {number}" for number in range(features.shape[1]))
    return Content(features.astype(np.float64), names, (), (), features.astype(np.float32), names)


def opposed_tastes(users=60, items=120, density=0.5, seed=0):
    """Even users like the items whose first feature is high, and odd users dislike them: (table, features)."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(items, 3)).astype(np.float32)
    taste = np.where(np.arange(users) % 2, -1, 1)[:, None] * features[:, 0]
    table = np.clip(np.round(2 * (3 + taste + random.normal(0, 0.4, taste.shape))) / 2, 0.5, 5)
    return np.where(random.random(table.shape) < density, table, np.nan), features
