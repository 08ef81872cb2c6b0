"""Made-up logs as the arrays that a model reads, and the metrics of their lists."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from dwpz.data.features.encoding import learn_and_encode
from dwpz.data.log import Column
from dwpz.data.synth.shop import planted_shop
from dwpz.models.events import Events
from dwpz.models.inputs import People, Settings
from dwpz.numerics.algebra import as_rows
from dwpz.numerics.rows import Rows
from tests.driver import people_of, prepare

DAY = 86_400


def content_of(items, **columns):
    """From a list of texts, or an array of numbers, for each column."""
    described = [
        Column(name, "number", values)
        if isinstance(values, np.ndarray)
        else Column(name, "text" if name == "title" else "list", np.array(values, np.dtypes.StringDType()))
        for name, values in columns.items()
    ]
    return learn_and_encode(described, items, False)[1]


def events_of(sequences, items, **columns):
    """One person for each sequence of items, whose times are positions unless given."""
    owners = np.repeat(np.arange(len(sequences)), [len(one) for one in sequences])
    columns = {"times": np.concatenate([np.arange(len(one)) for one in sequences])} | columns
    return Events.from_entries(owners, np.concatenate(sequences), (len(sequences), items), **columns)


def visitors_lists(fitted, events, top=10, repeats=False, attributes=None):
    """(people, top) the items for histories that the fit has not seen."""
    people = People.newcomers(events, fitted.context.summary)
    people = people if attributes is None else replace(people, attributes=attributes)
    lists = fitted.model.rank(people, fitted.model.fit(people), top, None, people.barred(repeats))
    return lists.scores.columns.reshape(len(people), top)


def ndcg(lists, wanted):
    """The mean NDCG@10 of (people, 10) items against a mask of people by items, over those who want any."""
    discounts, counts = 1 / np.log2(np.arange(2, 12)), wanted.sum(axis=1)
    gains = np.take_along_axis(wanted, lists, axis=1) @ discounts
    return (gains / np.cumsum(discounts)[counts.clip(1, 10) - 1])[counts > 0].mean()


def best_ten(scores, barred=False):
    return np.argsort(-np.where(barred, -np.inf, scores), axis=-1, kind="stable")[..., :10]


def dense(rows: Rows):
    return rows.csr().toarray()


def had(events):
    return dense(events.totals(np.ones(len(events.items)))) > 0


@dataclass
class Shop:
    fitted: object
    later: Events  # the last four weeks, which the fit has not seen
    patterns: pl.DataFrame  # in the catalogue's order


@cache
def shop():
    data, shape = planted_shop(users=500, items=400, events=30_000), (500, 400)
    users, items = (data.events[name].cast(int).to_numpy() - 1 for name in ("user", "item"))
    times = data.events["timestamp"].dt.epoch("s").to_numpy()
    events = Events.from_entries(users, items, shape, times=times)
    table, patterns = (one.sort(pl.col("item").cast(int)) for one in (data.items, data.patterns))
    content = content_of(
        400, title=list(table["title"]), category=list(table["category"]), price=table["price"].to_numpy()
    )
    regions = as_rows(data.users["region"].to_dummies().to_numpy().astype(np.float32))
    known = events.times <= times.max() - 28 * DAY
    fitted = prepare(people_of(events.keep(known), "implicit", regions), content, Settings())
    return Shop(fitted, events.keep(~known), patterns)
