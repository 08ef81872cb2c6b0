from dataclasses import replace

import polars as pl
import pytest

import dwpz
from dwpz.data.synth.shop import planted_shop
from dwpz.serving.run import ServedRun
from dwpz.store.store import Store


@pytest.fixture(scope="session")
def ratings(planted_data):
    return planted_data.ratings.select(pl.col("user", "item").cast(pl.String), "rating")


@pytest.fixture(scope="session")
def run(fitted_store):
    return ServedRun.published(Store.open(fitted_store))


@pytest.fixture(scope="session")
def users(ratings):
    return ratings["user"].unique().sort().to_list()


@pytest.fixture(scope="session")
def loaded(fitted_store):
    return dwpz.load(fitted_store)


@pytest.fixture(scope="session")
def every_score(loaded, run, users):
    """Every user against the whole catalogue, seen items too."""
    table = loaded.recommend(top=len(run.items.ids), repeats=True)
    assert len(table) == len(users) * len(run.items.ids)
    return table


@pytest.fixture(scope="session")
def shop(made_once):
    """Purchases without times, with awkward ids and titles."""
    users = ["007", "7", "NA", "-x7Qz", *(f"u{number}" for number in range(26))]
    bought = [(user, f"i{(3 * row + step) % 40}") for row, user in enumerate(users) for step in (0, 0, 1, 2, 5, 9)]
    items = pl.DataFrame(
        {
            "item": [f"i{number}" for number in range(40)],
            "title": [f"[red]Thing\x1b[2J {number}" for number in range(40)],
            "aisle": ["fruit", "tools"] * 20,
        }
    )

    def make(path):
        dwpz.ingest(pl.DataFrame(bought, ["user", "item"], orient="row"), items=items, store=path)
        dwpz.fit(path)

    return made_once("shop", make)


@pytest.fixture(scope="session")
def market():
    """A year of baskets. The items "launch" and "launch too" have no events, and "2" is no longer listed."""
    planted = planted_shop(users=200, items=120, events=8000, seed=0)
    launches = planted.items[[10, 50]].with_columns(item=pl.Series(["launch", "launch too"]))
    items = pl.concat([planted.items.filter(pl.col("item") != "2"), launches])
    row = pl.int_range(pl.len())
    items = items.with_columns(
        stock=row % 3 > 0, released=pl.date(1994, 12, 31) + pl.duration(days=row), status=pl.lit(None, pl.String)
    )
    newcomer = planted.users[:1].with_columns(user=pl.lit("no events"))
    return replace(planted, items=items, users=pl.concat([planted.users, newcomer]))


@pytest.fixture(scope="session")
def market_store(made_once, market):
    def make(path):
        dwpz.ingest(market.events, items=market.items, users=market.users, store=path)
        dwpz.fit(path)

    return made_once("market", make)


@pytest.fixture(scope="session")
def served(market_store):
    return dwpz.load(market_store)
