import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from dwpz.models.hybrid import network
from dwpz.models.hybrid.network import Examples, log_logistic, logistic, train


def examples(count, gates_at, offset=0.0, seed=0):
    """Outcomes drawn from two signals, with gates that are a function of the context; and the true logits."""
    random = np.random.default_rng(seed)
    context, signals = (random.normal(size=(rows, count)).astype(np.float32) for rows in (3, 2))
    logits = (gates_at(context) * signals).sum(axis=0)
    outcomes, importance = random.random(count) < expit(logits + offset), random.uniform(0.5, 2, count)
    return Examples(context, signals, np.full(count, offset, np.float32), outcomes, importance.astype("f4")), logits


def constant(_):
    return np.array([[1.5], [-0.5]])


def switching(context):
    return np.array([2 * np.tanh(context[0]), 1 + 0 * context[0]])


def test_the_logistic_functions_match_scipys_far_out():
    logits = np.array([-1000, -30, -1, 0, 2, 30, 1000], np.float32)
    np.testing.assert_allclose(logistic(logits), expit(logits), atol=1e-7)
    np.testing.assert_allclose(log_logistic(logits), log_expit(logits), rtol=1e-6)


def test_without_hidden_units_it_is_a_logistic_regression():
    parts = [examples(100, constant, seed=seed)[0] for seed in range(2)]
    found = train(parts, np.zeros(2), hidden=0, freedom=0.3, steps=100)
    signals, outcomes, importance = (
        np.concatenate([getattr(part, name) for part in parts], axis=-1)
        for name in ("signals", "outcomes", "importance")
    )
    theirs = LogisticRegression(fit_intercept=False, tol=1e-8).fit(signals.T, outcomes, importance)
    np.testing.assert_allclose(found.second[:, 0], theirs.coef_[0], atol=5e-3)


def test_the_gradient_matches_finite_differences(monkeypatch):
    def checked(objective, size, _):
        position = np.random.default_rng(0).normal(size=size)
        forward, backward = (approx_fprime(position, lambda at: objective(at)[0], step) for step in (0.01, -0.01))
        np.testing.assert_allclose(objective(position)[1], (forward + backward) / 2, atol=5e-3)
        sizes.append(size)
        return position

    sizes = []
    monkeypatch.setattr(network, "minimised", checked)
    train([examples(200, switching, offset=0.7)[0]], np.ones(2), hidden=4, freedom=0.3, steps=1)
    assert sizes == [4 * (3 + 1) + 2 * (4 + 1)]


@pytest.mark.parametrize("offset", [0.0, -1.5])
def test_it_learns_gates_that_depend_on_the_context(offset):
    trained = train([examples(8000, switching, offset)[0]], np.zeros(2), hidden=6, freedom=0.3, steps=60)
    fresh, logits = examples(2000, switching, seed=1)
    assert np.abs(expit(trained(fresh.context, fresh.signals)) - expit(logits)).mean() < 0.025


def test_without_examples_the_gates_are_those_given():
    trained = train([examples(0, constant)[0]], np.array([0.5, -2]), hidden=4, freedom=0.3, steps=20)
    np.testing.assert_allclose(trained.gates(examples(3, constant)[0].context), [[0.5] * 3, [-2] * 3])
