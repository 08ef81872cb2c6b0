import shutil
from dataclasses import replace

import polars as pl
import pytest

import dwpz
from dwpz.errors import GateError
from dwpz.pipeline.fit.api import latest_data
from dwpz.pipeline.gate.checks import Gate
from dwpz.store.store import Store
from tests.pipeline.helpers import served


def test_a_truncated_export_is_refused_before_fitting_unless_forced(paper_store, planted_data, copy_of):
    store = copy_of(paper_store)
    dwpz.ingest(planted_data.ratings.head(3840), planted_data.items, store=store)
    with pytest.raises(GateError, match="3,840 ratings, 20% fewer than the 4,800"):
        dwpz.fit(store, model="paper")
    assert [path.name for path in store.glob("runs/*/")] == [served(paper_store).plan.run]
    assert dwpz.fit(store, model="paper", force=True) == served(store).manifest


def test_a_truncated_item_table_is_refused_but_leaving_it_out_is_not(paper_store, planted_data, copy_of):
    store = copy_of(paper_store)
    dwpz.ingest(planted_data.ratings, planted_data.items.head(100), store=store)
    with pytest.raises(GateError, match="100 items with content, 33% fewer"):
        dwpz.fit(store, model="paper")
    dwpz.ingest(planted_data.ratings, store=store)
    Gate(served(store), max_shrink=0.2, max_drop=0.03, force=False).check_data(latest_data(Store(store))[1])


def test_losing_many_light_users_is_refused_but_forgetting_them_is_not(paper_store, planted_data, copy_of):
    store, ratings = copy_of(paper_store), planted_data.ratings
    light = ratings["user"].value_counts().sort("count", "user")["user"][:30].to_list()
    dwpz.ingest(ratings.filter(~pl.col("user").is_in(light)), planted_data.items, store=store)
    with pytest.raises(GateError, match="90 users, 25% fewer"):
        dwpz.fit(store, model="paper")
    dwpz.forget(store, light)
    assert dwpz.fit(store, model="paper").counts["users"] == 90


@pytest.mark.parametrize("incremental", [False, True])
def test_scrambled_ratings_do_not_replace_a_good_run(hybrid_store, planted_data, copy_of, incremental):
    store = copy_of(hybrid_store)
    dwpz.ingest(planted_data.ratings.with_columns(pl.col("rating").shuffle(0)), planted_data.items, store=store)
    with pytest.raises(GateError, match="held-out AUC fell"):
        dwpz.fit(store, incremental=incremental)
    assert served(store).plan == served(hybrid_store).plan


def test_a_bad_night_too_small_to_count_as_drift_is_still_measured(hybrid_store, planted_data, copy_of):
    store = copy_of(hybrid_store)
    reversed_ratings = planted_data.ratings.sample(fraction=0.2, seed=0).with_columns(rating=6 - pl.col("rating"))
    dwpz.ingest(reversed_ratings, store=store, append=True)
    with pytest.raises(GateError, match="held-out AUC fell"):
        dwpz.fit(store, incremental=True)


def test_a_damaged_served_snapshot_does_not_block_the_fit_after_a_forget(paper_store, copy_of):
    store = copy_of(paper_store)
    dwpz.forget(store, "5")
    shutil.rmtree(store / "snapshots" / served(store).plan.snapshot)
    assert dwpz.fit(store, model="paper").counts["users"] == 119


@pytest.mark.parametrize(
    ("auc", "error", "like_at", "given", "passes"),
    [
        (0.76, 0.002, 4, False, False),
        (0.78, 0.002, 4, False, True),
        (0.76, 0.020, 4, False, True),
        (0.76, 0.002, 2, False, False),
        (0.76, 0.002, 2, True, True),
    ],
)
def test_a_fall_counts_if_it_is_large_beyond_noise_and_like_for_like(hybrid_store, auc, error, like_at, given, passes):
    run = served(hybrid_store)

    def scoring(auc, like_at):
        plan = replace(run.plan, settings=replace(run.plan.settings, like_at=like_at), like_at_given=given)
        return replace(run.manifest, plan=plan, metrics={"holdout_auc": auc, "holdout_auc_error": error})

    run.manifest = scoring(0.8, 4)
    try:
        Gate(run, max_shrink=0.2, max_drop=0.03, force=False).check_run(scoring(auc, like_at))
    except GateError:
        assert not passes
    else:
        assert passes
