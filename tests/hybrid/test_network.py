import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from dwpz.models.hybrid.rating import network
from dwpz.models.hybrid.rating.config import BlendConfig
from dwpz.models.hybrid.rating.network import log_logistic, logistic, train


def examples(count, gates_at, seed=0):
    """Context, signals, outcomes and importance, with gates that are a function of the context; and the true logits."""
    random = np.random.default_rng(seed)
    context, signals = (random.normal(size=(rows, count)).astype(np.float32) for rows in (3, 2))
    logits = (gates_at(context) * signals).sum(axis=0)
    named = dict(zip("xyz", context, strict=True)), dict(zip("ab", signals, strict=True))
    return (*named, random.random(count) < expit(logits), random.uniform(0.5, 2, count)), logits


def constant(_):
    return np.array([[1.5], [-0.5]])


def switching(context):
    return np.array([2 * np.tanh(context[0]), 1 + 0 * context[0]])


def test_the_logistic_functions_match_scipys_far_out():
    logits = np.array([-1000, -30, -1, 0, 2, 30, 1000], np.float32)
    np.testing.assert_allclose(logistic(logits), expit(logits), atol=1e-7)
    np.testing.assert_allclose(log_logistic(logits), log_expit(logits), rtol=1e-6)


def test_without_hidden_units_it_is_a_logistic_regression():
    (context, signals, outcomes, importance), _ = examples(200, constant)
    found = train(context, signals, outcomes, importance, {}, BlendConfig(hidden_units=0, steps=100, gate_scale=1.0))
    theirs = LogisticRegression(fit_intercept=False, tol=1e-8).fit(
        np.array([*signals.values()]).T, outcomes, importance
    )
    np.testing.assert_allclose(found.second[:, 0], theirs.coef_[0], atol=5e-3)


def test_the_gradient_matches_finite_differences(monkeypatch):
    def checked(objective, start, _):
        position = np.random.default_rng(0).normal(size=len(start))
        forward, backward = (approx_fprime(position, lambda at: objective(at)[0], step) for step in (0.01, -0.01))
        np.testing.assert_allclose(objective(position)[1], (forward + backward) / 2, atol=5e-3)
        sizes.append(len(start))
        return position, 0

    sizes = []
    monkeypatch.setattr(network, "minimize", checked)
    train(*examples(200, switching)[0], {"a": 1, "b": 1}, BlendConfig(4, 0.3, 1))
    assert sizes == [4 * (3 + 1) + 2 * (4 + 1)]


def test_it_learns_gates_that_depend_on_the_context_and_reads_features_by_name():
    trained = train(*examples(8000, switching)[0], {}, BlendConfig(6, 0.3, 60))
    (context, signals, _, _), logits = examples(2000, switching, seed=1)
    found = trained(dict(reversed(context.items())), dict(reversed(signals.items())))
    assert np.abs(expit(found) - expit(logits)).mean() < 0.025


def test_without_examples_the_gates_are_those_given():
    trained = train(*examples(0, constant)[0], {"a": 0.5, "b": -2}, BlendConfig())
    np.testing.assert_allclose([*trained.gates(examples(3, constant)[0][0]).values()], [[0.5] * 3, [-2] * 3])
