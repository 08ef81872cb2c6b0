"""A grouped table through ingest, fit and serving."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.models.multisite.model import Multisite
from dwpz.store.sites_runs import SitesRun
from dwpz.store.store import Store
from tests.multisite.helpers import clinic_table

TABLE = clinic_table()
FEATURES = TABLE.select("ward", "age", "dose")
ROLES = {"set_column": "site", "label_column": "grade", "id_column": "visit", "group_column": "patient"}
CLASSES = ["p_mild", "p_none", "p_severe"]


def estimated(target, **options):
    model = dwpz.ParzenTransferClassifier(target, **options)
    return model.fit(FEATURES, TABLE["grade"], sets=TABLE["site"], groups=TABLE["patient"])


@pytest.fixture(scope="module", params=["hybrid", "paper"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def store(model, made_once, cluster):
    def make(path):
        dwpz.ingest(TABLE.sample(fraction=1, shuffle=True, seed=0), store=path, **ROLES)
        dwpz.fit(path, model=model, cluster=cluster)

    return made_once(f"grouped-{model}", make)


@pytest.mark.parametrize("site", ["new", "007", "east"])
def test_the_batch_and_the_estimator_agree(store, model, site):
    estimator, answers = estimated(site, model=model), dwpz.predict(store, TABLE.with_columns(site=pl.lit(site)))
    assert answers.columns[:7] == ["row", "set", "label", *CLASSES, "pooled"] and not answers["pooled"].any()
    np.testing.assert_allclose(answers[CLASSES], estimator.predict_proba(FEATURES), atol=1e-5)
    assert answers["label"].to_list() == estimator.predict(FEATURES).tolist()
    weights = dict(dwpz.weights(store, site).select("source", "weight").rows())
    assert weights == pytest.approx(estimator.set_weights_, rel=1e-4)


def test_rows_keep_their_order_and_an_unknown_set_is_pooled(store, model):
    rows = TABLE.head(4).with_columns(site=pl.Series(["north", "7", None, "east"]))
    answers = dwpz.predict(store, rows)
    assert answers.select("row", "set", "pooled").rows() == list(
        zip(rows["visit"], rows["site"], [0, 1, 1, 0], strict=True)
    )
    np.testing.assert_allclose(
        answers[CLASSES][1:3], estimated(None, model=model).predict_proba(FEATURES[1:3]), atol=1e-5
    )
    assert dwpz.predict(store, rows.drop("visit"))["row"].to_list() == ["1", "2", "3", "4"]
    assert dwpz.predict(store, rows.clear()).schema == answers.schema
    assert_frame_equal(dwpz.load(store).predict(rows), answers)


def test_an_explanation_adds_up_to_the_prediction(store, model):
    parts, features = (
        dwpz.explain(store, "new", "v030", top=2),
        ["feature", "feature", "other features"] * (model == "hybrid"),
    )
    assert parts["part"].to_list() == ["base rate", *features, "own rows", "source", "source", "other sets", "total"]
    expected = dwpz.predict(store, TABLE[30].with_columns(site=pl.lit("new")))[CLASSES]
    np.testing.assert_allclose(parts[CLASSES][:-1].sum(), expected, atol=1e-5)
    np.testing.assert_allclose(parts[CLASSES][-1], expected, atol=1e-5)
    with pytest.raises(dwpz.DwpzError, match="no row 'v999'"):
        dwpz.explain(store, "new", "v999")


@pytest.mark.parametrize("model", ["hybrid"], indirect=True)
def test_an_explanation_names_each_feature_with_its_value(store):
    row = TABLE.filter(pl.col("ward") == "b").sort("age").row(-1, named=True)
    parts = dwpz.explain(store, "north", row["visit"]).filter(part="feature")
    assert parts["feature"].to_list() == ["age", "ward", "dose"]
    assert (float(parts["value"][0]), parts["value"][1]) == (pytest.approx(row["age"]), "b")
    assert parts["p_severe"][:2].min() > 3 * abs(parts["p_severe"][2])


def test_workers_predict_what_one_process_does(store, cluster):
    assert_frame_equal(dwpz.predict(store, TABLE, cluster=cluster), dwpz.load(store).predict(TABLE))


def test_appended_sets_and_rows_are_fitted_without_the_others(store, model, copy_of):
    store = copy_of(store)
    before, twin = (
        dwpz.predict(store, TABLE),
        TABLE.filter(site="east").with_columns(site=pl.lit("a twin"), visit="t" + pl.col("visit")),
    )
    later = TABLE.filter(site="north").head(6).with_columns(site=pl.lit("new"), visit="n" + pl.col("visit"))
    dwpz.ingest(pl.concat([twin, later]), store=store, append=True)
    manifest = dwpz.fit(store, model=model, incremental=True)
    assert (manifest.counts["users"], manifest.counts["refitted"]) == (5, 2)
    dwpz.gc(store, keep=1)
    after = dwpz.predict(store, TABLE)
    assert set(TABLE["site"].filter((after[CLASSES] != before[CLASSES]).to_numpy().any(axis=1))) == {"new"}
    answers = dwpz.predict(store, twin)
    assert not answers["pooled"].any() and (answers["label"] == twin["grade"]).mean() > 0.6
    assert dwpz.weights(store, "a twin")["source"][0] == "east"
    assert dwpz.explain(store, "a twin", "tv379")[CLASSES][-1].row(0) == pytest.approx(
        answers[CLASSES][-1].row(0), abs=1e-5
    )
    assert dwpz.fit(store, model=model, incremental=True) == manifest


def test_an_interrupted_fit_resumes_and_a_failed_set_is_pooled(tmp_path, monkeypatch):
    dwpz.ingest(TABLE, store=tmp_path, **ROLES)
    fit, errors = Multisite.fit, [ZeroDivisionError, MemoryError]

    def failing(self, own, target):
        if len(own) == 20:
            raise errors.pop()
        return fit(self, own, target)

    monkeypatch.setattr(Multisite, "fit", failing)
    with pytest.raises(MemoryError):
        dwpz.fit(tmp_path)
    monkeypatch.setattr(Multisite, "learn", None)
    assert dwpz.fit(tmp_path, force=True).counts["failed"] == 1
    assert dwpz.predict(tmp_path, TABLE)["pooled"].to_list() == (TABLE["site"] == "new").to_list()


def test_another_version_of_the_model_serves_only_its_weights(tmp_path, monkeypatch):
    dwpz.ingest(TABLE, store=tmp_path, **ROLES)
    dwpz.fit(tmp_path)
    monkeypatch.setattr(Multisite, "version", Multisite.version + 1)
    assert len(dwpz.load(tmp_path).weights()) == 12
    with pytest.raises(dwpz.DwpzError, match="dwpz fit"):
        dwpz.predict(tmp_path, TABLE)
    assert dwpz.fit(tmp_path, incremental=True).counts["refitted"] == 4


def test_rows_to_predict_need_every_feature(store):
    with pytest.raises(dwpz.DwpzError, match="no column 'dose'"):
        dwpz.predict(store, TABLE.drop("dose"))
    with pytest.raises(dwpz.DwpzError, match="row 1: 'old' in column 'age' is not a number"):
        dwpz.predict(store, TABLE.with_columns(age=pl.lit("old")))


def test_a_new_category_is_a_gap_and_is_pointed_out(store, caplog):
    answers = dwpz.predict(store, TABLE[[0, 0, 0]].with_columns(ward=pl.Series(["z", None, "B"])))[CLASSES].rows()
    assert answers[0] == pytest.approx(answers[1])
    assert "values of 'ward' were not learned from, and count as gaps: 'z'\n" in caplog.text


def test_only_named_targets_are_fitted(tmp_path):
    dwpz.ingest(TABLE, store=tmp_path, **ROLES)
    dwpz.fit(tmp_path, target=["new"])
    answers = dwpz.predict(tmp_path, TABLE)
    assert answers["pooled"].to_list() == (TABLE["site"] != "new").to_list()
    np.testing.assert_allclose(answers[CLASSES][:20], estimated("new").predict_proba(FEATURES[:20]), atol=1e-5)
    run = SitesRun.published(Store.open(tmp_path))
    assert run.fit_of(run.sources.find(["new"])[0]).gain > 0.05


def test_a_forgotten_sets_rows_leave_the_store(store, model, copy_of):
    store = copy_of(store)
    dwpz.forget(store, ["east"])
    with pytest.raises(dwpz.DwpzError, match="no row"):
        dwpz.explain(store, "new", "v379")
    assert "east" not in {*dwpz.weights(store)["source"], *dwpz.explain(store, "new", "v030")["source"]}
    assert dwpz.predict(store, TABLE.tail(1))["pooled"].all()
    dwpz.fit(store, model=model, force=True, incremental=True)
    run = SitesRun.published(Store.open(store))
    assert run.plan.parent is None and "east" not in run.sources.names.tolist()
    assert run.table.row_ids.tolist() == TABLE["visit"][:260].to_list()
    assert run.table.columns()["age"].tolist() == TABLE["age"][:260].to_list()


def test_a_loaded_run_goes_on_answering_after_gc(store, model, copy_of):
    store = copy_of(store)
    loaded, old = dwpz.load(store), SitesRun.published(Store.open(store))
    expected = dwpz.predict(store, TABLE), dwpz.explain(store, "new", "v030")
    dwpz.ingest(TABLE.head(300), store=store, **ROLES)
    dwpz.fit(store, model=model, force=True)
    dwpz.gc(store, keep=1)
    assert not old.store.has(old.path("shared"))
    assert_frame_equal(loaded.predict(TABLE), expected[0])
    assert_frame_equal(loaded.explain("new", "v030"), expected[1])


def test_the_job_file_runs(tmp_path):
    jobs = shutil.copytree(Path(__file__).parents[2] / "jobs", tmp_path / "jobs")
    (tmp_path / "demo").mkdir()
    TABLE.rename({"site": "hospital", "grade": "disease"}).write_csv(tmp_path / "demo/visits.csv")
    dwpz.run(jobs / "grouped.toml")
    assert "north" in (tmp_path / "demo/grouped.html").read_text()


def test_day_numbers_are_refused_where_dates_were_learned(tmp_path):
    dates = pl.Series([None if row == 3 else f"2023-{row % 12 + 1:02}-15" for row in range(len(TABLE))])
    table = TABLE.with_columns(admitted=dates)
    dwpz.ingest(table, store=tmp_path / "store", **ROLES)
    dwpz.fit(tmp_path / "store")
    assert len(dwpz.predict(tmp_path / "store", table.head(5).with_columns(age=45_000))) == 5
    with pytest.raises(dwpz.DwpzError, match="'45000' in column 'admitted' looks like a spreadsheet's day number"):
        dwpz.predict(tmp_path / "store", table.head(5).with_columns(admitted=45_000))
