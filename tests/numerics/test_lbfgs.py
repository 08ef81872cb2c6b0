import numpy as np
from scipy.optimize import minimize, rosen, rosen_der

from dwpz.numerics.lbfgs import advance, restart, steps_taken, workspace


def descend(function, start, max_steps=500, work=None):
    x, calls = np.array(start, float), 1
    work = workspace(len(x)) if work is None else work
    while advance(work, x, *function(x), max_steps, 1e-14):
        calls += 1
    return x, steps_taken(work), calls


def valley(x):
    return float(rosen(x)), rosen_der(x)


def test_it_crosses_rosenbrocks_valley_about_as_quickly_as_scipy():
    found, _, calls = descend(valley, np.zeros(10))
    np.testing.assert_allclose(found, 1, atol=1e-4)
    assert calls < 1.5 * minimize(valley, np.zeros(10), jac=True, method="L-BFGS-B", tol=1e-14).nfev


def test_it_stops_at_the_step_limit_and_a_restart_forgets_everything():
    work = workspace(20)
    first, steps, _ = descend(valley, np.zeros(4), 9, work)
    restart(work)
    assert steps == 9
    np.testing.assert_array_equal(descend(valley, np.zeros(4), 9, work)[0], first)


def test_it_retreats_from_values_that_are_not_finite():
    def cliff(x):
        return (50 * (x[0] - 0.05) ** 2 if x[0] < 0.1 else np.nan), 100 * (x - 0.05)

    np.testing.assert_allclose(descend(cliff, [0.0])[0], 0.05, atol=1e-6)


def test_it_keeps_the_start_when_no_step_helps():
    for function in (lambda x: (x @ x, -2 * x), lambda x: (1.0, 0 * x), lambda x: (np.nan, x * np.nan)):
        found, steps, _ = descend(function, [1.0, 2.0])
        assert (list(found), steps) == ([1.0, 2.0], 0)
