"""What models read from a stored log, and what reading and appending cost."""

import pickle
import shutil

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.ids import keys_of
from dwpz.data.log import KeyRange
from dwpz.data.synth.shop import planted_shop
from dwpz.store.backends.disk import Disk
from dwpz.store.events import reader
from dwpz.store.log import EventLog
from dwpz.store.records.cache import Cache
from tests.store.helpers import NOON, bytes_in, latest_log, listed, seen_by_models, table

FIELDS = ("times", "values", "weights", "consumed", "baskets")
DAY = 86_400


@pytest.fixture(scope="module")
def shop():
    return planted_shop(150, 60, 3000, 0).events.sort("timestamp")


@pytest.fixture
def files_read(monkeypatch):
    paths, get = [], Disk.get
    monkeypatch.setattr(reader, "_segments", Cache(limit=0, size=lambda columns: 1))
    monkeypatch.setattr(Disk, "get", lambda self, wanted: paths.extend(wanted) or get(self, wanted))
    return paths


def test_returns_cancel_the_latest_earlier_purchases(tmp_path):
    rows = [
        *("ann x 1 2", "ann x 2 3", "ann x 3 -4"),  # all of the second, and one of the first
        *("ann y 1 -1", "ann y 2 1"),  # bought before the log begins, and then again
        *("ann z 5 1", "ann z 5 -1"),
        *("bob x 1 0.1", "bob x 2 0.2", "bob x 3 -0.3"),
        *(f"cy {item} 1 1" for item in "abcdefghijklmnopqrstuvw"),
    ]
    events = table("user item timestamp quantity", *rows).with_columns(pl.col("timestamp").cast(int) + NOON)
    dwpz.ingest(events, store=tmp_path)
    log = latest_log(tmp_path)
    found = seen_by_models(log, "times", "values")
    assert (found["ann"], found["bob"]) == ([("x", NOON + 1, 1), ("y", NOON + 2, 1)], [])
    earlier = EventLog(log.store, log.id, until=NOON + 2)
    assert seen_by_models(earlier, "values")["ann"] == [("x", 2), ("x", 3), ("y", 1)]


def test_types_become_weights_and_a_new_weight_holds_for_old_events(tmp_path):
    header = "user item timestamp event"
    first = table(header, f"ann x {NOON} view", f"ann y {NOON + 1} purchase", f"ann z {NOON + 2} dislike")
    dwpz.ingest(first, store=tmp_path)
    view, purchase, dislike = seen_by_models(latest_log(tmp_path), "weights", "consumed")["ann"]
    assert 0 < view[1] < purchase[1] == 1 and dislike[1] < 0
    assert (view[2], purchase[2], dislike[2]) == (False, True, True)
    assert dwpz.ingest(first, store=tmp_path, append=True, events={"view": 0.5}).changed
    assert seen_by_models(latest_log(tmp_path), "weights")["ann"][0] == ("x", 0.5)


def test_one_instant_is_a_basket_unless_a_column_says_otherwise(tmp_path):
    rows = [
        f"ann z {NOON} s1",
        f"ann y {NOON} s1",
        f"ann x {NOON + 5} s1",
        f"ann w {NOON + 9} s2",
        f"bob x {NOON + 9} s2",
    ]
    events = table("user item timestamp session", *rows)
    for name, baskets, options in ("sessions", [0, 0, 0, 1], {}), ("instants", [0, 0, 1, 2], {"basket_column": "none"}):
        dwpz.ingest(events, store=tmp_path / name, **options)
        log = latest_log(tmp_path / name)
        assert seen_by_models(log, "baskets") == {"ann": list(zip("yzxw", baskets, strict=True)), "bob": [("x", 0)]}
        assert log.summary.baskets == baskets[-1] + 2


def test_a_log_is_the_same_however_it_was_split_into_nights(tmp_path, shop, small_partitions):
    dwpz.ingest(shop.sample(fraction=1, shuffle=True, seed=0), store=tmp_path / "whole")
    moments = shop["timestamp"].unique().sort()
    windows = [
        moments[max(start - 40, 0) : start + len(moments) // 12] for start in range(0, len(moments), len(moments) // 12)
    ]
    for window in windows[3:] + windows[:3]:
        dwpz.ingest(shop.filter(pl.col("timestamp").is_in(window.implode())), store=tmp_path / "nights", append=True)
    whole, nights = latest_log(tmp_path / "whole"), latest_log(tmp_path / "nights")
    assert nights.summary == whole.summary
    assert (whole.summary.events, whole.partitions, nights.partitions) == (len(shop), 8, 8)
    assert len(nights.reader.layout.layers) <= 8 < len(nights.reader.layout.nights)
    assert seen_by_models(nights, *FIELDS) == seen_by_models(whole, *FIELDS)
    assert listed(tmp_path / "nights", "user", "item", "basket") == listed(tmp_path / "whole", "user", "item", "basket")
    assert sorted(listed(tmp_path / "whole", "user", "item").elements()) == sorted(shop.select("user", "item").rows())

    everyone = whole.users(KeyRange())
    np.testing.assert_array_equal(everyone.people.keys, np.sort(keys_of(shop["user"].unique())))
    some = nights.users(KeyRange(int(everyone.people.keys[17]), int(everyone.people.keys[80])))
    assert some.ids.tolist() == everyone.ids[17:81].tolist()
    np.testing.assert_array_equal(some.people.events.items, everyone.people.events.take(np.arange(17, 81)).items)


def test_a_full_export_every_night_does_not_pile_up(tmp_path, shop):
    for night in range(10):
        dwpz.ingest(shop[: 2900 + 10 * night], store=tmp_path, append=True)
    log = latest_log(tmp_path)
    assert log.reader.layout.rows <= 2 * log.summary.events == 2 * 2990


def test_an_append_reads_no_old_events_and_one_user_reads_one_segment(tmp_path, shop, small_partitions, files_read):
    dwpz.ingest(shop[:2900], store=tmp_path)
    old, size = [entry.path for entry in latest_log(tmp_path).reader.layout.segments], bytes_in(tmp_path)
    files_read.clear()
    tonight = shop[2900:2930].with_columns(
        pl.col("timestamp") + (pl.duration(days=2) if shop["timestamp"].dtype.is_temporal() else 2 * DAY)
    )
    assert dwpz.ingest(tonight, store=tmp_path, append=True).new == 30
    assert [path for path in files_read if path.startswith(tuple(old)) and "/times/" in path] == []
    assert bytes_in(tmp_path) - size < size / 4
    files_read.clear()
    assert len(dwpz.events(tmp_path, user=shop["user"][0]))
    assert len({path.split("/")[1] for path in files_read if path.startswith(tuple(old))}) == 1 < len(old)


def test_a_log_pickles_as_an_address(tmp_path, shop):
    dwpz.ingest(shop, store=tmp_path / "store")
    log = latest_log(tmp_path / "store")
    log.users(KeyRange())
    address = pickle.dumps(log)
    shutil.rmtree(tmp_path / "store")
    assert len(address) < 500
    assert pickle.loads(address).id == log.id
