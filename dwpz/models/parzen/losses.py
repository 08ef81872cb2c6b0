"""What one left-out point's class probabilities cost. To add a loss, give it a number and a branch."""

import math
from enum import IntEnum

import numpy as np

from dwpz.numerics.jit import kernel


class Loss(IntEnum):
    SOFT_ACCURACY = 0  # minus the probability of the point's own class
    LOG = 1


_SOFT_ACCURACY = int(Loss.SOFT_ACCURACY)
LOG_FLOOR = 1e-9  # added to a probability before its logarithm, so that a class with no mass costs a finite amount


@kernel
def point_loss(loss: int, label: np.ndarray, probabilities: np.ndarray, slopes: np.ndarray) -> float:
    """The loss for one soft label. Writes its derivative by each probability to `slopes`."""
    value = 0.0
    for c in range(len(label)):
        if loss == _SOFT_ACCURACY:
            value -= label[c] * probabilities[c]
            slopes[c] = -label[c]
        else:
            value -= label[c] * math.log(probabilities[c] + LOG_FLOOR)
            slopes[c] = -label[c] / (probabilities[c] + LOG_FLOOR)
    return value
