import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.ids import keys_of
from dwpz.data.synth.planted import planted
from dwpz.errors import DwpzError, InputError, StoreError
from dwpz.store.snapshots import forgotten, forgotten_count
from dwpz.store.store import Store
from tests.store.helpers import NOON, files_under, latest_log, listed, published, refuse, table

SECRET, THEIR_RATING = "someone-private", 3.14159
MARKS = {
    "id": SECRET.encode(),
    "key": keys_of([SECRET]).tobytes(),
    "rating": np.float32(THEIR_RATING).tobytes(),
    "basket": b"their-order",
    "attribute": b"Theirtown",
    "tag": b"theirsecrettag",
}


def traces(folder):
    contents = [path.read_bytes() for path in files_under(folder)]
    return {name for name, mark in MARKS.items() if any(mark in content for content in contents)}


def assert_not_served(store):
    with pytest.raises(DwpzError):
        dwpz.recommend(store, user=SECRET)
    weights = dwpz.weights(store)
    assert SECRET not in {
        *dwpz.recommend(store)["user"],
        *weights["user"],
        *weights["source"],
        *dwpz.events(store)["user"],
    }


def test_a_forgotten_user_is_not_served_never_returns_and_leaves_no_trace(tmp_path):
    data = planted(60, 40, 900, seed=0)
    others = data.ratings.select("user", "item", pl.col("rating").cast(pl.Float64), order_id="o" + pl.col("user"))
    items = others["item"].unique().sort()[:20]
    theirs = pl.DataFrame(
        {"user": SECRET, "item": items, "rating": [THEIR_RATING, 1, 5, 4] * 5, "order_id": "their-order"}, strict=False
    )
    everyone = pl.concat([others, theirs])
    tags = table(
        "user item tag",
        *(f"{who} {item} {tag}" for item in items[:5] for who, tag in ((SECRET, "theirsecrettag"), ("1", "fine"))),
    )
    tables = {"items": [data.items, tags], "users": table("user town", f"{SECRET} Theirtown", "1 Ours", "2 Ours")}
    dwpz.ingest(everyone, **tables, store=tmp_path)
    for seed in (0, 1):
        dwpz.fit(tmp_path, model="paper", seed=seed)
    refuse(tmp_path, dwpz.ingest(everyone[-40:], store=tmp_path, append=True).night)
    Store.open(tmp_path).files.put({"staging/killed/rows/0-0-0.arrow": SECRET.encode()})
    assert SECRET in set(dwpz.weights(tmp_path)["source"])
    in_memory = dwpz.load(tmp_path)
    assert len(in_memory.recommend(user=SECRET))

    assert dwpz.forget(tmp_path, SECRET).ratings == 20
    assert not (tmp_path / "staging").exists()
    assert_not_served(tmp_path)
    with pytest.raises(DwpzError):
        in_memory.recommend(user=SECRET)
    dwpz.rollback(tmp_path)
    assert_not_served(tmp_path)
    dwpz.ingest(everyone, **tables, store=tmp_path)
    dwpz.ingest(theirs, **tables, store=tmp_path, append=True)
    assert dwpz.gc(tmp_path).holding_forgotten
    assert traces(tmp_path) == set(MARKS)
    dwpz.rollback(tmp_path, to=dwpz.status(tmp_path)["served"], with_data=True)
    assert_not_served(tmp_path)

    manifest = dwpz.fit(tmp_path, model="paper", incremental=True)
    assert manifest.plan.parent is None
    assert dwpz.gc(tmp_path, keep=10).kept == (manifest.plan.run,)
    assert traces(tmp_path) == set()
    assert_not_served(tmp_path)
    assert len(dwpz.events(tmp_path, night=2)) == 20
    assert any("fine" in str(column.values) for column in latest_log(tmp_path).item_columns)
    assert dwpz.verify(tmp_path).ok


@pytest.mark.parametrize("given", [" 8 ", 8, 8.0, "8.0", np.int64(8)])
def test_an_id_is_forgotten_however_it_is_written(tmp_path, given):
    events = table("user item timestamp", f"8 x {NOON}", f"9 x {NOON}")
    dwpz.ingest(events, store=tmp_path)
    assert (dwpz.forget(tmp_path, given).ratings, forgotten_count(Store.open(tmp_path))) == (1, 1)
    for append in False, True:
        dwpz.ingest(events.with_columns(pl.col("user") + ".0"), store=tmp_path, append=append)
        assert listed(tmp_path, "user") == {("9",): 1}


def test_forgetting_rewrites_only_the_segments_of_those_users(tmp_path, small_partitions):
    ratings = planted(100, 80, 3000).ratings
    dwpz.ingest(ratings, store=tmp_path / "erased")
    before = latest_log(tmp_path / "erased").reader.layout.segments
    dwpz.forget(tmp_path / "erased", "3")
    after = latest_log(tmp_path / "erased")
    assert len(set(before) - set(after.reader.layout.segments)) == 1 < len(before)
    assert after.id == dwpz.ingest(ratings.filter(pl.col("user") != "3"), store=tmp_path / "never").snapshot


def test_a_mistyped_id_forgets_nobody(store):
    published(store, 1)
    keys = keys_of(["ann", "bob", "bobb"])
    with pytest.raises(InputError, match="no user 'bobb'"):
        dwpz.forget(store.location, ["ann", "bobb"])
    with pytest.raises(InputError, match="leave no users"):
        dwpz.forget(store.location, "ann", "bob", "cy")
    assert not forgotten(store, keys).any()
    dwpz.forget(store.location, ["ann", "bobb"], unknown=True)
    assert forgotten(store, keys).tolist() == [True, False, True]
    assert dwpz.forget(store.location, "ann").ratings == 0
    assert set(dwpz.events(store)["user"]) == {"bob", "cy"}


def test_losing_the_list_of_the_forgotten_is_an_error_rather_than_an_amnesty(store):
    published(store, 1)
    keys = keys_of(["ann", "bob", "cy"])
    dwpz.forget(store.location, "ann")
    store.remove("forgotten")
    with pytest.raises(StoreError, match=r"forgotten/zarr\.json is missing"):
        forgotten(Store.open(store.location), keys)
    assert [problem.path for problem in dwpz.verify(store.location).problems] == ["forgotten/zarr.json"]
    dwpz.forget(store.location, "ann")
    assert forgotten(store, keys).tolist() == [True, False, False]
