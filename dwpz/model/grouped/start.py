"""The parametric start: a logistic rule for each family.

Two classes take one logit. More take one each, against the rest.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, log_softmax

from dwpz.model.grouped.labelled import Labelled, chunks
from dwpz.model.grouped.logistic import Logistic
from dwpz.model.grouped.scaling import Scaled
from dwpz.model.grouped.terms import LINEAR, Design

# Prior variances, until the data says otherwise: of each kind of term, of the level, and between sets.
GUESSES = np.array([0.3, 0.05, 0.02, 0.02])
LEVEL, SET_GUESS, _SLOPE_GUESS = 9.0, 1.0, 0.03
_ROUNDS = 3
_SAMPLE = 40_000


@dataclass(frozen=True)
class Rule:
    slopes: np.ndarray  # (logits, terms)
    level: np.ndarray  # (logits,)
    variances: np.ndarray  # (logits, terms) the slopes' prior
    set_variance: np.ndarray  # (logits,) of the members' intercepts
    slope_variance: np.ndarray  # (logits,) of the members' linear slopes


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


def _set_levels(logits: np.ndarray, hits: np.ndarray, sets: np.ndarray, variance: float) -> np.ndarray:
    """Each set's intercept, from all of its rows."""
    nothing = np.zeros((len(hits), 0))
    return Logistic(nothing, hits, np.ones(len(hits)), sets, logits, np.zeros(0), variance).solve().intercepts


def learn_rule(data: Labelled, scaled: Scaled, design: Design, rows: np.ndarray) -> tuple[Rule, np.ndarray]:
    """A family's rule, and the (rows, logits) that it gives its own rows, each as if it had been left out."""
    sample, weights = data.sample(rows, _SAMPLE, "rule")
    terms = np.vstack([design.expand(scaled.take(sample)).T, np.ones(len(sample), np.float32)]).T
    sets = np.unique(data.sets[sample], return_inverse=True)[1]
    linear = np.flatnonzero(design.kinds == LINEAR)
    parts, left_out = [], []
    for label in modelled(data.classes):
        fit = _fit(terms, design.kinds, data.labels[sample] == label, weights / weights.min(), sets)
        excess, scale = fit.disagreement(linear)
        between = (max(excess, 0) / (scale + 1e-9) * sets[-1] + _SLOPE_GUESS) / (sets[-1] + 1)
        parts.append((fit.slopes[:-1], fit.slopes[-1] + fit.offsets[0], fit.variances[:-1], fit.set_variance, between))
        left_out.append(fit.left_out())
    rule = Rule(*map(np.array, zip(*parts, strict=True)))
    if len(sample) == len(rows):
        return rule, np.column_stack(left_out)

    # The rule has seen only a sample of many rows, so no one row sways it.
    start, sets = Start(rule.slopes, rule.level), np.unique(data.sets[rows], return_inverse=True)[1]
    logits = np.concatenate([start.logits(design.expand(scaled.take(part))) for part in chunks(rows)])
    for column, label in enumerate(modelled(data.classes)):
        hits = data.labels[rows] == label
        logits[:, column] += _set_levels(logits[:, column], hits, sets, rule.set_variance[column])[sets]
    return rule, logits
