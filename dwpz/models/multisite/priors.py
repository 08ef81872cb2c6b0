"""Gaussian priors on a target's start, and their adaptation to its rows."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.multisite.logistic import Logistic
from dwpz.models.multisite.start import GUESSES, LEVEL, SET_GUESS, Rule, Start, modelled
from dwpz.models.multisite.terms import LINEAR, Design


@dataclass(frozen=True)
class Belief:
    """A Gaussian prior on a target's start."""

    mean: Start
    variances: np.ndarray  # (logits, terms)
    directions: np.ndarray  # (logits, terms, n): each adds its outer product to the slopes' covariance
    level_variance: np.ndarray  # (logits,)

    def adapt(self, terms: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int) -> tuple[Start, float]:
        """The most probable start for these rows, and the log evidence for this belief."""
        slopes, level, evidence = self.mean.slopes.copy(), self.mean.level.copy(), 0.0
        offsets, one_set = self.mean.logits(terms), np.zeros(len(terms), np.int64)
        for column, label in enumerate(modelled(classes) if len(terms) else ()):
            variances = self.variances[column]
            axes = np.hstack([np.diag(np.sqrt(variances))[:, variances > 0], self.directions[column]])
            prior = np.ones(axes.shape[1]), self.level_variance[column]
            fit = Logistic(terms @ axes, labels == label, weights, one_set, offsets[:, column], *prior).solve()
            slopes[column] += axes @ fit.slopes
            level[column] += fit.intercepts[0]
            evidence += fit.evidence()
        return Start(slopes, level), evidence


def member_of(rule: Rule, design: Design, news: float) -> Belief:
    """The target follows this rule. `news` is the share of the rule's rows that were not the target's own."""
    variances = news * rule.slope_variance[:, None] * (design.kinds == LINEAR)
    directions = (np.sqrt(news * rule.strength_variance)[:, None] * rule.slopes)[:, :, None]
    return Belief(Start(rule.slopes, rule.level), variances, directions, rule.set_variance)


def mirror_of(rule: Rule, design: Design) -> Belief:
    """The target follows this rule of two classes, with the labels swapped."""
    belief = member_of(rule, design, 1.0)
    return replace(belief, mean=Start(-rule.slopes, -rule.level), level_variance=rule.set_variance + rule.level**2)


def loner(own: Rule | None, others: list[Rule], design: Design, classes: int) -> Belief:
    """The target has a rule of its own, which may yet hold a part of the others' rules."""
    shape = len(modelled(classes)), len(design.kinds)
    variances = np.broadcast_to(GUESSES[design.kinds], shape) if own is None else own.variances
    level, level_variance, directions = np.zeros(shape[0]), np.full(shape[0], LEVEL), np.zeros((*shape, 0))
    if others:
        level = np.mean([rule.level for rule in others], axis=0)
        level_variance = np.mean([rule.set_variance + (rule.level - level) ** 2 for rule in others], axis=0)
        level_variance += SET_GUESS
        directions = np.stack([rule.slopes for rule in others], axis=2) / np.sqrt(len(others))
    return Belief(Start(np.zeros(shape), level), variances, directions, level_variance)
