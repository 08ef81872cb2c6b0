import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize

from dwpz.models.hybrid.rating.kernel.sums import SUMS, errors, personalise, write_sums
from tests.hybrid.literal import ITEMS, SOURCES, random_problem

# Each person's own ratings, queries and listed sources.
CASES = {
    "either side of a tile's end": [(31, 20, 31), (32, 20, 1), (33, 20, 0), (70, 20, SOURCES)],
    "empty histories": [(0, 10, 0), (5, 0, 3), (0, 10, 8), (1, 2, 0), (0, 0, 0)],
    "many queries": [(3, 4, 2), (40, ITEMS, 10), (9, 256, 5), (9, 257, 5)],
}


def kernel_sums(problem):
    sums = np.full(len(problem.asked.columns), np.nan, SUMS)
    for table in problem.tables():
        write_sums(table, problem.parameters.vectors, sums)
    return sums


def assert_literal(problem):
    vectors = problem.parameters.vectors
    literal = [problem.sums(person, entry, vectors[person]) for entry, person in enumerate(problem.asked.owners)]
    expected = [[sums[column] for column in SUMS.names] for sums in literal]
    np.testing.assert_allclose(kernel_sums(problem).tolist(), expected, rtol=2e-4, atol=1e-4)


@pytest.mark.parametrize(("term_columns", "timed"), [(0, False), (2, True)])
@pytest.mark.parametrize("case", CASES)
def test_every_sum_matches_the_equation(case, term_columns, timed):
    assert_literal(random_problem(CASES[case], term_columns, timed))


def test_sums_match_across_several_tables():
    problem = random_problem([(ITEMS - 1, 300, 20), (2, 3, 1), (300, 300, 0), (ITEMS, 100, 9), (50, 50, SOURCES)])
    assert len(problem.tables()) > 1
    assert_literal(problem)


@pytest.mark.parametrize("log_sharpness", [-12, 12])
def test_a_rating_never_predicts_itself_at_any_bandwidth(log_sharpness):
    problem = random_problem([(40, 80, 0)])
    problem.parameters.vectors[:, : problem.parameters.blocks] = log_sharpness
    rated, sums = np.isin(problem.asked.columns, problem.own.columns), kernel_sums(problem)
    np.testing.assert_allclose(sums["own_mass"], (40 - rated) * (log_sharpness < 0), atol=0.01)
    assert np.isfinite(sums["correction"]).all()


@pytest.mark.parametrize("person", [(40, 8, SOURCES), (0, 6, 5), (1, 2, 0), (5, 260, 2)], ids=str)
def test_the_gradient_matches_finite_differences(person):
    problem = random_problem([(3, 2, 1), person], seed=1)
    (table,), vector = problem.tables(), problem.parameters.vectors[1]
    loss, gradients = errors(table, problem.parameters.vectors, problem.targets)
    pieces, used = table.pieces["person"] == 1, np.isfinite(vector)
    assert loss == pytest.approx(problem.loss(0, problem.parameters.vectors[0]) + problem.loss(1, vector), rel=1e-4)

    expected = np.zeros(len(vector))
    expected[used] = approx_fprime(vector[used], lambda at: problem.loss(1, _filled(vector, used, at)), 1e-6)
    np.testing.assert_allclose(gradients[pieces].sum(axis=0), expected, rtol=2e-3, atol=1e-4)


def _filled(vector, mask, values):
    vector = vector.copy()
    vector[mask] = values
    return vector


def test_personalising_finds_scipys_mode_and_moves_nothing_else():
    problem, noise = random_problem([(30, 16, 4), (12, 10, 0)], seed=2), 0.3
    vectors, steps = problem.parameters.vectors, np.zeros(2, np.int32)
    before, deviations = vectors.copy(), np.where(np.arange(vectors.shape[1]) < problem.parameters.blocks + 4, 1.0, 0.0)
    (table,) = problem.tables()
    personalise(table, vectors, problem.targets, deviations, noise, steps)
    assert steps.all()

    for person, prior in enumerate(before):
        free = np.isfinite(prior) & (deviations > 0)

        def objective(at, person=person, prior=prior, free=free):
            return problem.loss(person, _filled(prior, free, at)) / noise + ((at - prior[free]) ** 2).sum() / 2

        start, best = objective(prior[free]), minimize(objective, prior[free], method="L-BFGS-B", tol=1e-5).fun
        assert start - objective(vectors[person, free]) > 0.9 * (start - best) > 0
        np.testing.assert_array_equal(vectors[person, ~free], prior[~free])
