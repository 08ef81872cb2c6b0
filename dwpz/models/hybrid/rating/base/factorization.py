"""Variational Bayesian matrix factorization, with each side's prior mean from a regression.

label = user[0] + item[0] + user[1:] @ item[1:] + noise
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.rating.config import FactorizationConfig
from dwpz.numerics.algebra import column_counts, dots, row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.least_squares import solve_rows
from dwpz.numerics.ridge import Regression, Ridge
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import singular_vectors

_CONFIDENCE = 30.0  # in the previous variance, in rows' worth
_REGRESSION_STEPS = 2
# Without the regression's own variance the factors overfit as sweeps go on. Its estimate is too high.
_REGRESSION_VARIANCE_SHARE = 0.3
_LEAST_NOISE = 0.02
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Factors:
    mean: Annotated[np.ndarray, Array("rows, rank", "float32", "Posterior means: the bias, then the factors.")]
    variance: Annotated[np.ndarray, Array("rows, rank", "float32", "Posterior variances.")]

    @cached_property
    def bias(self) -> np.ndarray:
        return self.mean[:, 0].copy()

    @cached_property
    def as_inputs(self) -> "Factors":
        """As the other side sees them: the first is the constant that carries that side's bias."""
        mean, variance = self.mean.copy(), self.variance.copy()
        mean[:, 0], variance[:, 0] = 1, 0
        return Factors(mean, variance)

    @cached_property
    def input_squares(self) -> np.ndarray:
        return self.as_inputs.mean**2


@dataclass(frozen=True)
class FactorPrior:
    regression: Regression
    variance: Annotated[np.ndarray, Array("rank", "float32", "The variance of the factors about the regression.")]


@dataclass(frozen=True)
class Factorization:
    items: Factors
    item_prior: FactorPrior
    user_prior: FactorPrior
    noise: float  # variance


def posterior(
    labels: Rows, other: Factors, prior_mean: np.ndarray, prior_variance: np.ndarray, noise: float
) -> Factors:
    """Each row's factors, given those of the columns."""
    targets, inputs = labels.with_values(labels.values - other.bias[labels.columns]), other.as_inputs
    mean, diagonal = solve_rows(targets, inputs.mean, inputs.variance, prior_mean, np.float32(noise) / prior_variance)
    return Factors(mean, np.float32(noise) * diagonal)


def predicted(pairs: Rows, users: np.ndarray, items: Factors) -> np.ndarray:
    return items.bias[pairs.columns] + dots(pairs, users, items.as_inputs.mean)


def learned_variance(mean: np.ndarray, prior_mean: np.ndarray, trust: np.ndarray, before: np.ndarray) -> np.ndarray:
    """MacKay's update. `trust` is the share of each factor that its labels, not its prior, determine."""
    squares = ((mean - prior_mean) ** 2).sum(axis=0) + _CONFIDENCE * before
    return np.maximum(squares / (trust.sum(axis=0) + _CONFIDENCE), _LEAST_VARIANCE)


class _Side:
    """Users or items, while the factors settle. Given their first variances, it learns the variances too."""

    def __init__(self, labels: Rows, blocks: list[Rows], prior: FactorPrior, first: np.ndarray | None) -> None:
        self._labels, self._variance, self._learning = labels, prior.variance, first is not None
        self._ridge = Ridge(blocks, prior.regression, first)
        self.determined = 0.0  # how many parameters the labels pin down

    def update(self, other: Factors, noise: float) -> Factors:
        prior, variance, labels = self._ridge.fitted, self._variance, self._labels
        found = posterior(labels, other, prior, variance, noise)
        trust = np.maximum(1 - found.variance / variance, 1e-5)

        def curvature(move: np.ndarray) -> float:
            """A row resists a move of its prior like two springs in series: its labels, and its prior variance."""
            of_labels = row_sums(labels, dots(labels, move, other.as_inputs.mean) ** 2) / noise
            of_prior = move**2 @ (1 / variance)
            return float((of_labels * of_prior / np.maximum(of_labels + of_prior, 1e-20)).sum())

        self._ridge.improve((found.mean - prior) / variance, trust / variance, _REGRESSION_STEPS, curvature)
        mean = found.mean + (1 - trust) * (self._ridge.fitted - prior)
        self.determined = float(trust.sum())
        if self._learning:
            self._variance = learned_variance(mean, self._ridge.fitted, trust, variance)
        inherited = _REGRESSION_VARIANCE_SHARE * (1 - trust) ** 2 * self._ridge.fitted_variance()
        return Factors(mean, found.variance + inherited)

    @property
    def prior(self) -> FactorPrior:
        return FactorPrior(self._ridge.regression, self._variance)


class Factorizer:
    """`labels` are users by items. The blocks are the inputs of the regressions for each side's prior mean."""

    def __init__(
        self, labels: Rows, user_blocks: list[Rows], item_blocks: list[Rows], config: FactorizationConfig
    ) -> None:
        self._labels, self._user_blocks, self._item_blocks = labels, user_blocks, item_blocks
        is_bias = np.arange(config.rank) == 0
        self._of_users = np.where(is_bias, config.user_bias_variance, config.user_factor_variance).astype(np.float32)
        self._of_items = np.where(is_bias, config.item_bias_variance, config.item_factor_variance).astype(np.float32)

    def first_guess(self, directions: np.ndarray) -> Factorization:
        """Items' shrunk means, and from random (items, rank) directions, the leading ones of what the means leave."""
        labels = self._labels
        by_user, by_item, owners = labels.lengths, column_counts(labels), labels.owners
        user_bias = np.zeros(len(labels))
        for _ in range(2):
            item_bias = np.bincount(labels.columns, labels.values - user_bias[owners], labels.width) / (by_item + 5)
            user_bias = row_sums(labels, labels.values - item_bias[labels.columns]) / (by_user + 3)
        left = labels.values - user_bias[owners] - item_bias[labels.columns]
        damped = labels.with_values(left / np.sqrt((by_user[owners] + 20) * (by_item[labels.columns] + 20)))
        directions = singular_vectors(damped, directions, rounds=2)[:, :-1]
        size = np.sqrt(by_item @ directions**2 / max(len(left), 1))
        mean = np.column_stack([item_bias, 0.3 * directions / np.maximum(size, 1e-6)]).astype(np.float32)
        return Factorization(
            Factors(mean, np.zeros_like(mean)),
            FactorPrior(Regression.untrained(self._item_blocks, self._of_items), self._of_items),
            FactorPrior(Regression.untrained(self._user_blocks, self._of_users), self._of_users),
            max(float(left @ left) / max(len(left), 1), _LEAST_NOISE),
        )

    def improved(self, start: Factorization, sweeps: int, learn_variances: bool) -> Factorization:
        labels, items, noise, count = self._labels, start.items, start.noise, max(len(self._labels.values), 1)
        by_user = _Side(labels, self._user_blocks, start.user_prior, self._of_users if learn_variances else None)
        by_item = _Side(
            labels.transpose(), self._item_blocks, start.item_prior, self._of_items if learn_variances else None
        )
        for _ in range(sweeps):
            users = by_user.update(items, noise)
            items = by_item.update(users, noise)
            if learn_variances:
                left = labels.values - predicted(labels, users.mean, items)
                determined = min(by_user.determined + by_item.determined, 0.8 * count)
                noise = max((float(left @ left) + noise * determined) / count, _LEAST_NOISE)
        return Factorization(items, by_item.prior, by_user.prior, noise)
