"""What a job writes, and what it leaves of earlier nights."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.pipeline.exports import Export, check_export, erase_forgotten, export_exists, write_export
from dwpz.serving.run import ServedRun
from dwpz.store.store import Store


def export(store, output, cluster=None, **keys):
    run, export = ServedRun.published(Store.open(store)), Export(output=str(output), **keys)
    write_export(export, check_export(export, run.log), run, cluster=cluster)
    return export


def latest(folder):
    return pl.read_parquet(folder / (folder / "LATEST").read_text().strip())


def test_workers_write_every_kind_as_one_process_would(market_store, served, cluster, tmp_path):
    kinds = {
        "lists": served.recommend(top=25, titles=True),
        "similar": served.similar(top=25, titles=True),
        "together": served.similar(top=25, titles=True, together=True),
        "audience": served.audience(top=25, titles=True),
    }
    for kind, expected in kinds.items():
        export(market_store, f"{tmp_path / kind}/", cluster, kind=kind, top=25, titles=True)
        assert_frame_equal(latest(tmp_path / kind), expected, check_row_order=False)
    assert_frame_equal(dwpz.recommend(market_store, top=25, titles=True, cluster=cluster), kinds["lists"])


def test_a_database_table_is_replaced(market_store, served, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    assert not export_exists(Export(output=url, table="mail"))
    for items in ["5", "7"], ["launch"]:
        assert export_exists(export(market_store, url, table="mail", kind="audience", items=items))
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        rows = database.execute("select item, rank, user from mail").fetchall()
    assert rows == served.audience("launch").select("item", "rank", "user").rows()


def test_a_folder_in_a_bucket_is_known_to_exist(market_store, bucket):
    assert not export_exists(Export(output=f"{bucket}/lists/"))
    assert export_exists(export(market_store, f"{bucket}/lists/"))


def test_a_night_with_nothing_on_sale_exports_no_rows(market_store, tmp_path, caplog):
    for condition in "status=sale", "category=Fireworks":
        export(market_store, tmp_path / "sale.csv", where=condition)
        assert (tmp_path / "sale.csv").read_text() == "user,rank,item,score,p_like,basis,run\n"
    assert "empty for 201 users" in caplog.text


def test_no_kept_export_holds_a_forgotten_user(market_store, copy_of, tmp_path):
    store, folder = copy_of(market_store), tmp_path / "lists"
    export(store, f"{folder}/")
    exports = [
        export(store, f"{folder}/"),
        *(export(store, tmp_path / f"top.{end}") for end in ("csv", "jsonl", "parquet")),
    ]
    (tmp_path / ".top.csv.0123abcd").write_text("the draft of a job that was killed")

    def in_the_folder():
        return set(pl.read_parquet(folder / "*/*.parquet")["user"])

    dwpz.forget(store, "8")
    export(store, f"{folder}/")
    assert len(list(folder.iterdir())) == 3 and "8" not in in_the_folder()

    dwpz.forget(store, "9")
    expected = dwpz.recommend(store)
    for each in exports:  # as after a night that was refused
        erase_forgotten(each, Store.open(store))
    assert in_the_folder() == set(expected["user"]) and not list(tmp_path.glob(".*"))
    assert_frame_equal(pl.read_parquet(tmp_path / "top.parquet"), expected)
    assert_frame_equal(pl.read_csv(tmp_path / "top.csv", schema=expected.schema), expected)
    assert_frame_equal(pl.read_ndjson(tmp_path / "top.jsonl", schema=expected.schema), expected)


def test_a_failed_export_leaves_the_last_version_and_no_other(market_store, tmp_path, monkeypatch):
    export(market_store, f"{tmp_path}/")
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.setattr("dwpz.store.backends.disk.Disk.flush", lambda files, folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        export(market_store, f"{tmp_path}/")
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"output": "lists.xls"}, "End it in"),
        ({"kind": "bundles"}, "Choose from"),
        ({"kind": "similar", "only_repeats": True}, "does not apply"),
        ({"items": ["1"]}, "does not apply"),
        ({"table": "lists"}, "database"),
        ({"top": "10"}, "whole number"),
        ({"where": 3}, "a text"),
    ],
)
def test_keys_that_cannot_work_are_refused_at_once(keys, message):
    with pytest.raises(dwpz.DwpzError, match=message):
        Export(**{"output": "lists.csv"} | keys)
