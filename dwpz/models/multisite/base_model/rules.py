"""A cluster's rule: a logistic regression whose intercept, strength and slopes vary between its sets.

Two classes take one logit. More take one each, against the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import log_expit, log_softmax, logit

from dwpz.models.labelled.rows import LabelledRows, runs_of
from dwpz.models.multisite.base_model.basis import CONSTANT, CURVE, GAP, LINEAR, PRODUCT, TREES
from dwpz.models.multisite.base_model.logistic import MixedLogistic
from dwpz.models.multisite.config import MultisiteConfig
from dwpz.numerics.declarations import Array

# Prior variances, until the data says otherwise: of each kind of term, and between sets.
_BY_KIND = {CONSTANT: 9.0, LINEAR: 0.3, GAP: 0.05, CURVE: 0.02, PRODUCT: 0.02, TREES: 0.04}
GUESSES = np.array([_BY_KIND[kind] for kind in sorted(_BY_KIND)])
INTERCEPT_GUESS, _SLOPE_GUESS, _STRENGTH_GUESS = 1.0, 0.03, 0.04
_ROUNDS = 3
_MOST_EFFECTS = 100_000  # sets times random slopes
_MOST_CELLS = 10_000_000  # rows times terms
_GUESS_SETS = 10  # how many sets the first guess of the random effects' covariance counts as

Expansion = Callable[[np.ndarray], np.ndarray]  # from positions of labelled rows to their (rows, terms)


@dataclass(frozen=True)
class ClusterRule:
    slopes: Annotated[np.ndarray, Array("logits, terms", "float64", "The coefficients of an average member.")]
    variances: Annotated[np.ndarray, Array("logits, terms", "float64", "Their learned prior variances.")]
    axes: Annotated[np.ndarray, Array("logits, terms, effects", "float64", "A root of members' covariance.")]


def modelled(classes: int) -> range:
    """The classes that have a logit."""
    return range(1, 2) if classes == 2 else range(classes)


def by_class(logits: np.ndarray, classes: int) -> np.ndarray:
    """With a logit for every class, on the last axis."""
    return np.concatenate([-logits, logits], axis=-1) if classes == 2 else logits


def log_probabilities(logits: np.ndarray, classes: int) -> np.ndarray:
    against_rest = log_expit(by_class(logits, classes))
    return against_rest if classes == 2 else log_softmax(against_rest, axis=-1)


def _slope_variance(fit: MixedLogistic, centred: np.ndarray) -> float:
    """Between sets, of the slopes of these terms, by the method of moments."""
    excess, scale, runs = 0.0, 1e-9, runs_of(fit.sets)
    for run in runs:
        terms = centred[run]
        information, score = (terms.T * fit.curvature[run]) @ terms, fit.misses[run] @ terms
        excess += score @ score - fit.misses[run] ** 2 @ (terms**2).sum(axis=1)
        scale += (information**2).sum()
    return (max(excess, 0) / scale * (len(runs) - 1) + _SLOPE_GUESS) / len(runs)


def _strength_variance(fit: MixedLogistic, centred_logits: np.ndarray) -> float:
    """Between sets, of a factor on all the slopes. The guess has a standard error of about its own size."""
    information, scores = (
        np.bincount(fit.sets, part * centred_logits) for part in (fit.curvature * centred_logits, fit.misses)
    )
    votes = (_STRENGTH_GUESS / (1 + _STRENGTH_GUESS * information)) ** 2 / 2
    return max(float((votes @ (scores**2 - information) + _STRENGTH_GUESS) / (votes @ information**2 + 1)), 1e-4)


def _fit(fit: MixedLogistic, kinds: np.ndarray, means: np.ndarray, random_slopes: int) -> np.ndarray:
    """Solve a fit whose sets have only intercepts so far. Returns the (terms, effects) root of their covariance."""
    terms, guess = fit.solve(3).terms, fit.covariance
    for _ in range(_ROUNDS):
        fit.learn_variances(kinds, GUESSES)
        fit.variances[kinds == TREES] = GUESSES[TREES]
        fit.learn_covariance(guess, 1, 10)
        fit.solve(1)

    centred, linear = fit.solve().centred(), np.flatnonzero(kinds == LINEAR)
    strength = np.where(kinds == CONSTANT, 0, fit.slopes + means)
    variances = [fit.covariance[0, 0], _strength_variance(fit, centred @ strength)]
    variances += [_slope_variance(fit, centred[:, linear])] * len(linear := linear[:random_slopes])
    unit = np.eye(len(kinds))
    directions = np.column_stack([unit[0], strength, unit[:, linear]])
    directions[0, 1:] = -(fit.curvature @ terms @ directions[:, 1:]) / fit.curvature.sum()  # apart from the intercept
    guess = np.diag(variances)
    if len(fit.effects) < _GUESS_SETS:  # too few to improve on the guess, and their effects would drain the slopes
        return directions @ np.sqrt(guess)
    fit.vary(terms @ directions[:, 1:], guess)
    for _ in range(2):
        fit.solve(1).learn_covariance(guess, _GUESS_SETS, 10)
    return directions @ np.linalg.cholesky(fit.solve().covariance)


def _with_own_effects(data: LabelledRows, rows: np.ndarray, expand: Expansion, rule: ClusterRule) -> np.ndarray:
    """The rows' logits, each with the random effects that its set's other units teach."""
    logits, piece = np.empty((len(rows), len(rule.slopes))), _MOST_CELLS // rule.slopes.shape[1] // 4
    for part in np.array_split(np.arange(len(rows)), -(-len(rows) // piece)):
        some = data.only(rows[part])
        terms = expand(rows[part]).astype(np.float64)
        for column, label in enumerate(modelled(data.classes)):
            offsets, varying = terms @ rule.slopes[column], terms @ rule.axes[column]
            known = terms[:, :0], some.labels == label, some.weights, offsets, np.zeros(0), some.sets
            logits[part, column] = MixedLogistic(*known, varying, np.eye(varying.shape[1])).solve().left_out(some.units)
    return logits


def learn_rule(
    data: LabelledRows,
    rows: np.ndarray,
    expand: Expansion,
    kinds: np.ndarray,
    prior_means: np.ndarray,
    config: MultisiteConfig,
) -> tuple[ClusterRule, np.ndarray]:
    """The rule of these rows, and the (rows, logits) that it gives them, each with its unit left out.

    `prior_means` are those of the (logits, terms) slopes, apart from the constant's.
    """
    sample, weights = data.evidence_sample(min(config.rule_rows, _MOST_CELLS // len(kinds)), "rule", rows)
    terms, sets = np.ascontiguousarray(expand(sample), np.float64), data.sets[sample]
    random_slopes = min(config.random_slopes, _MOST_EFFECTS // len(runs_of(sets)))
    parts, left_out = [], []
    for label, means in zip(modelled(data.classes), prior_means, strict=True):
        hits = data.labels[sample] == label
        means = means + (kinds == CONSTANT) * logit((weights @ hits + 0.5) / (weights.sum() + 1))
        intercepts = sets, terms[:, :1], np.full((1, 1), INTERCEPT_GUESS)
        fit = MixedLogistic(terms, hits, weights, terms @ means, GUESSES[kinds], *intercepts)
        axes = _fit(fit, kinds, means, random_slopes)
        parts.append((means + fit.slopes, fit.variances, axes))
        if len(sample) == len(rows):
            left_out.append(fit.left_out(data.units[sample]))
    rule = ClusterRule(*map(np.array, zip(*parts, strict=True)))
    # A rule that has seen only a sample of many rows is swayed by no one unit.
    return rule, np.column_stack(left_out) if left_out else _with_own_effects(data, rows, expand, rule)
