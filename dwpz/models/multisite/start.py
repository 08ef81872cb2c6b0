"""The parametric start: a logistic rule for each family.

Two classes take one logit. More take one each, against the rest.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, log_softmax

from dwpz.models.multisite.labelled import Labelled, chunks
from dwpz.models.multisite.logistic import Logistic
from dwpz.models.multisite.scaling import Scaled
from dwpz.models.multisite.terms import LINEAR, Design

# Prior variances, until the data says otherwise: of each kind of term, of the level, and between sets.
GUESSES = np.array([0.3, 0.05, 0.02, 0.02])
LEVEL, SET_GUESS, _SLOPE_GUESS, _STRENGTH_GUESS = 9.0, 1.0, 0.03, 0.04
_ROUNDS = 3
_SAMPLE = 40_000


@dataclass(frozen=True)
class Rule:
    slopes: np.ndarray  # (logits, terms)
    level: np.ndarray  # (logits,)
    variances: np.ndarray  # (logits, terms) the slopes' prior
    set_variance: np.ndarray  # (logits,) of the members' intercepts
    slope_variance: np.ndarray  # (logits,) of the members' linear slopes
    strength_variance: np.ndarray  # (logits,) of the factor by which a member follows the slopes


@dataclass(frozen=True)
class Start:
    slopes: np.ndarray  # (logits, terms)
    level: np.ndarray  # (logits,)

    def logits(self, terms: np.ndarray) -> np.ndarray:
        return terms @ self.slopes.T + self.level


def modelled(classes: int) -> range:
    """The classes that have a logit."""
    return range(1, 2) if classes == 2 else range(classes)


def log_probabilities(logits: np.ndarray, classes: int) -> np.ndarray:
    return log_expit(np.hstack([-logits, logits])) if classes == 2 else log_softmax(log_expit(logits), axis=1)


def _fit(terms: np.ndarray, kinds: np.ndarray, hits: np.ndarray, weights: np.ndarray, sets: np.ndarray) -> Logistic:
    """The last term is the constant."""
    rate = (weights @ hits + 0.5) / (weights.sum() + 1)
    offsets = np.full(len(hits), np.log(rate / (1 - rate)))
    kinds, guesses = np.r_[kinds, len(GUESSES)], np.r_[GUESSES, LEVEL]
    fit = Logistic(terms, hits, weights, sets, offsets, guesses[kinds], SET_GUESS).solve(3)
    for _ in range(_ROUNDS):
        fit.learn_variances(kinds, guesses, SET_GUESS)
        fit.solve(1)
    return fit.solve()


def _levelled(data: Labelled, rows: np.ndarray, logits: np.ndarray, label: int, variance: float) -> np.ndarray:
    """The logits, each with the intercept that its set's other units teach."""
    nothing, sets = np.zeros((len(rows), 0)), np.unique(data.sets[rows], return_inverse=True)[1]
    fit = Logistic(nothing, data.labels[rows] == label, data.shares[rows], sets, logits, np.zeros(0), variance)
    return fit.solve().left_out(data.units[rows])


def learn_rule(data: Labelled, scaled: Scaled, design: Design, rows: np.ndarray) -> tuple[Rule, np.ndarray]:
    """A family's rule, and the (rows, logits) that it gives its own rows, each with its unit left out."""
    sample, weights = data.sample(rows, _SAMPLE, "rule")
    terms = np.vstack([design.expand(scaled.take(sample)).T, np.ones(len(sample), np.float32)]).T
    sets = np.unique(data.sets[sample], return_inverse=True)[1]
    linear = np.flatnonzero(design.kinds == LINEAR)
    weights = weights / weights.min() * data.shares[sample]
    parts, left_out = [], []
    for label in modelled(data.classes):
        fit = _fit(terms, design.kinds, data.labels[sample] == label, weights, sets)
        excess, scale = fit.disagreement(linear)
        between = (max(excess, 0) / (scale + 1e-9) * sets[-1] + _SLOPE_GUESS) / (sets[-1] + 1)
        spreads = fit.set_variance, between, fit.strength_variance(_STRENGTH_GUESS)
        parts.append((fit.slopes[:-1], fit.slopes[-1] + fit.offsets[0], fit.variances[:-1], *spreads))
        left_out.append(fit.left_out(data.units[sample]))
    rule = Rule(*map(np.array, zip(*parts, strict=True)))
    if len(sample) == len(rows):
        return rule, np.column_stack(left_out)

    # The rule has seen only a sample of many rows, so no one unit sways its slopes.
    start = Start(rule.slopes, rule.level)
    logits = np.concatenate([start.logits(design.expand(scaled.take(part))) for part in chunks(rows)])
    for column, label in enumerate(modelled(data.classes)):
        logits[:, column] = _levelled(data, rows, logits[:, column], label, rule.set_variance[column])
    return rule, logits
