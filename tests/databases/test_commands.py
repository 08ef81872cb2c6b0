"""From a shop's database to its table of lists."""

import polars as pl
import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main
from dwpz.data.synth.shop import planted_shop
from dwpz.errors import InputError
from dwpz.io.databases import replace_table
from tests.databases.helpers import sql


@pytest.fixture(scope="module")
def shop():
    return planted_shop(users=40, items=60, events=900)


@pytest.fixture
def filled(database, shop):
    for table, frame in {"purchases": shop.events, "products": shop.items, "customers": shop.users}.items():
        replace_table([frame], database, table)
    return database


def test_a_database_gives_the_same_data_as_frames_and_takes_the_lists(filled, shop, tmp_path):
    store, said = tmp_path / "store", []

    def run(*words, exit_code=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        said.append(result.output)

    queries = "--items-query", "SELECT * FROM products", "--users-query", "SELECT * FROM customers"
    run("ingest", filled, "--query", "SELECT * FROM purchases", *queries, "--store", store)
    from_frames = dwpz.ingest(shop.events, shop.items, users=shop.users, store=tmp_path / "frames")
    assert dwpz.status(store)["snapshot"] == from_frames.snapshot

    ingest = f'[ingest]\nevents = "{filled}"\nquery = "SELECT * FROM purchases"\nmode = "append"'
    export = f'[[export]]\noutput = "{filled}"\ntable = "lists"'
    (tmp_path / "job.toml").write_text(f'store = "store"\nmetrics = "dwpz.prom"\n{ingest}\n{export}')
    run("run", tmp_path / "job.toml", "--json")
    expected = dwpz.recommend(store).select("user", "item", "rank").rows()
    assert sorted(sql(filled, 'SELECT "user", item, rank FROM lists')) == sorted(expected)
    run("similar", store, "--together", "--top=1", "-o", filled, "--table", "lists")
    assert sql(filled, "SELECT count(*), max(rank) FROM lists") == [(60, 1)]

    run("status", store, "--json")
    run("recommend", store, "-o", filled, exit_code=2)
    run("ingest", filled, "--store", store, exit_code=2)
    run("ingest", filled, "--query", "SELECT 1 AS one", "--store", store, exit_code=2)
    run("recommend", store, "--deny", filled, exit_code=2)
    run("fit", filled, exit_code=2)
    written = [path.read_bytes() for path in (tmp_path / "dwpz.prom", *store.rglob("*")) if path.is_file()]
    assert "hunter2" not in "".join(said) and not any(b"hunter2" in content for content in written)


def test_a_sqlite_file_given_as_a_path_says_how_to_read_it(tmp_path):
    replace_table([pl.DataFrame({"user": ["1"], "item": ["2"]})], f"sqlite:///{tmp_path}/shop.db", "purchases")
    with pytest.raises(InputError, match=f"sqlite:///{tmp_path}/shop.db --query"):
        dwpz.ingest(tmp_path / "shop.db", store=tmp_path / "store")
