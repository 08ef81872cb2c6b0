"""The optimiser for objectives that Python evaluates. Compiled loops use `lbfgs` instead."""

from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


def minimize(
    objective: Objective, start: np.ndarray, max_steps: int, tolerance: float = 1e-6
) -> tuple[np.ndarray, int]:
    """The best point that SciPy's L-BFGS finds from `start`, and the steps taken. `objective` gives value and gradient.

    It also stops once a step gains less than `tolerance` times max(1, |value|).
    """
    from scipy import optimize  # deferred: serving optimises nothing from Python

    if max_steps == 0 or len(start) == 0:
        return start, 0
    options = {"maxiter": max_steps, "maxfun": 2 * max_steps + 4, "maxls": 8, "ftol": tolerance}
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return found.x, int(found.nit)
