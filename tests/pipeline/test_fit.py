import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from distributed import Client, get_task_stream

import dwpz
from dwpz.errors import GateError, InputError, StoreError
from dwpz.models.parzen.recommender.model import Paper
from dwpz.models.records import take
from dwpz.models.results import Flag
from dwpz.pipeline.fit import planning
from dwpz.store.records.layout import split
from tests.pipeline.helpers import assert_same_results, everyones, finished_records, flip_a_bit, served


def test_shuffled_rows_on_two_workers_give_what_threads_gave(fitted_store, planted_data, cluster, tmp_path):
    ratings, items = (
        table.sample(fraction=1, shuffle=True, seed=1) for table in (planted_data.ratings, planted_data.items)
    )
    dwpz.ingest(ratings, items, store=tmp_path)
    manifest = dwpz.fit(tmp_path, model=served(fitted_store).plan.settings.model, cluster=cluster)
    assert manifest.plan == served(fitted_store).plan
    assert manifest.metrics == served(fitted_store).manifest.metrics
    assert_same_results(tmp_path, fitted_store)


def test_one_worker_gives_the_same(ingested_store, hybrid_store, copy_of):
    store = copy_of(ingested_store)
    dwpz.fit(store, workers=1)
    assert_same_results(store, hybrid_store)


def test_a_deep_reduction_equals_sums_over_all_users(ingested_store, paper_store, copy_of, cluster, monkeypatch):
    monkeypatch.setattr(planning, "_FEWEST_BLOCKS", 16)
    store = copy_of(ingested_store)
    with Client(cluster, set_as_default=False) as client, get_task_stream(client) as stream:
        manifest = dwpz.fit(store, model="paper", cluster=client)
    assert_same_results(store, paper_store)
    run, fits = served(store), everyones(store, "fits")
    np.testing.assert_allclose(run.summary.helpfulness, fits.weights.csr().toarray().sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(run.summary.bandwidths, np.exp(np.log(fits.bandwidths).mean(axis=0)), rtol=1e-5)
    shown = dwpz.recommend(store, top=10)["item"].to_list()
    assert run.summary.exposure.tolist() == [shown.count(item) for item in run.log.catalogue.ids]
    accuracy = fits.accuracy[fits.flags == 0]
    assert manifest.metrics["soft_accuracy"] == pytest.approx(accuracy.mean())
    assert manifest.metrics["soft_accuracy_error"] == pytest.approx(accuracy.std(ddof=1) / len(accuracy) ** 0.5, 1e-4)
    names = {task["key"][0].rpartition("-")[0] for task in stream.data}
    assert names >= {"prepare-content", "prepare-panel", "users-fit", "aggregate-level1", "aggregate-summary"}
    assert ("dwpz", "users") in cluster.scheduler.extensions["spans"].spans_search_by_name


def test_seen_items_are_barred_unless_repeats_are_allowed(paper_store, planted_data, copy_of):
    store = copy_of(paper_store)
    assert dwpz.recommend(store, top=20).join(planted_data.ratings, on=["user", "item"]).is_empty()
    dwpz.fit(store, model="paper", repeats=True)
    assert not dwpz.recommend(store, top=20).join(planted_data.ratings, on=["user", "item"]).is_empty()


def test_users_whose_fit_fails_get_a_flagged_fallback(ingested_store, paper_store, planted_data, copy_of, monkeypatch):
    real = Paper.fit

    def faulty(model, people):
        if 7 in people.panel_rows:
            raise FloatingPointError("overflow")
        fits = real(model, people)
        return replace(fits, bandwidths=np.where(people.panel_rows[:, None] == 90, np.nan, fits.bandwidths))

    store = copy_of(ingested_store)
    with monkeypatch.context() as patch:
        patch.setattr(Paper, "fit", faulty)
        assert dwpz.fit(store, model="paper").counts["failed"] == 2
    fits = everyones(store, "fits")
    assert np.flatnonzero(fits.flags & Flag.FAILED).tolist() == [7, 90]
    assert dwpz.recommend(store).filter(pl.col("p_like").is_finite()).height == 10 * len(fits.flags)
    others, got, wanted = np.setdiff1d(np.arange(len(fits.flags)), [7, 90]), {}, {}
    split(take(fits, others), got)
    split(take(everyones(paper_store, "fits"), others), wanted)
    np.testing.assert_equal(got, wanted)

    counts = dwpz.fit(store, model="paper", incremental=True).counts
    assert (counts["refitted"], counts["failed"]) == (2, 0)


def test_a_run_in_which_many_fits_fail_is_not_published(ingested_store, copy_of, monkeypatch):
    store = copy_of(ingested_store)
    with monkeypatch.context() as patch, pytest.raises(GateError, match="120 of 120 users failed"):
        patch.setattr(Paper, "fit", lambda *_: 1 / 0)
        dwpz.fit(store, model="paper")
    assert dwpz.status(store)["served"] is None
    assert dwpz.fit(store, model="paper").counts["failed"] == 0


@pytest.mark.parametrize("harm", ["bit", "manifest"])
def test_fitting_again_repairs_the_served_run(paper_store, copy_of, harm):
    store = copy_of(paper_store)
    run, sound = store / served(store).path(), finished_records(store, "blocks/0")
    flip_a_bit(run / "blocks/1") if harm == "bit" else shutil.rmtree(run / "manifest")
    dwpz.fit(store, model="paper")
    assert finished_records(store, "blocks/0") == sound
    assert_same_results(store, paper_store)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "svd"}, "hybrid or paper"),
        ({"top": 10**9}, "from 1 to 1000"),
        ({"top": 2.5}, "whole number"),
        ({"extremes": float("nan")}, "at most 0.5"),
        ({"like_at": 9}, "no rating a like"),
        ({"memory": "lots"}, "such as 4GB"),
        ({"memory": "100MB"}, r"needs about 0\.\d+ GB of memory for each worker, and the budget is 0\.10 GB"),
        ({"target": "1"}, "grouped table"),
        ({"config": {"panel": 5}}, "no setting 'panel'. It has .*panel_events"),
        ({"config": {"panel_events": "all"}}, "config.panel_events must be like its default"),
    ],
)
def test_bad_options_are_refused_before_any_work(ingested_store, copy_of, options, message):
    store = copy_of(ingested_store)
    with pytest.raises(InputError, match=message):
        dwpz.fit(store, **options)
    assert not (store / "runs").exists()


def test_numpy_scalars_are_the_same_options(paper_store, copy_of):
    store = copy_of(paper_store)
    again = dwpz.fit(store, model="paper", top=np.int64(20), seed=np.int64(0), extremes=np.float64(0.1))
    assert again.plan.run == served(paper_store).plan.run
    assert dwpz.evaluate(store, "few", seed=np.int64(1)) == dwpz.evaluate(store, "few", seed=1)


def test_only_the_named_sets_of_a_grouped_table_are_fitted(tmp_path):
    x = np.random.default_rng(0).normal(size=90)
    table = pl.DataFrame({"site": np.repeat(["a", "b", "c"], 30), "x": x, "label": np.where(x > 0, "yes", "no")})
    dwpz.ingest(table, store=tmp_path, set_column="site", label_column="label")
    with pytest.raises(InputError, match="no set 'd'"):
        dwpz.fit(tmp_path, target="d")
    counts = dwpz.fit(tmp_path, target="b").counts
    assert (counts["refitted"], counts["skipped"], counts["failed"]) == (1, 2, 0)
    assert dwpz.predict(tmp_path, table.gather([0, 30, 60]))["pooled"].to_list() == [True, False, True]


def test_a_table_in_place_of_a_store_names_the_call_that_takes_one(planted_data):
    with pytest.raises(InputError, match=r"dwpz\.Recommender\(\)\.fit"):
        dwpz.fit(planted_data.ratings)


def test_a_run_of_another_model_version_serves_its_lists_and_nothing_else(paper_store, planted_data, monkeypatch):
    lists = dwpz.recommend(paper_store)
    monkeypatch.setattr(Paper, "version", Paper.version + 1)
    assert dwpz.recommend(paper_store).equals(lists)
    with pytest.raises(StoreError, match=r"version .* run `dwpz fit`"):
        dwpz.predict(paper_store, planted_data.ratings)


@pytest.mark.parametrize("model", ["hybrid", "paper"])
def test_users_outside_the_panel_are_served_from_its_members(ingested_store, copy_of, cluster, model):
    store, other = copy_of(ingested_store), copy_of(ingested_store)
    dwpz.fit(store, model=model, config={"panel_events": 2400})
    dwpz.fit(other, model=model, config={"panel_events": 2400}, cluster=cluster)
    assert_same_results(store, other)
    panel, weights = served(store).sources.ids.tolist(), dwpz.weights(store)
    assert 40 < len(panel) < 80
    assert set(weights["source"]) <= set(panel)
    assert weights["user"].n_unique() > 110
    assert dwpz.recommend(store).height == 1200
