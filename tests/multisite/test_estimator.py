"""The classifier and the splitter as a scikit-learn user meets them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from dwpz import DwpzError, ParzenTransferClassifier, TargetSplit
from tests.multisite.helpers import FLIPPED, SAME, clinic_table, planted_sets

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:dwpz")
MODELS = ["hybrid", "paper"]


@parametrize_with_checks([ParzenTransferClassifier(model=model) for model in MODELS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("ParzenTransferClassifier", ParzenTransferClassifier())


def test_importing_it_brings_no_cluster():
    code = "import sys, dwpz; dwpz.ParzenTransferClassifier; print({'dask', 'distributed', 'zarr'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.fixture
def planted():
    return planted_sets([SAME, SAME, FLIPPED], rows=80, seed=1)


def probabilities(planted, x=None, test_x=None, target=0, **options):
    model = ParzenTransferClassifier(target, **options).fit(planted.x if x is None else x, planted.y, sets=planted.sets)
    return model.predict_proba(planted.test_x if test_x is None else test_x)


def test_a_search_over_a_pipeline_routes_the_sets(planted):
    pipeline = make_pipeline(StandardScaler(), ParzenTransferClassifier(0))
    grid = {"parzentransferclassifier__sharing": ["own", "learned"]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=TargetSplit(0, 4), scoring="neg_log_loss", error_score="raise")
        search.fit(planted.x, planted.y, sets=planted.sets)
    assert search.best_estimator_[-1].sharing == "learned"
    assert list(search.best_estimator_[-1].set_weights_) == [1, 2, 3]


def test_one_fit_answers_for_every_set_through_a_pipeline(planted, caplog):
    sets = np.array([3, 0, 9, 3, 1])
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FunctionTransformer(), ParzenTransferClassifier())
        answers = pipeline.fit(planted.x, planted.y, sets=planted.sets).predict_proba(planted.test_x[:5], sets=sets)
        assert (
            pipeline.score(planted.test_x, planted.test_y, sets=0)
            > 0.75
            > 0.3
            > pipeline.score(planted.test_x, planted.test_y, sets=3)
        )
    assert "pooled: [9]" in caplog.text
    expected = [probabilities(planted, target=None if name == 9 else name)[row] for row, name in enumerate(sets)]
    np.testing.assert_allclose(answers, expected, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_sample_weights_count_rows_or_are_relative(planted, model):
    def answers(weights, rows=slice(None)):
        estimator = ParzenTransferClassifier(0, model=model)
        return estimator.fit(planted.x[rows], planted.y[rows], planted.sets[rows], sample_weight=weights).predict_proba(
            planted.test_x
        )

    counts = np.random.default_rng(0).integers(3, size=len(planted.y))
    np.testing.assert_array_equal(answers(counts), answers(None, np.repeat(np.arange(len(counts)), counts)))
    leaning = answers(0.5 + 4 * planted.y)
    np.testing.assert_allclose(answers(1001 * (0.5 + 4 * planted.y)), leaning, atol=1e-4)
    assert leaning[:, 1].mean() > answers(None)[:, 1].mean() + 0.08
    with pytest.raises(DwpzError, match="not negative"):
        answers(counts - 1)


def test_column_order_does_not_matter(planted):
    np.testing.assert_array_equal(
        probabilities(planted, planted.x[:, ::-1], planted.test_x[:, ::-1]), probabilities(planted)
    )


def test_without_routing_the_splitter_takes_the_sets_as_groups(planted):
    model, folds = ParzenTransferClassifier(0), TargetSplit(0, 4)
    scores = cross_val_score(model, planted.x, planted.y, groups=planted.sets, cv=folds, params={"sets": planted.sets})
    splits = folds.split(planted.x, planted.y, sets=planted.sets)
    for score, (train, test) in zip(scores, splits, strict=True):
        model.fit(planted.x[train], planted.y[train], sets=planted.sets[train])
        assert score == model.score(planted.x[test], planted.y[test])


def test_the_splitter_tests_each_target_row_once_and_keeps_groups_whole(planted):
    patients = np.arange(len(planted.y)) // 2
    splits = list(TargetSplit(0, 3).split(planted.x, planted.y, groups=patients, sets=planted.sets))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(20))
    for train, test in splits:
        assert len(train) + len(test) == len(patients) and not set(patients[train]) & set(patients[test])
    with pytest.raises(DwpzError, match="'elsewhere' has 0 rows"):
        next(TargetSplit("elsewhere").split(planted.x, planted.y, sets=planted.sets))


@pytest.mark.parametrize("model", MODELS)
def test_row_order_does_not_matter(planted, model):
    order = np.random.default_rng(1).permutation(len(planted.y))
    shuffled = ParzenTransferClassifier(0, model=model).fit(planted.x[order], planted.y[order], planted.sets[order])
    np.testing.assert_array_equal(shuffled.predict_proba(planted.test_x), probabilities(planted, model=model))


@pytest.mark.parametrize("model", MODELS)
def test_units_do_not_matter(planted, model):
    units = np.array([1e-200, 1, 1e6, 1e200])
    scaled = probabilities(planted, (planted.x + 7) * units, (planted.test_x + 7) * units, model=model)
    np.testing.assert_allclose(scaled, probabilities(planted, model=model), atol=0.01)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("value", [3.0, np.nan])
def test_features_that_say_nothing_give_the_class_rates(planted, model, value):
    answers = probabilities(planted, np.full_like(planted.x, value), model=model)
    assert np.ptp(answers, axis=0).max() < 1e-6 and 0.3 < answers[0, 0] < 0.7


def test_a_wild_value_spoils_nothing(planted):
    x = planted.x.copy()
    x[50, 0] = 1e300
    wild, tame = (roc_auc_score(planted.test_y, probabilities(planted, rows)[:, 1]) for rows in (x, planted.x))
    assert wild > tame - 0.01


def test_a_gap_can_be_the_signal(planted):
    x = np.random.default_rng(1).normal(size=(len(planted.y), 1))
    x[planted.y == 1] = np.nan
    assert (probabilities(planted, x, [[np.nan], [0.0]])[:, 1] > [0.8, 0.2]).tolist() == [True, False]


@pytest.mark.parametrize("model", MODELS)
def test_a_target_with_no_rows_gets_the_pooled_answer(model, caplog):
    planted = planted_sets([SAME, SAME])
    fitted = ParzenTransferClassifier("new", model=model).fit(planted.x, planted.y, sets=planted.sets)
    assert "'new' has no rows" in caplog.text
    assert fitted.set_weights_ == {0: 1, 1: 1, 2: 1} and fitted.score(planted.test_x, planted.test_y) > 0.75


@pytest.mark.parametrize(("sharing", "weight"), [("own", 0), ("pooled", 1)])
@pytest.mark.parametrize("model", MODELS)
def test_weights_can_be_fixed(planted, model, sharing, weight):
    fitted = ParzenTransferClassifier(0, model=model, sharing=sharing).fit(planted.x, planted.y, sets=planted.sets)
    assert fitted.set_weights_ == dict.fromkeys([1, 2, 3], weight)


def test_a_class_that_the_target_has_not_seen_is_still_predicted():
    x = np.random.default_rng(0).normal(size=(600, 2))
    y, sets = np.array([10, 2, 33])[np.digitize(x[:, 0], [0, 1.2])], np.arange(600) % 3
    kept = (sets > 0) | ((y != 33) & (np.arange(600) < 60))
    model = ParzenTransferClassifier(0).fit(x[kept], y[kept], sets=sets[kept])
    assert model.predict([[-1, 0], [0.6, 0], [2, 0]]).tolist() == [10, 2, 33]


def test_declared_categories_and_times_with_a_zone_keep_their_meaning():
    random = np.random.default_rng(0)
    codes, days = random.integers(30, size=900), random.uniform(0, 365, 900)
    times = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(days, "D")
    gappy = pd.Categorical([None, *codes[1:].tolist()])
    by_code = ParzenTransferClassifier().fit(pd.DataFrame({"ward": gappy}), codes % 2)
    assert by_code.score(pd.DataFrame({"ward": np.arange(30)}), np.arange(30) % 2) == 1
    by_time = ParzenTransferClassifier().fit(pd.DataFrame({"seen": times[:800]}), days[:800] > 200)
    assert by_time.score(pd.DataFrame({"seen": times[800:]}), days[800:] > 200) > 0.95


def test_dates_held_as_objects_are_numbers():
    days = np.random.default_rng(0).permutation(400)
    frame = pd.DataFrame({"seen": (pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")).date})
    assert ParzenTransferClassifier().fit(frame[:300], days[:300] > 200).score(frame[300:], days[300:] > 200) > 0.95


def test_a_stray_word_does_not_turn_numbers_into_categories():
    frame, y = pd.DataFrame({"age": ["?", *map(str, range(39))]}), np.arange(40) > 20
    with pytest.raises(DwpzError, match=r"'age' of X holds numbers, but also '\?'"):
        ParzenTransferClassifier().fit(frame, y)
    assert ParzenTransferClassifier().fit(frame.astype("category"), y).n_features_in_ == 1


def test_tables_of_each_library_with_categories_and_gaps():
    table = clinic_table().with_columns(ward=pl.when(pl.col("patient") % 9 > 0).then("ward"))
    features, answers = table.select("ward", "age", "dose"), []
    nullable = pd.DataFrame(features.to_dict(as_series=False)).convert_dtypes()
    arrow = pa.Table.from_pandas(nullable.astype({"ward": "category"}))
    for frame in (features, nullable, nullable.astype({"ward": "category"}), features.to_arrow(), arrow):
        model = ParzenTransferClassifier("new").fit(frame, table["grade"], sets=table["site"])
        answers.append(model.predict_proba(frame))
    np.testing.assert_array_equal(answers[1:], [answers[0]] * 4)
    assert model.bandwidths_.shape == (3,) and list(model.classes_) == ["mild", "none", "severe"]
    severe = model.predict_proba(pd.DataFrame({"ward": ["a", "unheard of", "b"], "age": 50, "dose": None}))[:, 2]
    assert severe[0] < severe[1] < severe[2]


@pytest.mark.parametrize(
    ("options", "sets", "message"),
    [
        ({}, ["a", "b"], r"shape \(2,\), but X has 4 rows"),
        ({}, ["a", None, "b", "b"], "no value at row 1"),
        ({"model": "exact"}, None, "Give one of 'hybrid', 'paper'"),
    ],
)
def test_bad_arguments_are_named(options, sets, message):
    with pytest.raises(ValueError, match=message):
        ParzenTransferClassifier("a", **options).fit(np.eye(4), [0, 1, 0, 1], sets=sets)


@pytest.mark.parametrize("seed", range(30))
def test_any_small_table_gives_probabilities(seed):
    random = np.random.default_rng(seed)
    rows, features = random.integers(1, 40), random.integers(1, 5)
    x = random.choice([0, 1, 2.5, np.nan, -1e9], size=(rows, features))
    y, sets, groups = (random.integers(random.integers(1, most), size=rows) for most in (4, 12, 9))
    model = ParzenTransferClassifier(0, model=MODELS[seed % 5 == 0], sharing=["learned", "own", "pooled"][seed % 3])
    answers = model.fit(x, y, sets=sets, groups=groups).predict_proba(np.r_[x, random.normal(size=(3, features))])
    assert answers.min() >= 0 and np.allclose(answers.sum(axis=1), 1)
    assert np.isfinite([*model.bandwidths_, *model.set_weights_.values()]).all()
