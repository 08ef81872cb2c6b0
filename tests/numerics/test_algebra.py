"""The sparse products and regressions, against dense NumPy and scikit-learn."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import rankdata
from sklearn import linear_model

from dwpz.numerics.algebra import as_rows, dots, row_sums, times
from dwpz.numerics.least_squares import solve_rows
from dwpz.numerics.quantiles import QuantileScale
from dwpz.numerics.ridge import Regression, Ridge
from dwpz.numerics.sampling import at_most, lowest
from dwpz.numerics.subspace import singular_vectors
from tests.driver import keys
from tests.hybrid.helpers import dense, random_rows

WIDTHS = [1, 7, 32, 45]  # either side of the width of a vector
LENGTHS, WIDTH = [0, 1, 300, 0, *range(2, 40), 0], 300


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def rows(random):
    return random_rows(random, LENGTHS, WIDTH)


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("width", WIDTHS)
def test_sparse_products_match_dense_ones(random, rows, width):
    left, right = normal(random, len(rows), width), normal(random, WIDTH, width)
    np.testing.assert_allclose(times(rows, right), dense(rows) @ right, atol=1e-4)
    np.testing.assert_allclose(dots(rows, left, right), (left @ right.T)[rows.owners, rows.columns], atol=1e-4)
    np.testing.assert_allclose(row_sums(rows, rows.values), dense(rows).sum(axis=1), rtol=1e-6)


def test_singular_vectors_match_lapacks(random):
    left, right = (np.linalg.qr(random.normal(size=(size, 60)))[0] for size in (120, 80))
    matrix = as_rows(left * 0.95 ** np.arange(60) @ right.T)
    found = singular_vectors(matrix, normal(random, 80, 40), rounds=20)
    np.testing.assert_allclose(np.abs((found * right[:, :40]).sum(axis=0))[:10], 1, atol=1e-3)
    assert subspace_angles(found, right[:, :20]).max() < 0.01


@pytest.mark.parametrize("rank", WIDTHS)
def test_each_row_gets_a_ridge_regression_on_uncertain_inputs(random, rows, rank):
    means, variances = 0.5 * normal(random, WIDTH, rank), 0.1 * normal(random, WIDTH, rank) ** 2
    prior, penalty = normal(random, len(rows), rank), random.uniform(1, 20, rank).astype(np.float32)
    solutions, diagonals = solve_rows(rows, means, variances, prior, penalty)
    for row in range(len(rows)):
        columns, targets = rows.columns[rows.span(row)], rows.values[rows.span(row)]
        inputs = means[columns].astype(np.float64)
        inverse = np.linalg.inv(inputs.T @ inputs + np.diag(variances[columns].sum(axis=0) + penalty))
        np.testing.assert_allclose(solutions[row], inverse @ (inputs.T @ targets + penalty * prior[row]), atol=1e-4)
        np.testing.assert_allclose(diagonals[row], inverse.diagonal(), rtol=1e-4)


def test_ridge_converges_on_scikit_learns_answer(random):
    blocks = [random_rows(random, [3] * 200, width) for width in (10, 25)]
    variances = random.uniform(0.05, 2, (2, 40)).astype(np.float32)
    targets, precisions = normal(random, 200, 40), random.uniform(0.1, 3, (200, 40)).astype(np.float32)
    ridge = Ridge(blocks, Regression(normal(random, 35, 40), variances))
    ridge.improve(precisions * (targets - ridge.fitted), precisions, steps=30)

    inputs = np.hstack([dense(block) for block in blocks])
    for output in (0, 7, 40 - 1):
        deviations = np.repeat(variances[:, output] ** 0.5, [10, 25])
        theirs = linear_model.Ridge(alpha=1, fit_intercept=False)
        theirs.fit(inputs * deviations, targets[:, output], precisions[:, output])
        np.testing.assert_allclose(ridge.regression.weights[:, output], theirs.coef_ * deviations, atol=1e-4)
    np.testing.assert_allclose(ridge.fitted, inputs @ ridge.regression.weights, atol=1e-4)
    np.testing.assert_array_equal(ridge.regression.variances, variances)


def test_ridge_learns_which_block_matters(random):
    blocks = [random_rows(random, [5] * 2000, 200) for _ in range(2)]
    targets = (dense(blocks[0]) @ normal(random, 200, 40) + normal(random, 2000, 40)).astype(np.float32)
    ridge = Ridge(blocks, Regression.untrained(blocks, np.ones(40)), np.ones(40, np.float32))
    for _ in range(10):
        ridge.improve(targets - ridge.fitted, np.ones_like(targets), steps=4)
    useful, useless = ridge.regression.variances.mean(axis=1)
    assert useful == pytest.approx(1, abs=0.15)
    assert useless < 0.2


def test_labels_are_mid_ranks(random):
    stars = random.choice([0.5, 2, 3, 4.5, 5], 1000, p=[0.05, 0.1, 0.4, 0.3, 0.15])
    scale = QuantileScale.of(stars)
    np.testing.assert_allclose(scale.quantiles(stars), (rankdata(stars) - 0.5) / 1000, atol=1e-6)
    for like_at in (2, 3.5, 5):
        np.testing.assert_array_equal(scale.standard(stars) > scale.cut(like_at), stars >= like_at)


def test_the_lowest_of_each_row_are_found_whatever_their_sign(random, rows):
    rows = rows.with_values(np.round(normal(random, len(rows.values)), 1))
    ranks = np.concatenate([rankdata(rows.values[rows.span(row)], "ordinal") for row in range(len(rows))])
    np.testing.assert_array_equal(lowest(rows, 5), ranks <= 5)


def test_a_rows_sample_is_its_own_affair(rows):
    row_keys, column_keys, some = keys(len(rows), 1), keys(WIDTH, 2), np.array([30, 2, 5])
    sample = rows.keep(at_most(rows, 10, row_keys, column_keys))
    np.testing.assert_array_equal(sample.lengths, np.minimum(LENGTHS, 10))
    alone = rows.take(some)
    np.testing.assert_array_equal(
        alone.columns[at_most(alone, 10, row_keys[some], column_keys)], sample.take(some).columns
    )
