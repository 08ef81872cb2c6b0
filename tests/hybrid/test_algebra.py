"""The sparse products and regressions, against dense NumPy and scikit-learn."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import rankdata
from sklearn import linear_model

from dwpz.models.hybrid.factors import Belief, posterior
from dwpz.models.hybrid.links import _regress_on_the_others
from dwpz.numerics.algebra import Matrix, as_rows, dots, row_sums, singular_vectors, times
from dwpz.numerics.lanes import LANES
from dwpz.numerics.products import gram, strongest
from dwpz.numerics.quantiles import Scale
from dwpz.numerics.ridge import Regression, Ridge
from dwpz.numerics.sampling import at_most
from tests.hybrid.helpers import dense, random_rows
from tests.parzen.worlds import keys

LENGTHS, WIDTH = [0, 1, 90, 0, *range(2, 40), 0], 90


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def rows(random):
    return random_rows(random, LENGTHS, WIDTH)


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32)


def test_sparse_products_match_dense_ones(random, rows):
    wide, left, right = normal(random, WIDTH, 3 * LANES), normal(random, len(rows), LANES), normal(random, WIDTH, LANES)
    np.testing.assert_allclose(times(rows, wide), dense(rows) @ wide, atol=1e-4)
    np.testing.assert_allclose(dots(rows, left, right), (left @ right.T)[rows.owners, rows.columns], atol=1e-4)
    np.testing.assert_allclose(row_sums(rows, rows.values), dense(rows).sum(axis=1), rtol=1e-6)
    np.testing.assert_allclose(gram(rows), dense(rows) @ dense(rows).T, rtol=1e-5)


@pytest.mark.parametrize("count", [1, 5, 100])
def test_the_strongest_products_are_the_largest_off_the_diagonal(rows, count):
    products = dense(rows) @ dense(rows).T
    np.fill_diagonal(products, 0)
    largest = rankdata(-products, "ordinal", axis=1) <= count
    np.testing.assert_allclose(dense(strongest(rows, count)), products * largest, rtol=1e-5)


def test_singular_vectors_match_lapacks(random):
    left, right = (np.linalg.qr(random.normal(size=(size, 60)))[0] for size in (120, 80))
    matrix = Matrix(as_rows(left * 0.95 ** np.arange(60) @ right.T))
    found = singular_vectors(matrix, normal(random, 80, LANES), rounds=20)
    np.testing.assert_allclose(np.abs((found * right[:, :LANES]).sum(axis=0))[:10], 1, atol=1e-3)
    assert subspace_angles(found, right[:, :20]).max() < 0.01


def test_the_posterior_is_a_bayesian_regression_on_uncertain_inputs(random, rows):
    partner = Belief(0.5 * normal(random, WIDTH, LANES), 0.1 * normal(random, WIDTH, LANES) ** 2).as_partner()
    levels, prior = normal(random, WIDTH), normal(random, len(rows), LANES)
    spread, noise = random.uniform(0.02, 0.3, LANES).astype(np.float32), 0.4
    found = posterior(rows, partner, levels, prior, spread, noise)
    for row in range(len(rows)):
        met, labels = rows.columns[rows.span(row)], rows.values[rows.span(row)]
        inputs = partner.mean[met].astype(np.float64)
        squares = inputs.T @ inputs + np.diag(partner.variance[met].sum(axis=0))
        covariance = np.linalg.inv(squares / noise + np.diag(1 / spread))
        mean = covariance @ (inputs.T @ (labels - levels[met]) / noise + prior[row] / spread)
        np.testing.assert_allclose(found.mean[row], mean, atol=1e-4)
        np.testing.assert_allclose(found.variance[row], covariance.diagonal(), rtol=1e-4)


def test_ridge_converges_on_scikit_learns_answer(random):
    blocks = [random_rows(random, [3] * 200, width) for width in (10, 25)]
    variances = random.uniform(0.05, 2, (2, LANES)).astype(np.float32)
    targets, precisions = normal(random, 200, LANES), random.uniform(0.1, 3, (200, LANES)).astype(np.float32)
    ridge = Ridge(blocks, np.ones(LANES), Regression(normal(random, 35, LANES), variances))
    ridge.improve(precisions * (targets - ridge.fitted), precisions, steps=30)

    inputs = np.hstack([dense(block) for block in blocks])
    for output in (0, 7, LANES - 1):
        deviations = np.repeat(variances[:, output] ** 0.5, [10, 25])
        theirs = linear_model.Ridge(alpha=1, fit_intercept=False)
        theirs.fit(inputs * deviations, targets[:, output], precisions[:, output])
        np.testing.assert_allclose(ridge.regression.weights[:, output], theirs.coef_ * deviations, atol=1e-4)
    np.testing.assert_allclose(ridge.fitted, inputs @ ridge.regression.weights, atol=1e-4)
    np.testing.assert_array_equal(ridge.regression.variances, variances)


def test_ridge_learns_which_block_matters(random):
    blocks = [random_rows(random, [5] * 2000, 200) for _ in range(2)]
    targets = (dense(blocks[0]) @ normal(random, 200, LANES) + normal(random, 2000, LANES)).astype(np.float32)
    ridge = Ridge(blocks, np.ones(LANES))
    for _ in range(10):
        ridge.improve(targets - ridge.fitted, np.ones_like(targets), steps=4)
    useful, useless = ridge.regression.variances.mean(axis=1)
    assert useful == pytest.approx(1, abs=0.15)
    assert useless < 0.2


def test_the_head_regresses_each_item_on_the_others(random):
    met = dense(random_rows(random, [6] * 3000, 20))
    products = (met.T @ met).astype(np.float32)
    weights = _regress_on_the_others(products, 100)
    assert not weights.diagonal().any()
    for item in range(20):
        others = np.arange(20) != item
        theirs = linear_model.Ridge(alpha=100, fit_intercept=False).fit(met[:, others], met[:, item])
        np.testing.assert_allclose(weights[others, item], theirs.coef_, atol=2e-4)


def test_labels_are_mid_ranks(random):
    stars = random.choice([0.5, 2, 3, 4.5, 5], 1000, p=[0.05, 0.1, 0.4, 0.3, 0.15])
    scale = Scale.of(stars)
    np.testing.assert_allclose(scale.quantiles(stars), (rankdata(stars) - 0.5) / 1000, atol=1e-6)
    for like_at in (2, 3.5, 5):
        np.testing.assert_array_equal(scale.standard(stars) > scale.cut(like_at), stars >= like_at)


def test_a_rows_sample_is_its_own_affair(rows):
    row_keys, column_keys, some = keys(len(rows), 1), keys(WIDTH, 2), np.array([30, 2, 5])
    sample = rows.keep(at_most(rows, 10, row_keys, column_keys))
    np.testing.assert_array_equal(sample.lengths, np.minimum(LENGTHS, 10))
    alone = rows.take(some)
    np.testing.assert_array_equal(
        alone.columns[at_most(alone, 10, row_keys[some], column_keys)], sample.take(some).columns
    )
