import polars as pl
import pytest

import dwpz
from dwpz.store.runs import Run
from dwpz.store.store import Store


@pytest.fixture(scope="session")
def ratings(planted_data):
    return planted_data.ratings.select(pl.col("user", "item").cast(pl.String), "rating")


@pytest.fixture(scope="session")
def run(fitted_store):
    return Run.published(Store.open(fitted_store))


@pytest.fixture(scope="session")
def loaded(fitted_store):
    return dwpz.load(fitted_store)


@pytest.fixture(scope="session")
def every_score(loaded, run):
    """Every user against the whole catalogue, seen items too."""
    table = loaded.recommend(top=len(run.ids.items), repeats=True)
    assert len(table) == len(run.ids.users) * len(run.ids.items)
    return table


@pytest.fixture(scope="session")
def shop(made_once):
    """Clicks, with awkward ids and titles."""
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
