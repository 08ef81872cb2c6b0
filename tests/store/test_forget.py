import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.errors import DwpzError, InputError, StoreError
from dwpz.store.snapshots import forgotten, latest_snapshot, load_snapshot
from dwpz.store.store import Store
from tests.store.helpers import files_under, published, snapshot

SECRET, THEIR_RATING = "someone-private", 3.14159


def traces(folder):
    marks = (SECRET.encode(), np.float32(THEIR_RATING).tobytes())
    return [any(mark in path.read_bytes() for path in files_under(folder)) for mark in marks]


def assert_not_served(store):
    with pytest.raises(DwpzError):
        dwpz.recommend(store, user=SECRET)
    weights = dwpz.weights(store)
    assert SECRET not in {*dwpz.recommend(store)["user"], *weights["user"], *weights["source"]}


def test_a_forgotten_user_is_not_served_never_returns_and_leaves_no_trace(tmp_path):
    data = planted(60, 40, 900, seed=0)
    user, item, rating = data.ratings.columns[:3]
    others = data.ratings.select(pl.col(user, item).cast(pl.String), pl.col(rating).cast(pl.Float64))
    theirs = pl.DataFrame(
        {user: SECRET, item: others[item].unique().sort()[:20], rating: [THEIR_RATING, 1.0, 5.0, 4.0] * 5}
    )
    everyone = pl.concat([others, theirs])
    dwpz.ingest(everyone, items=data.items, store=tmp_path)
    for seed in (0, 1):
        dwpz.fit(tmp_path, model="paper", seed=seed)
    assert SECRET in set(dwpz.weights(tmp_path)["source"])
    in_memory = dwpz.load(tmp_path)
    assert len(in_memory.recommend(user=SECRET))

    assert dwpz.forget(tmp_path, SECRET).ratings == 20
    assert_not_served(tmp_path)
    with pytest.raises(DwpzError):
        in_memory.recommend(user=SECRET)
    dwpz.rollback(tmp_path)
    assert_not_served(tmp_path)
    dwpz.ingest(everyone, items=data.items, store=tmp_path)
    dwpz.ingest(theirs, store=tmp_path, append=True)
    assert dwpz.gc(tmp_path).holding_forgotten
    assert traces(tmp_path) == [True, True]
    dwpz.rollback(tmp_path, to=dwpz.status(tmp_path)["served"], with_data=True)

    manifest = dwpz.fit(tmp_path, model="paper", incremental=True)
    assert manifest.plan.parent is None
    assert dwpz.gc(tmp_path, keep=10).kept == (manifest.plan.run,)
    assert traces(tmp_path) == [False, False]
    assert_not_served(tmp_path)
    assert dwpz.verify(tmp_path).ok


def test_a_mistyped_id_forgets_nobody(store):
    published(store, 1)
    keys = snapshot(users=("ann", "bob", "bobb")).data.user_keys
    with pytest.raises(InputError, match="no user 'bobb'"):
        dwpz.forget(store.location, ["ann", "bobb"])
    with pytest.raises(InputError, match="leave no users"):
        dwpz.forget(store.location, "ann", "bob", "cy")
    assert not forgotten(store, keys).any()
    dwpz.forget(store.location, ["ann", "bobb"], unknown=True)
    assert forgotten(store, keys).tolist() == [True, False, True]
    assert dwpz.forget(store.location, "ann").ratings == 0
    assert load_snapshot(store, latest_snapshot(store)).ids.users.tolist() == ["bob", "cy"]


def test_losing_the_list_of_the_forgotten_is_an_error_rather_than_an_amnesty(store):
    run = published(store, 1)
    dwpz.forget(store.location, "ann")
    store.remove("forgotten")
    with pytest.raises(StoreError, match=r"forgotten/zarr\.json is missing"):
        forgotten(Store.open(store.location), run.data.user_keys)
    assert [problem.path for problem in dwpz.verify(store.location).problems] == ["forgotten/zarr.json"]
    dwpz.forget(store.location, "ann")
    assert forgotten(store, run.data.user_keys).tolist() == [True, False, False]
