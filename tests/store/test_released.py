"""Stores written by earlier releases open whole, answer as they did, and can be fitted again.

To add a release's stores, run this file at that release: python tests/store/test_released.py
"""

import shutil
import tempfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.data.synth.shop import planted_shop
from dwpz.store.store import FORMAT

RELEASED = Path(__file__).with_name("released")
SAMPLES = [(1, kind) for kind in ("hybrid", "paper", "grouped")]
SAMPLES += [(2, kind) for kind in ("hybrid", "paper", "grouped", "shop")]


def stored_answers(store):
    return {"weights": dwpz.weights(store)} | ({} if store.name == "grouped" else {"lists": dwpz.recommend(store)})


def model_answers(store):
    return {"predicted": dwpz.predict(store, store.with_name("table.csv"))}


def write_stores(folder):
    data, shop = planted(users=12, items=40, ratings=150), planted_shop(users=12, items=40, events=200)
    table = data.ratings.join(data.items.select("item", "genres", "minutes"), on="item").sort("user", "item")
    table.write_csv(folder / "table.csv")
    grouped = table.select("user", "rating", "minutes")
    dwpz.ingest(grouped, set_column="user", label_column="rating", store=folder / "grouped")
    dwpz.ingest(shop.events[::2], shop.items, users=shop.users, store=folder / "shop")
    dwpz.ingest(shop.events, store=folder / "shop", append=True)
    for model in "hybrid", "paper":
        dwpz.ingest(data.ratings, data.items, store=folder / model)
    for store in (folder / kind for kind in ("hybrid", "paper", "grouped", "shop")):
        dwpz.fit(store, model="paper" if store.name == "paper" else "hybrid")
        shutil.rmtree(store / "lock")  # it names the machine
        for name, answer in (stored_answers(store) | model_answers(store)).items():
            answer.write_parquet(folder / f"{store.name}-{name}.parquet")


def assert_as_saved(answer, path):
    """Later releases may add columns, and order users otherwise."""
    saved = pl.read_parquet(path)
    saved = saved.filter(pl.col("rank") <= 10) if "rank" in saved.columns else saved
    assert len(saved)
    assert_frame_equal(answer.select(saved.columns), saved, check_row_order=False, rel_tol=1e-3)


@pytest.mark.parametrize(("version", "kind"), SAMPLES)
def test_a_released_store_still_serves_and_refits(version, kind, tmp_path):
    shutil.unpack_archive(RELEASED / f"format-{version}.tar.xz", tmp_path, filter="data")
    store = tmp_path / kind
    assert dwpz.migrate(store) == (version < FORMAT)
    assert dwpz.verify(store).ok
    answers, runs = model_answers(store), dwpz.status(store)["runs"]
    if version < FORMAT:
        assert len(answers.pop("predicted")) == 150 and runs[0]["settings"] == runs[1]["settings"]
        dwpz.rollback(store)
    for name, answer in (answers | stored_answers(store)).items():
        assert_as_saved(answer, tmp_path / f"{kind}-{name}.parquet")
    model = runs[0]["settings"]["model"]
    assert dwpz.fit(store, model=model, seed=1, incremental=True, force=True).counts["refitted"] == 12


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_stores(Path(scratch))
        shutil.make_archive(str(RELEASED / f"format-{FORMAT}"), "xztar", scratch, owner="root", group="root")
