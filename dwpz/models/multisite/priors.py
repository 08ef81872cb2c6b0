"""Gaussian priors on a target's base model, and their adaptation to its rows."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.multisite.base_model.basis import CONSTANT, TREES
from dwpz.models.multisite.base_model.logistic import MixedLogistic
from dwpz.models.multisite.base_model.rules import GUESSES, INTERCEPT_GUESS, ClusterRule, modelled


@dataclass(frozen=True)
class Examples:
    """A target's rows."""

    terms: np.ndarray  # (rows, terms) float64
    labels: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    classes: int

    def take(self, rows: np.ndarray, weights: np.ndarray) -> "Examples":
        return Examples(self.terms[rows], self.labels[rows], weights, self.units[rows], self.classes)


@dataclass(frozen=True)
class Adapted:
    slopes: np.ndarray  # (logits, terms) the most probable
    left_out: np.ndarray  # (rows, logits) each row's logits, had its unit not been among the examples
    evidence: float  # the log probability of the labels under the prior


@dataclass(frozen=True)
class SlopePrior:
    mean: np.ndarray  # (logits, terms)
    axes: np.ndarray  # (logits, terms, n): the covariance is the sum of their outer products

    def adapt(self, examples: Examples) -> Adapted:
        slopes, logits, evidence = self.mean.copy(), examples.terms @ self.mean.T, 0.0
        for column, label in enumerate(modelled(examples.classes) if len(logits) else ()):
            terms, hits = examples.terms @ self.axes[column], examples.labels == label
            fit = MixedLogistic.fixed(terms, hits, examples.weights, logits[:, column]).solve()
            slopes[column] += self.axes[column] @ fit.slopes
            logits[:, column] = fit.left_out(examples.units)
            evidence += fit.evidence()
        return Adapted(slopes, logits, evidence)


def member_prior(rule: ClusterRule) -> SlopePrior:
    """The target follows this rule."""
    return SlopePrior(rule.slopes, rule.axes)


def opposed_prior(rule: ClusterRule) -> SlopePrior:
    """The target follows this rule of two classes with the labels swapped, though perhaps not their rates."""
    intercept = rule.slopes * (np.arange(rule.slopes.shape[1]) == 0)
    return SlopePrior(-rule.slopes, np.dstack([rule.axes, intercept]))


def independent_prior(
    own: ClusterRule | None, others: list[ClusterRule], kinds: np.ndarray, classes: int
) -> SlopePrior:
    """The target has a rule of its own, which may yet hold a part of the others' rules."""
    mean = np.zeros((len(modelled(classes)), len(kinds)))
    variances = mean + (GUESSES[kinds] * (kinds != TREES) if own is None else own.variances)
    mean += 0 if own is None else own.slopes * (kinds == TREES)  # the trees grew on its rows
    variances[:, 0], borrowed = GUESSES[CONSTANT], np.zeros((*mean.shape, 0))
    if others:
        mean[:, 0] = np.mean([rule.slopes[:, 0] for rule in others], axis=0)
        scatter = [(rule.axes[:, 0] ** 2).sum(axis=1) + (rule.slopes[:, 0] - mean[:, 0]) ** 2 for rule in others]
        variances[:, 0] = np.mean(scatter, axis=0) + INTERCEPT_GUESS
        borrowed = np.dstack([rule.slopes * (kinds != CONSTANT) for rule in others]) / np.sqrt(len(others))
    return SlopePrior(mean, np.dstack([np.sqrt(variances)[:, :, None] * np.eye(len(kinds)), borrowed]))
