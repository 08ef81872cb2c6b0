"""Finds the mode of one target's parameters under a Gaussian prior. Both models fit each user this way:

    begin(search)
    while improve(search, loss(search.parameters, search.gradient), max_steps, tolerance):
        pass

`search.parameters` then holds the best point found.
"""

import math
from typing import NamedTuple

import numpy as np

from dwpz.numerics.jit import kernel
from dwpz.numerics.lbfgs import advance, restart, workspace

# Parameters stay within this of their prior mean, so that float32 neither overflows nor loses a class.
_FURTHEST = 12.0


class ModeSearch(NamedTuple):
    """The optimiser moves `position`, in units of `scale` from the prior's mean. All but `work` are (parameters,)."""

    mean: np.ndarray
    scale: np.ndarray
    stiffness: np.ndarray  # the prior's precision in those units
    position: np.ndarray
    parameters: np.ndarray
    gradient: np.ndarray  # of the loss by the parameters, written by the caller
    work: np.ndarray


def mode_search(mean: np.ndarray, deviation: np.ndarray) -> ModeSearch:
    """A deviation of 0 holds a parameter at its mean, and one of infinity gives it no prior."""
    held = np.isfinite(deviation)
    scale, stiffness = np.where(held, deviation, 1.0), held.astype(np.float64)
    position, parameters, gradient = np.zeros((3, len(mean)))
    return ModeSearch(
        np.array(mean, np.float64), scale, stiffness, position, parameters, gradient, workspace(len(mean))
    )


@kernel
def begin(search: ModeSearch) -> None:
    restart(search.work)
    for i in range(len(search.mean)):
        search.position[i], search.parameters[i] = 0.0, search.mean[i]


@kernel
def improve(search: ModeSearch, loss: float, max_steps: int, tolerance: float) -> bool:
    """Take the loss at `search.parameters`, and move them to the next point to evaluate. False means finished."""
    mean, scale, stiffness, position, parameters, gradient, work = search
    for i in range(len(mean)):
        loss += 0.5 * stiffness[i] * position[i] * position[i]
        slope = scale[i] * gradient[i] if abs(scale[i] * position[i]) < _FURTHEST else 0.0
        gradient[i] = slope + stiffness[i] * position[i]
    going = advance(work, position, loss, gradient, max_steps, tolerance)
    for i in range(len(mean)):
        move = scale[i] * position[i]
        parameters[i] = mean[i] + (move if abs(move) < _FURTHEST else math.copysign(_FURTHEST, move))
    return going
