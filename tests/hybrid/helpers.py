"""The rating model fitted in this process, on splits of planted data."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from dwpz.data.features.encoding import learn_and_encode
from dwpz.data.ids import keys_of, text_array
from dwpz.data.log import Column
from dwpz.data.synth.planted import planted
from dwpz.evaluation.splits import Cold, Few, Warm
from dwpz.models.events import Events
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.rating.model import RatingModel
from dwpz.models.inputs import Content, Settings
from dwpz.numerics.auc import auc_by_row
from dwpz.numerics.rows import Rows
from tests.driver import people_of, prepare

_KINDS = {"title": "text", "genres": "list", "synopsis": "text"}


def fit(people, content=None, like_at=4.0, config=None, parent=None, **settings):
    settings = Settings(like_at=like_at, **settings)
    return prepare(people, content, settings, config=config or HybridConfig(), parent=parent, kind=RatingModel)


def columns_of(items):
    return [
        Column(one.name, _KINDS[one.name], text_array(one))
        if one.name in _KINDS
        else Column(one.name, "number", one.cast(pl.Float64).to_numpy())
        for one in items.drop("item")
    ]


@dataclass(frozen=True)
class World:
    ratings: Rows
    content: Content
    times: np.ndarray | float = np.nan  # of each rating

    @staticmethod
    def of(ratings, items):
        """From frames whose ids are consecutive numbers."""
        users, columns = (ratings[name].cast(int).to_numpy() for name in ("user", "item"))
        users, columns = users - users.min(), columns - items["item"].cast(int).min()
        rows = Rows.from_entries(users, columns, ratings["rating"].to_numpy(), (users.max() + 1, len(items)))
        if "title" in items.columns:  # as the reader splits it
            year = pl.col("title").str.extract(r"\((\d+)\)$").cast(int)
            items = items.with_columns(year=year, title=pl.col("title").str.replace(r" \(\d+\)$", ""))
        return World(rows, learn_and_encode(columns_of(items), len(items), topics=False)[1])

    def hidden(self, protocol):
        """As `evaluate` splits it."""
        shape = len(self.ratings), self.ratings.width
        user_keys, item_keys = (keys_of([str(number + 1) for number in range(count)]) for count in shape)
        people = replace(people_of(self.ratings), keys=user_keys)
        split = {"warm": Warm(0), "few": Few.of(people, 0), "cold": Cold.of(people, item_keys, 0)}[protocol]
        return split.hides(people, item_keys)

    def people(self, hidden):
        seen, times = self.ratings.keep(~hidden), np.broadcast_to(self.times, len(hidden))[~hidden]
        shape = len(seen), seen.width
        return people_of(Events.from_entries(seen.owners, seen.columns, shape, values=seen.values, times=times))

    def tested(self, hidden, **options):
        hidden = self.hidden(hidden) if isinstance(hidden, str) else hidden
        return Outcome(fit(self.people(hidden), self.content, **options), self.ratings.keep(hidden))

    def with_values(self, values):
        return replace(self, ratings=self.ratings.with_values(values))


class Outcome:
    """Every user counts equally in each figure."""

    def __init__(self, fitted, test):
        self.fitted, self.test = fitted, test
        self.p_like = fitted.model.predict(fitted.people, fitted.fits, test)
        self.liked, self.weights = test.values >= fitted.context.settings.like_at, 1 / test.lengths[test.owners]
        self.auc = np.nanmean(auc_by_row(test.starts, self.p_like, self.liked))
        right = np.where(self.liked, self.p_like, 1 - self.p_like)
        self.log_loss = -np.average(np.log(right.clip(1e-6)), weights=self.weights)


def calibration_error(*outcomes):
    p_like, liked, weights = (
        np.concatenate([getattr(one, name) for one in outcomes]) for name in ("p_like", "liked", "weights")
    )
    gaps = ((p_like - liked) * weights)[np.argsort(p_like)]
    return sum(abs(tenth.sum()) for tenth in np.array_split(gaps, 10)) / weights.sum()


@cache
def ordinary_world():
    data = planted(users=400, items=1500, ratings=20_000, seed=1)
    return World.of(data.ratings, data.items)


@cache
def ordinary(protocol="warm", sharing="learned"):
    """Planted taste groups."""
    return ordinary_world().tested(protocol, sharing=sharing)


def random_rows(random, lengths, width):
    """Ascending columns, and values from 0.1 to 1."""
    columns = np.concatenate([np.sort(random.choice(width, length, replace=False)) for length in lengths])
    return Rows.from_lengths(np.array(lengths), columns, random.uniform(0.1, 1, len(columns)), width)


def dense(rows):
    return rows.csr().toarray().astype(np.float64)
