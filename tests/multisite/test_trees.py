"""The boosted trees against LightGBM itself, and what they add."""

import lightgbm
import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from dwpz.models.inputs import Settings
from dwpz.models.labelled.features import FeatureTable, InputEncoding, TableFeature
from dwpz.models.labelled.fitted import FittedClassifier
from dwpz.models.labelled.rows import arrange
from dwpz.models.multisite.base_model.forest import Forest
from dwpz.models.multisite.config import BoostingConfig, MultisiteConfig

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(7000, 5))
TRUTH = 4.0 * ((X[:, 0] > 0.3) & (X[:, 1] < 0.5) & (X[:, 2] > -0.6)) - 3.0 * (X[:, 3] > 1) - 1
Y, SETS = TRUTH + RANDOM.logistic(size=len(X)) > 0, np.arange(len(X)) % 4
TABLE = FeatureTable(tuple(map(TableFeature, "abcde")), X)
TRAIN, TEST = slice(4000), slice(4000, None)


def fitted(**config):
    encoding = InputEncoding(TABLE.columns)
    return FittedClassifier(
        arrange(X[TRAIN], Y[TRAIN], SETS[TRAIN], (4, 2), 0), encoding, Settings(), MultisiteConfig(**config)
    )


@pytest.fixture(scope="module")
def model():
    return fitted(reference_rows=500, own_kernel_rows=200)


def test_stored_trees_give_lightgbms_outputs_whatever_the_gaps():
    x = X[:1500].astype(np.float32)
    x[(X[:1500, 4] > 1) & Y[:1500], 0] = x[::7, 1] = np.nan
    options = {"objective": "binary", "max_depth": 4, "num_leaves": 9, "verbose": -1, "num_threads": 1}
    boosters = [lightgbm.train(options, lightgbm.Dataset(x[half::2], Y[half:1500:2]), 15) for half in (0, 1)]
    forest = Forest.of([[tree["tree_structure"] for tree in each.dump_model()["tree_info"]] for each in boosters], 4)
    x[::5, 2] = np.nan  # a gap where training had none
    expected, folds = (
        np.array([each.predict(x, raw_score=True, num_threads=1) for each in boosters]),
        np.arange(1500) % 2,
    )
    np.testing.assert_allclose(forest.outputs(x), expected.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(forest.outputs(x, folds), expected[folds, np.arange(1500)], atol=1e-5)
    sums = [forest.contributions(x[[row]]).sum() for row in range(20)]
    np.testing.assert_allclose(sums - expected.mean(axis=0)[:20], -forest.values[:, :, 0].sum() / 2, atol=1e-5)


def test_sharp_edges_are_learned_as_well_as_by_boosting_alone(model):
    treeless = fitted(boosting=BoostingConfig(fewest_rows=10**9))
    ours, without = (log_loss(Y[TEST], each.probabilities(SETS[TEST], TABLE.take(TEST))) for each in (model, treeless))
    peer = HistGradientBoostingClassifier(max_depth=4, max_iter=60).fit(X[TRAIN], Y[TRAIN]).predict_proba(X[TEST])
    assert ours < min(without - 0.02, log_loss(Y[TEST], peer) + 0.003)
    assert ours < log_loss(Y[TEST], expit(TRUTH[TEST])) + 0.025


def test_an_explanation_credits_the_inputs_that_the_trees_split_on(model):
    row = np.array([[1.0, 0.0, 0.0, 0.0, 2.0]])
    parts = model.model.explain(model.fit_of(1), row)
    total = parts.base_rate + parts.by_input.sum(axis=0) + parts.by_set.sum(axis=0)
    np.testing.assert_allclose(
        total, model.probabilities(np.array([1]), FeatureTable(TABLE.columns, row))[0], atol=1e-6
    )
    assert parts.by_input[:, 1].argmax() == 0 and parts.by_input[:4, 1].min() > abs(parts.by_input[4, 1])
    np.testing.assert_allclose(model.model.explain(model.fit_of(1), -row).base_rate, parts.base_rate, atol=1e-5)


def test_the_kernel_sums_over_a_bounded_sample_that_stands_for_every_row(model):
    parts = model.model.explain(model.fit_of(1), X[:1])
    everything = fitted(boosting=BoostingConfig(fewest_rows=10**9)).fit_of(1)
    assert (len(model.fit_of(1).points), len(everything.points)) == (200, 1000)
    assert model.fit_of(1).masses[:, :2].sum() == pytest.approx(1000)
    assert sorted(parts.sets) == [0, 1, 2, 3]


def test_without_trees_the_kernel_learns_what_polynomials_cannot_and_which_inputs_matter():
    x = np.random.default_rng(0).uniform(0, 5, size=(3000, 4))
    y, table = x[:, :2].astype(int).sum(axis=1) % 2, FeatureTable(TABLE.columns[:4], x)
    rows, config = arrange(x[:2000], y[:2000], 0 * y[:2000], (1, 2), 0), MultisiteConfig(boosting=BoostingConfig(10**9))
    model = FittedClassifier(rows, InputEncoding(table.columns), Settings(), config)
    assert np.mean(model.probabilities(0 * y, table).argmax(axis=1)[2000:] == y[2000:]) > 0.85
    assert model.fit_of(0).bandwidths[2:].min() > 3 * model.fit_of(0).bandwidths[:2].max()
