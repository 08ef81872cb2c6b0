"""The fast code against the literal equations, finite differences and scikit-learn."""

from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from dwpz import ParzenTransferClassifier
from dwpz.models.labelled.rows import arrange
from dwpz.models.labelled.scaling import InputScaling
from dwpz.models.multisite.attribution import probability_parts
from dwpz.models.multisite.base_model.logistic import MixedLogistic
from dwpz.models.multisite.base_model.rules import log_probabilities
from dwpz.models.multisite.clusters import _Statistics
from dwpz.models.multisite.kernel.correction import Correction, KernelParameters, ScoredRows
from tests.multisite.helpers import FLIPPED, SAME, planted_sets

ROWS, CLASSES = 75, 3
EVERY = np.arange(ROWS)
KERNEL = KernelParameters(np.log([0.7, 1.3]), -np.arange(9.0).reshape(3, 3) / 5, np.log([0.6, 1.2, 0.9]))


@pytest.fixture
def scored():
    random = np.random.default_rng(0)
    data = arrange(
        random.normal(size=(ROWS, 2)), random.integers(CLASSES, size=ROWS), EVERY % 3, (3, CLASSES), 0, EVERY // 6
    )
    return ScoredRows(
        data, InputScaling.learn(data).apply(data.inputs), log_softmax(random.normal(size=(ROWS, CLASSES)), axis=1)
    )


@pytest.fixture
def correction(scored):
    return Correction(scored.kernel_rows(EVERY, np.ones(ROWS)))


def literal(scored, point, base, weights):
    distances = (((scored.scaled.normal() - point) / np.exp(KERNEL.log_bandwidths)) ** 2).sum(axis=1)
    kernels, (mass, gain, trust) = weights * scored.data.weights * np.exp(-distances / 2), np.exp(KERNEL.log_blend)
    observed, expected = kernels @ np.eye(CLASSES)[scored.data.labels], kernels @ np.exp(scored.base)
    odds = np.exp(base) ** trust * ((observed + mass) / (expected + mass)) ** gain
    return odds / odds.sum()


def test_the_loss_leaves_out_each_rows_whole_unit(scored, correction):
    data, expected = scored.data, []
    assert np.bincount(data.units).max() == 2
    for row, point in enumerate(scored.scaled.normal()):
        weights = np.exp(KERNEL.log_weights[data.sets[row], data.sets]) * (data.units != data.units[row])
        expected.append(-np.log(literal(scored, point, scored.base[row], weights)[data.labels[row]]))
    np.testing.assert_allclose(correction.loss(KERNEL, scored.queries(EVERY, ROWS, EVERY))[0], expected, atol=1e-4)


@pytest.mark.parametrize("part", [field.name for field in fields(KernelParameters)])
def test_gradients_match_finite_differences(scored, correction, part):
    queries, values = scored.queries(EVERY, 50, EVERY), getattr(KERNEL, part)
    differences = []
    for step in 0.01 * np.eye(values.size).reshape(-1, *values.shape):
        up, down = (correction.loss(replace(KERNEL, **{part: values + move}), queries)[0] for move in (step, -step))
        differences.append(queries.weights @ (up - down) / 0.02)
    np.testing.assert_allclose(
        getattr(correction.loss(KERNEL, queries)[1], part).ravel(), differences, rtol=0.01, atol=0.005
    )


@pytest.mark.parametrize("point", [[0.3, -0.2], [40.0, 40.0]])
def test_a_prediction_and_its_parts_match_the_equation(scored, correction, point):
    base, weights = np.log([0.2, 0.3, 0.5]), np.exp(KERNEL.log_weights[0, scored.data.sets])
    expected = literal(scored, np.array(point), base, weights)
    np.testing.assert_allclose(correction.predict(KERNEL, np.array([point]), base[None])[0], expected, atol=1e-5)
    added, _ = correction.parts(KERNEL, np.array(point), base)
    np.testing.assert_allclose(softmax(0.9 * base) + added.sum(axis=0), expected, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_inputs_parts_span_the_change_in_probability(classes):
    parts = 3 * np.random.default_rng(0).normal(size=(5, 1 if classes == 2 else classes))
    parts[1], parts[2] = parts[0], 0
    base_rate, added = probability_parts(parts.sum(axis=0) + 0.3, parts, 0.8, classes)
    start, end = (softmax(0.8 * log_probabilities(0.3 + share * parts.sum(axis=0), classes)) for share in (0, 1))
    np.testing.assert_allclose(
        [base_rate, added.sum(axis=0), added[1], added[2]], [start, end - start, added[0], 0 * end], atol=1e-9
    )


def logistic(x, y, sets):
    """Each set has its own intercept, and its own slope for the first input."""
    known = x, y, np.ones(len(y)), np.zeros(len(y)), np.full(x.shape[1], 0.5), sets
    return MixedLogistic(*known, np.c_[np.ones(len(y)), x[:, 0]], 0.5 * np.eye(2)).solve().solve()


@pytest.mark.parametrize("size", [1, 4])
def test_the_regression_matches_scikit_learn_and_refitting_without_a_unit(size):
    planted = planted_sets([SAME, SAME], rows=60)
    x, y, sets = planted.x, planted.y == 1, planted.sets
    fit, design = logistic(x, y, sets), np.c_[x, np.eye(3)[sets], np.eye(3)[sets] * x[:, :1]]
    reference = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10)
    np.testing.assert_allclose(np.r_[fit.slopes, fit.effects.T.ravel()], reference.fit(design, y).coef_[0], atol=1e-3)
    units = np.arange(len(y)) // size
    refitted = [
        reference.fit(design[units != unit], y[units != unit]).decision_function(design[[row]])[0]
        for row, unit in enumerate(units[:30])
    ]
    assert np.abs(fit.left_out(units)[:30] - refitted).max() < np.abs(fit.logits[:30] - refitted).max() / 15


def test_the_evidence_matches_a_monte_carlo_integral():
    planted = planted_sets([])
    x, y = planted.x[:, :2], planted.y == 1
    draws = np.random.default_rng(0).normal(scale=0.5**0.5, size=(100_000, 4))
    likelihoods = np.exp(-np.logaddexp(0, draws @ np.c_[x, np.ones(20), x[:, 0]].T * np.where(y, -1, 1)).sum(axis=1))
    assert logistic(x, y, planted.sets).evidence() == pytest.approx(np.log(likelihoods.mean()), abs=0.05)


def test_the_covariance_of_planted_effects_is_found():
    random, sets, planted = np.random.default_rng(0), np.arange(18_000) // 60, np.array([[1, 0.4], [0.4, 0.3]])
    x, effects = random.normal(size=(len(sets), 1)), random.multivariate_normal([0, 0], planted, 300)[sets]
    fit = logistic(x, effects[:, 0] + (1 + effects[:, 1]) * x[:, 0] + random.logistic(size=len(sets)) > 0, sets)
    for _ in range(4):
        fit.learn_covariance(fit.covariance, 0, 10)
        fit.solve()
    np.testing.assert_allclose(fit.covariance, planted, atol=0.12)


def test_the_paper_option_is_the_papers_equation():
    planted = planted_sets([SAME, FLIPPED], rows=40)
    model = ParzenTransferClassifier(0, model="paper").fit(planted.x, planted.y, sets=planted.sets)
    scaling = InputScaling.learn(arrange(planted.x, planted.y, planted.sets, (3, 2), 0))
    differences = (planted.test_x[:50, None] - planted.x) / scaling.deviation / model.bandwidths_
    weights = np.array([1, model.set_weights_[1], model.set_weights_[2]])
    expected = softmax(np.log(weights[planted.sets]) - 0.5 * (differences**2).sum(axis=2), axis=1) @ planted.y
    np.testing.assert_allclose(model.predict_proba(planted.test_x[:50])[:, 1], expected, atol=1e-3)
    assert weights[1] > weights[2]


def test_a_sample_spares_the_rare_class_and_stands_for_every_row():
    rows = np.arange(20_000)
    data = arrange(rows[:, None] * 1.0, rows < 100, 0 * rows, (1, 2), 0)
    kept, weights = data.sample(1000, "test")
    assert data.labels[kept].sum() == 100
    assert (len(kept), weights.sum()) == pytest.approx((1000, 20_000), rel=0.1)


def test_a_clusters_evidence_is_a_ratio_of_gaussian_densities():
    random = np.random.default_rng(0)
    terms, labels = random.normal(size=(30, 4)), random.normal(size=(30, 2))
    with_rule, without = (multivariate_normal(cov=np.eye(30) + scale * terms @ terms.T) for scale in (1, 0))
    [evidence] = _Statistics((terms.T @ terms)[None], (terms.T @ labels)[None], 2).evidence()
    assert evidence == pytest.approx(with_rule.logpdf(labels.T).sum() - without.logpdf(labels.T).sum())
