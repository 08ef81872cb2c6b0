"""A grouped table through ingest, fit and serving."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.store.runs import Run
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


def test_an_explanation_adds_up_to_the_prediction(store):
    parts = dwpz.explain(store, "new", "v030", top=2)
    assert parts["part"].to_list() == ["start", "own rows", "source", "source", "other sets", "total"]
    expected = dwpz.predict(store, TABLE[30].with_columns(site=pl.lit("new")))[CLASSES]
    np.testing.assert_allclose(parts[CLASSES][:-1].sum(), expected, atol=1e-5)
    np.testing.assert_allclose(parts[CLASSES][-1], expected, atol=1e-5)
    with pytest.raises(dwpz.DwpzError, match="no row 'v999'"):
        dwpz.explain(store, "new", "v999")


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
    run = Run.published(Store.open(tmp_path))
    assert run.fits_of(np.flatnonzero(run.ids.users == "new")).gain[0] > 0.05


def test_a_forgotten_sets_rows_leave_the_store(store, model, copy_of):
    store = copy_of(store)
    dwpz.forget(store, ["east"])
    with pytest.raises(dwpz.DwpzError, match="no row"):
        dwpz.explain(store, "new", "v379")
    dwpz.fit(store, model=model, force=True)
    snapshot = Run.published(Store.open(store)).snapshot
    assert snapshot.ids.items.tolist() == TABLE["visit"][:260].to_list()
    assert snapshot.columns[1].values.tolist() == TABLE["age"][:260].to_list()


def test_a_loaded_run_goes_on_answering_after_gc(store, model, copy_of):
    store = copy_of(store)
    loaded, old = dwpz.load(store), Run.published(Store.open(store))
    expected = dwpz.predict(store, TABLE), dwpz.explain(store, "new", "v030")
    dwpz.ingest(TABLE.head(300), store=store, **ROLES)
    dwpz.fit(store, model=model, force=True)
    dwpz.gc(store, keep=1)
    assert not old.store.has(old.path("basis"))
    assert_frame_equal(loaded.predict(TABLE), expected[0])
    assert_frame_equal(loaded.explain("new", "v030"), expected[1])


def test_the_job_file_runs(tmp_path):
    jobs = shutil.copytree(Path(__file__).parents[2] / "jobs", tmp_path / "jobs")
    (tmp_path / "demo").mkdir()
    TABLE.rename({"site": "hospital", "grade": "disease"}).write_csv(tmp_path / "demo/visits.csv")
    dwpz.run(jobs / "grouped.toml")
    assert "north" in (tmp_path / "demo/grouped.html").read_text()


def test_day_numbers_are_refused_where_dates_were_learned(tmp_path, cluster):
    dates = pl.Series([None if row == 3 else f"2023-{row % 12 + 1:02}-15" for row in range(len(TABLE))])
    table = TABLE.with_columns(admitted=dates)
    dwpz.ingest(table, store=tmp_path / "store", **ROLES)
    dwpz.fit(tmp_path / "store", cluster=cluster)
    assert len(dwpz.predict(tmp_path / "store", table.head(5).with_columns(age=45_000))) == 5
    with pytest.raises(dwpz.DwpzError, match="'45000' in column 'admitted' looks like a spreadsheet's day number"):
        dwpz.predict(tmp_path / "store", table.head(5).with_columns(admitted=45_000))
