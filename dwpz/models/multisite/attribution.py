"""Turns the inputs' parts of the logits into parts of the probabilities."""

import numpy as np
from scipy.special import expit, softmax

from dwpz.models.multisite.base_model.rules import by_class, log_probabilities

_NODES = 128


def probability_parts(
    logits: np.ndarray, parts: np.ndarray, trust: float, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The (classes,) probabilities without any of the (inputs, logits) parts, and the (inputs, classes) that each adds.

    These are integrated gradients along the straight line to `logits`, so they add up and no input comes first.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    line = logits - np.r_[1, (1 - nodes) / 2][:, None] * parts.sum(axis=0)
    chances = softmax(trust * log_probabilities(line, classes), axis=1)
    moves = trust * expit(-by_class(line[1:], classes))[:, None] * by_class(parts, classes)  # of the log probabilities
    slopes = chances[1:, None] * (moves - moves @ chances[1:, :, None])
    return chances[0], np.tensordot(weights / 2, slopes, 1)
