"""Stores written by earlier releases open whole, answer as they did, and can be fitted again.

To add a release's stores, run this file at that release: python tests/store/test_released.py FORMAT
"""

import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.store.store import FORMAT

RELEASED = Path(__file__).with_name("released")
KINDS = {"hybrid": {}, "paper": {"model": "paper"}, "grouped": {}}


def answers(folder, kind):
    store, asked = folder / kind, folder / "table.csv"
    found = {"predicted": dwpz.predict(store, asked), "weights": dwpz.weights(store)}
    return found if kind == "grouped" else found | {"lists": dwpz.recommend(store, top=25)}


def write_stores(folder):
    data = planted(users=12, items=40, ratings=150)
    table = data.ratings.join(data.items.select("item", "genres", "minutes"), on="item").sort("user", "item")
    table.write_csv(folder / "table.csv")
    for kind, options in KINDS.items():
        if kind == "grouped":
            dwpz.ingest(
                table.select("user", "rating", "minutes"), set_column="user", label_column="rating", store=folder / kind
            )
        else:
            dwpz.ingest(data.ratings, data.items, store=folder / kind)
        dwpz.fit(folder / kind, **options)
        shutil.rmtree(folder / kind / "lock")  # it names the machine
        for name, answer in answers(folder, kind).items():
            answer.write_parquet(folder / f"{kind}-{name}.parquet")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_store_still_serves_and_refits(version, kind, tmp_path):
    shutil.unpack_archive(RELEASED / f"format-{version}.tar.xz", tmp_path, filter="data")
    assert dwpz.verify(tmp_path / kind).ok
    for name, answer in answers(tmp_path, kind).items():
        assert_frame_equal(answer, pl.read_parquet(tmp_path / f"{kind}-{name}.parquet"), rel_tol=1e-3)
    assert dwpz.fit(tmp_path / kind, seed=1, force=True, **KINDS[kind]).counts["users"] == 12


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_stores(Path(scratch))
        shutil.make_archive(str(RELEASED / f"format-{sys.argv[1]}"), "xztar", scratch)
