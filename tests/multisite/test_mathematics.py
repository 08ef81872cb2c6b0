"""The fast code against the literal equations, finite differences and scikit-learn."""

from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from dwpz import ParzenTransferClassifier
from dwpz.models.multisite.correction import Cloud, Evidence, Kernel
from dwpz.models.multisite.families import _Messages
from dwpz.models.multisite.labelled import arrange
from dwpz.models.multisite.logistic import Logistic
from dwpz.models.multisite.scaling import learn_scaling
from tests.multisite.helpers import FLIPPED, SAME, planted_sets

ROWS, CLASSES = 75, 3


@pytest.fixture
def evidence():
    random = np.random.default_rng(0)
    x, rows = random.normal(size=(ROWS, 2)), np.arange(ROWS)
    data = arrange(x, rows, random.integers(CLASSES, size=ROWS), rows % 3, rows // 6, (3, CLASSES), 0)
    starts = log_softmax(random.normal(size=(ROWS, CLASSES)), axis=1)
    return Evidence(data, x[data.positions].astype(np.float32), starts.astype(np.float32))


@pytest.fixture
def cloud(evidence):
    return Cloud(evidence, np.arange(ROWS), np.ones(ROWS))


KERNEL = Kernel(np.log([0.7, 1.3]), -np.arange(9.0).reshape(3, 3) / 5, np.log([0.6, 1.2, 0.9]))


def literal(evidence, point, start, weights):
    kernels = weights * np.exp(-0.5 * (((evidence.points - point) / np.exp(KERNEL.log_bandwidths)) ** 2).sum(axis=1))
    kernels *= evidence.data.shares
    mass, gain, trust = np.exp(KERNEL.log_blend)
    observed, expected = kernels @ np.eye(CLASSES)[evidence.data.labels], kernels @ np.exp(evidence.starts)
    odds = np.exp(start) ** trust * ((observed + mass) / (expected + mass)) ** gain
    return odds / odds.sum()


def test_the_loss_leaves_out_each_rows_whole_unit(evidence, cloud):
    data, expected = evidence.data, []
    assert np.bincount(data.units).max() == 2
    for row in range(ROWS):
        weights = np.exp(KERNEL.log_weights[data.sets[row], data.sets]) * (data.units != data.units[row])
        expected.append(
            -np.log(literal(evidence, evidence.points[row], evidence.starts[row], weights)[data.labels[row]])
        )
    np.testing.assert_allclose(cloud.loss(KERNEL, cloud.queries(np.arange(ROWS), ROWS))[0], expected, atol=1e-4)


@pytest.mark.parametrize("part", [field.name for field in fields(Kernel)])
def test_gradients_match_finite_differences(cloud, part):
    queries, values = cloud.queries(np.arange(ROWS), 50), getattr(KERNEL, part)
    differences = []
    for step in 0.01 * np.eye(values.size).reshape(-1, *values.shape):
        up, down = (cloud.loss(replace(KERNEL, **{part: values + move}), queries)[0] for move in (step, -step))
        differences.append(queries.weights @ (up - down) / 0.02)
    np.testing.assert_allclose(
        getattr(cloud.loss(KERNEL, queries)[1], part).ravel(), differences, rtol=0.01, atol=0.005
    )


@pytest.mark.parametrize("point", [[0.3, -0.2], [40.0, 40.0]])
def test_a_prediction_and_its_parts_match_the_equation(evidence, cloud, point):
    start, weights = np.log([0.2, 0.3, 0.5]), np.exp(KERNEL.log_weights[0, evidence.data.sets])
    expected = literal(evidence, np.array(point), start, weights)
    np.testing.assert_allclose(cloud.predict(KERNEL, np.array([point]), start[None])[0], expected, atol=1e-5)
    base, added, _ = cloud.parts(KERNEL, np.array(point), start)
    np.testing.assert_allclose(base + added.sum(axis=0), expected, atol=1e-5)


def logistic(x, y, sets):
    return Logistic(x, y, np.ones(len(y)), sets, np.zeros(len(y)), np.full(x.shape[1], 0.5), 0.5).solve().solve()


@pytest.mark.parametrize("size", [1, 4])
def test_the_start_matches_scikit_learn_and_refitting_without_a_unit(size):
    planted = planted_sets([SAME, SAME], rows=60)
    x, y, sets = planted.x, planted.y == 1, planted.sets
    fit, design = logistic(x, y, sets), np.c_[x, np.eye(3)[sets]]
    reference = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10)
    np.testing.assert_allclose(np.r_[fit.slopes, fit.intercepts], reference.fit(design, y).coef_[0], atol=1e-3)
    units = np.arange(len(y)) // size
    refitted = [
        reference.fit(design[units != unit], y[units != unit]).decision_function(design[[row]])[0]
        for row, unit in enumerate(units[:30])
    ]
    assert np.abs(fit.left_out(units)[:30] - refitted).max() < np.abs(fit.logits[:30] - refitted).max() / 20


def test_the_evidence_matches_a_monte_carlo_integral():
    planted = planted_sets([])
    x, y = planted.x[:, :2], planted.y == 1
    draws = np.random.default_rng(0).normal(scale=0.5**0.5, size=(100_000, 3))
    likelihoods = np.exp(-np.logaddexp(0, draws @ np.c_[x, np.ones(20)].T * np.where(y, -1, 1)).sum(axis=1))
    assert logistic(x, y, planted.sets).evidence() == pytest.approx(np.log(likelihoods.mean()), abs=0.05)


def test_the_paper_option_is_the_papers_equation():
    planted = planted_sets([SAME, FLIPPED], rows=40)
    model = ParzenTransferClassifier(0, model="paper").fit(planted.x, planted.y, sets=planted.sets)
    rows = np.arange(len(planted.y))
    scaling = learn_scaling(arrange(planted.x, rows, planted.y, planted.sets, None, (3, 2), 0))
    differences = (planted.test_x[:50, None] - planted.x) / scaling.spread / model.bandwidths_
    weights = np.array([1, model.set_weights_[1], model.set_weights_[2]])
    expected = softmax(np.log(weights[planted.sets]) - 0.5 * (differences**2).sum(axis=2), axis=1) @ planted.y
    np.testing.assert_allclose(model.predict_proba(planted.test_x[:50])[:, 1], expected, atol=1e-3)
    assert weights[1] > weights[2]


def test_a_sample_spares_the_rare_class_and_stands_for_every_row():
    rows = np.arange(20_000)
    data = arrange(rows[:, None] * 1.0, rows, (rows < 100).astype(int), 0 * rows, None, (1, 2), 0)
    kept, weights = data.sample(rows, 1000, "test")
    assert data.labels[kept].sum() == 100
    assert (len(kept), weights.sum()) == pytest.approx((1000, 20_000), rel=0.1)


def test_a_familys_evidence_is_a_ratio_of_gaussian_densities():
    random = np.random.default_rng(0)
    terms, labels = random.normal(size=(30, 4)), random.normal(size=(30, 2))
    with_rule, without = (multivariate_normal(cov=np.eye(30) + scale * terms @ terms.T) for scale in (1, 0))
    [evidence] = _Messages((terms.T @ terms)[None], (terms.T @ labels)[None], 2).evidence()
    assert evidence == pytest.approx(with_rule.logpdf(labels.T).sum() - without.logpdf(labels.T).sum())
