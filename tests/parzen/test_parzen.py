from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from dwpz.models.parzen.engine import Prior
from tests.parzen.literal import random_problem

SHAPES = [
    {},
    {"classes": 5, "features": 1},
    {"classes": 3, "soft": True, "extras": True},
    {"own": 64, "features": 20, "extras": True},
    {"own": 1},
    {"features": 0},
]


def literal_loss(problem, parameters):
    target, chances = problem.target, problem.left_out(parameters)
    labels = target.labels if target.scored is None else target.labels[target.scored]
    return -(labels * chances).sum()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_objective_and_gradient_match_the_equation(shape):
    problem = random_problem(1, **shape)
    value, gradient = problem.engine().objective(problem.parameters)
    assert value == pytest.approx(literal_loss(problem, problem.parameters), rel=1e-5)
    differences = approx_fprime(problem.parameters, lambda at: literal_loss(problem, at), 1e-6)
    np.testing.assert_allclose(gradient, differences, rtol=1e-3, atol=5e-5)


@pytest.mark.parametrize(("distance", "bandwidth"), [(1, 1), (100, 1), (1, 1e-2), (1, 1e-6), (1e4, 1e-3), (1, 1e6)])
def test_predictions_match_for_far_queries_and_extreme_bandwidths(distance, bandwidth):
    problem = random_problem(2, classes=3)
    problem.parameters[:4] += np.log(bandwidth)
    queries = np.vstack([distance * np.random.default_rng(0).normal(size=(40, 4)), problem.points]).astype(np.float32)
    expected = np.array([problem.literal(problem.parameters, query) for query in queries])
    np.testing.assert_allclose(problem.engine().predict(problem.parameters, queries), expected, atol=1e-3)


def test_leaving_out_survives_tiny_bandwidths():
    problem = random_problem(3)
    problem.parameters[:4] -= 6
    engine = problem.engine()
    np.testing.assert_allclose(engine.left_out(problem.parameters), problem.left_out(problem.parameters), atol=1e-4)
    assert np.isfinite(engine.objective(problem.parameters)[1]).all()


def test_without_sharing_the_objective_is_scikit_learns_nca():
    problem = random_problem(4, classes=3)
    problem.parameters[4:] = -np.inf
    value, gradient = problem.engine().objective(problem.parameters)

    transform = np.diag(1 / np.sqrt(2 * np.exp(2 * problem.parameters[:4])))
    classes = problem.target.labels.argmax(axis=1)
    nca = NeighborhoodComponentsAnalysis()
    nca.n_iter_ = 1
    points = problem.target.points.astype(float)
    expected, by_transform = nca._loss_grad_lbfgs(transform.ravel(), points, classes[:, None] == classes, -1.0)
    assert value == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(gradient[:4], -np.diag(by_transform.reshape(4, 4) * transform), atol=1e-4)
    assert not gradient[4:].any()


def test_alone_is_the_same_as_zero_weights():
    problem = random_problem(5, extras=True)
    unshared = np.concatenate([problem.parameters[:4], np.full(6, -np.inf)])
    alone = problem.engine().left_out(problem.parameters, alone=True)
    np.testing.assert_allclose(alone, problem.left_out(unshared), atol=1e-5)


def test_no_mass_gives_equal_chances_and_no_gradient():
    problem = random_problem(6, classes=4, own=1)
    problem.parameters[4:] = -np.inf
    value, gradient = problem.engine().objective(problem.parameters)
    assert value == -0.25
    assert not gradient.any()


def test_fit_reaches_scipys_optimum_and_holds_fixed_parameters():
    problem = random_problem(7, classes=3, extras=True)
    engine, mean = problem.engine(), problem.parameters
    strength = np.array([np.inf, *np.linspace(1, 4, 9)])

    def penalised(free):
        value, gradient = engine.objective(np.array([mean[0], *free]))
        pull = strength[1:] * (free - mean[1:])
        return value + 0.5 * pull @ (free - mean[1:]), gradient[1:] + pull

    found, steps = engine.fit(Prior(mean, strength), 100, 1e-8)
    assert found[0] == mean[0]
    assert 0 < steps < 100
    np.testing.assert_allclose(found[1:], minimize(penalised, mean[1:], jac=True, method="L-BFGS-B").x, atol=0.01)


def test_fit_without_a_prior_improves_and_stays_finite():
    problem = random_problem(8)
    engine = problem.engine()
    found, _ = engine.fit(Prior(problem.parameters, np.zeros(10)), 500, 0.0)
    before, after = (engine.objective(at)[0] for at in (problem.parameters, found))
    assert after < before - 1


def test_shares_sum_to_the_prediction_and_credit_the_right_set():
    problem = random_problem(9, classes=3, soft=True)
    engine, query = problem.engine(), problem.points[5]
    shares = engine.shares(problem.parameters, query)
    whole = shares.prior + shares.own.sum(axis=0) + shares.listed.sum(axis=0) + shares.rest
    np.testing.assert_allclose(whole, engine.predict(problem.parameters, query[None])[0], atol=1e-6)

    seventh = problem.sets == 7
    offsets = (problem.points[problem.at[seventh]] - query) / np.exp(problem.parameters[:4])
    mass = np.exp(problem.parameters[4] - 0.5 * (offsets**2).sum(axis=1)) @ problem.labels[seventh]
    np.testing.assert_allclose(shares.listed[0] * shares.mass, mass, rtol=1e-4)


def test_a_target_without_points_gets_the_backgrounds_answer():
    problem = random_problem(10)
    problem.target = replace(problem.target, points=np.zeros((0, 4)), labels=np.zeros((0, 2)))
    engine = problem.engine()
    found, steps = engine.fit(Prior(problem.parameters, np.ones(10)), 10)
    assert steps == 0
    query = problem.points[0]
    np.testing.assert_allclose(engine.predict(found, query[None])[0], problem.literal(found, query), atol=1e-5)


def test_mismatched_shapes_are_refused_before_a_kernel_reads_them():
    problem = random_problem(11)
    with pytest.raises(ValueError, match="expected 10 parameters"):
        problem.engine().objective(np.zeros(9))
    with pytest.raises(ValueError, match="3 features, but the background has 4"):
        problem.engine().predict(problem.parameters, np.zeros((1, 3)))
