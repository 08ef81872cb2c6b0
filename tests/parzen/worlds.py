"""Small rating worlds with planted tastes, and models prepared on them without a store or a cluster."""

from dataclasses import replace

import numpy as np

from dwpz.models.base import Context
from dwpz.models.inputs import Content, Dataset, People
from dwpz.models.registry import model_class
from dwpz.numerics.rows import Rows


def keys(count, salt):
    return np.random.default_rng(salt).integers(2**63, size=count).astype(np.uint64)


def dataset(table):
    """From a users by items table with NaN where there is no rating."""
    users, items = np.nonzero(~np.isnan(table))
    ratings = Rows.from_entries(users, items, table[users, items], table.shape)
    return Dataset(ratings, "ratings", keys(table.shape[0], 1), keys(table.shape[1], 2))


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


def prepare(data, content, settings, parent=None):
    """The model, and the results of its steps by name."""
    kind, results = model_class(settings.model, data.feedback), {}
    context = Context(data, content, settings, results.__getitem__)
    visible = {}  # a step may read only those that it needs, directly or not
    for step in kind.steps(data, settings, parent is not None):
        visible[step.name] = set(step.needs).union(*(visible[name] for name in step.needs))
        needed = {name: results[name] for name in visible[step.name]}
        results[step.name] = step.compute(replace(context, shared=needed.__getitem__, parent=parent))
        assert isinstance(results[step.name], step.result)
    return kind(context), results


def everyone(data):
    return data.people(np.arange(len(data.ratings)))


def newcomers(table):
    return People(dataset(table).ratings, keys(len(table), 3), np.full(len(table), -1))


def all_items(people):
    count, width = len(people), people.histories.width
    return Rows.from_lengths(np.full(count, width), np.tile(np.arange(width), count), np.zeros(count * width), width)
