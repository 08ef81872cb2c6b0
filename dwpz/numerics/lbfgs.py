"""L-BFGS by reverse communication, so that any compiled loop (or Python) can minimise its own objective:

    work = workspace(len(x))  # or restart(work), to use one again
    while advance(work, x, objective(x, gradient), gradient, max_steps, tolerance):
        pass

`x` then holds the best point found. All arrays are contiguous float64. Scale `x` so that 1 is a large move.
"""

import math

import numpy as np

from dwpz.numerics.jit import kernel

_MEMORY = 6
_LONGEST_MOVE = 2.0  # of any one coordinate in one step
_SUFFICIENT_DECREASE = 1e-4
_MOST_RETREATS = 8

# Rows of the workspace. Those before them hold the remembered moves, then their changes of gradient.
_POINT, _GRADIENT, _DIRECTION, _CURVATURE, _ALPHA, _STATE = range(2 * _MEMORY, 2 * _MEMORY + 6)
_STARTED, _STEPS, _PAIRS, _RETREATS, _VALUE, _SLOPE, _LENGTH, _SCALE = range(8)


def workspace(size: int) -> np.ndarray:
    """Room to optimise up to `size` parameters."""
    return np.zeros((_STATE + 1, max(size, _SCALE + 1, _MEMORY)))


@kernel
def restart(work: np.ndarray) -> None:
    work[_STATE, _STARTED] = 0.0


@kernel
def steps_taken(work: np.ndarray) -> int:
    return int(work[_STATE, _STEPS])


@kernel
def _remember(work: np.ndarray, x: np.ndarray, gradient: np.ndarray) -> None:
    curvature = change = 0.0
    for i in range(len(x)):
        difference = gradient[i] - work[_GRADIENT, i]
        curvature += difference * (x[i] - work[_POINT, i])
        change += difference * difference
    if curvature <= 1e-10 * change:  # not convex here, so stride further
        work[_STATE, _SCALE] *= 2.0
        return
    slot = int(work[_STATE, _PAIRS]) % _MEMORY
    for i in range(len(x)):
        work[slot, i] = x[i] - work[_POINT, i]
        work[_MEMORY + slot, i] = gradient[i] - work[_GRADIENT, i]
    work[_CURVATURE, slot] = curvature
    work[_STATE, _SCALE] = curvature / change
    work[_STATE, _PAIRS] += 1.0


@kernel
def _aim(work: np.ndarray, size: int) -> None:
    """The two-loop recursion: sets the direction, the slope along it and the first length to try."""
    pairs = int(work[_STATE, _PAIRS])
    oldest = pairs - _MEMORY if pairs > _MEMORY else 0
    for i in range(size):
        work[_DIRECTION, i] = -work[_GRADIENT, i]
    for pair in range(pairs - 1, oldest - 1, -1):
        slot, dot = pair % _MEMORY, 0.0
        for i in range(size):
            dot += work[slot, i] * work[_DIRECTION, i]
        alpha = work[_ALPHA, slot] = dot / work[_CURVATURE, slot]
        for i in range(size):
            work[_DIRECTION, i] -= alpha * work[_MEMORY + slot, i]
    for i in range(size):
        work[_DIRECTION, i] *= work[_STATE, _SCALE]
    for pair in range(oldest, pairs):
        slot, dot = pair % _MEMORY, 0.0
        for i in range(size):
            dot += work[_MEMORY + slot, i] * work[_DIRECTION, i]
        correction = work[_ALPHA, slot] - dot / work[_CURVATURE, slot]
        for i in range(size):
            work[_DIRECTION, i] += correction * work[slot, i]
    slope, longest = 0.0, _LONGEST_MOVE
    for i in range(size):
        slope += work[_DIRECTION, i] * work[_GRADIENT, i]
        if abs(work[_DIRECTION, i]) > longest:
            longest = abs(work[_DIRECTION, i])
    work[_STATE, _SLOPE], work[_STATE, _LENGTH] = slope, _LONGEST_MOVE / longest


@kernel
def advance(
    work: np.ndarray, x: np.ndarray, value: float, gradient: np.ndarray, max_steps: int, tolerance: float
) -> bool:
    """Take the objective at `x`, and move `x` to the next point to evaluate. False means finished.

    It finishes after `max_steps`, or once a step gains less than `tolerance` times max(1, |value|). The last point
    evaluated need not be the one left in `x`.
    """
    state = work[_STATE]
    gain, promised = state[_VALUE] - value, -state[_LENGTH] * state[_SLOPE]
    starting = state[_STARTED] == 0.0
    if starting or (math.isfinite(value) and gain >= _SUFFICIENT_DECREASE * promised):
        if starting:
            squares = 0.0
            for i in range(len(x)):
                squares += gradient[i] * gradient[i]
            state[_STARTED], state[_STEPS], state[_PAIRS] = 1.0, 0.0, 0.0
            state[_SCALE] = 1.0 / math.sqrt(squares) if squares > 1.0 else 1.0
        else:
            state[_STEPS] += 1.0
            if gain < tolerance or gain < tolerance * abs(value):
                return False
            _remember(work, x, gradient)
        if state[_STEPS] >= max_steps:
            return False
        for i in range(len(x)):
            work[_POINT, i], work[_GRADIENT, i] = x[i], gradient[i]
        state[_VALUE], state[_RETREATS] = value, 0.0
        _aim(work, len(x))
        if not -math.inf < state[_SLOPE] < 0.0:
            return False
    else:
        state[_RETREATS] += 1.0
        parabola = 0.5 * promised / (promised - gain)  # where the minimum would be, as a share of this length
        state[_LENGTH] *= parabola if parabola > 0.1 else 0.1
    going = state[_RETREATS] <= _MOST_RETREATS
    length = state[_LENGTH] if going else 0.0
    for i in range(len(x)):
        x[i] = work[_POINT, i] + length * work[_DIRECTION, i]
    return going
