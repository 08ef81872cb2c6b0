"""Predicts an item's factors, audience and popularity from its content alone.

The factorization's own prior will not do: it leans on an item's raters, whom a new item lacks.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.rating.base.collaborative import Collaborative
from dwpz.models.hybrid.rating.config import ContentConfig
from dwpz.numerics.algebra import side_by_side, times
from dwpz.numerics.declarations import Array
from dwpz.numerics.ridge import Regression, Ridge
from dwpz.numerics.rows import Rows

_HALF_TRUSTED = 8  # ratings
_UNEXPLAINED = 0.7  # the share of an output's variance that content is expected to leave
_ROUNDS, _STEPS = 2, 4


@dataclass(frozen=True)
class ContentPredictions:
    """The outputs are the factors, then the audience, then log(1 + ratings)."""

    regression: Regression
    fitted: Annotated[np.ndarray, Array("items, outputs", "float32", "What the regression predicts for each item.")]
    out_of_fold: Annotated[
        np.ndarray, Array("items, outputs", "float32", "The same without the item's ratings. Empty after validation.")
    ]
    # The item in a typical rating is a popular one, which is better than its content says.
    offset: Annotated[np.ndarray, Array("rank", "float32", "The mean error of unseen items' factors, over ratings.")]
    optimism: Annotated[np.ndarray, Array("rank", "float32", "How much of that is hidden by having seen the items.")]
    variance: Annotated[np.ndarray, Array("rank", "float32", "The variance of those errors.")]


class _Examples:
    def __init__(self, model: Collaborative, content: list[Rows], config: ContentConfig) -> None:
        counts = model.counts
        self.items = np.sort(np.argsort(-counts, kind="stable")[: min(config.most_items, np.count_nonzero(counts))])
        observed = model.factorization.items.mean, model.audience, np.log1p(counts)
        self._observed = np.column_stack([part[self.items] for part in observed]).astype(np.float32)
        trust = (counts[self.items] / (counts[self.items] + _HALF_TRUSTED)).astype(np.float32)
        shares = trust / max(float(trust.sum()), 1e-9)
        self.variances = shares @ (self._observed - shares @ self._observed) ** 2 + np.float32(1e-6)
        self._precisions, self._content = trust[:, None] / (_UNEXPLAINED * self.variances), content

    def fit(self, chosen: np.ndarray, start: Regression, rounds: int, learn_variances: bool) -> Regression:
        blocks = [block.take(self.items[chosen]) for block in self._content]
        ridge = Ridge(blocks, start, self.variances if learn_variances else None)
        observed, precisions = self._observed[chosen], self._precisions[chosen]
        for _ in range(rounds):
            ridge.improve(precisions * (observed - ridge.fitted), precisions, _STEPS)
        return ridge.regression

    def fit_all(self, start: Regression) -> Regression:
        return self.fit(np.ones(len(self.items), bool), start, rounds=1, learn_variances=False)


def _mean_by_rating(model: Collaborative, by_item: np.ndarray) -> np.ndarray:
    return (model.counts / max(model.counts.sum(), 1)).astype(np.float32) @ by_item


def _errors(model: Collaborative, predictions: np.ndarray) -> np.ndarray:
    factors = model.factorization.items.mean
    return factors - predictions[:, : factors.shape[1]]


def cross_fitted(
    model: Collaborative, content: list[Rows], luck: np.ndarray, config: ContentConfig
) -> ContentPredictions:
    """One regression without each fold of items, then one with all. `luck` is a uniform number for each item."""
    examples, inputs, folds = (
        _Examples(model, content, config),
        side_by_side(content),
        (luck * config.folds).astype(int),
    )
    start = Regression.untrained(content, examples.variances)
    total, out_of_fold = np.zeros_like(start.weights), np.empty((len(luck), len(examples.variances)), np.float32)
    for fold in range(config.folds):
        found = examples.fit(folds[examples.items] != fold, start, _ROUNDS, learn_variances=True)
        members = np.flatnonzero(folds == fold)
        out_of_fold[members] = times(inputs.take(members), found.weights)
        total += found.weights
        start = Regression(start.weights, found.variances)
    whole = examples.fit_all(Regression(total / config.folds, start.variances))
    fitted, errors = times(inputs, whole.weights), _errors(model, out_of_fold)
    offset = _mean_by_rating(model, errors)
    variance = _mean_by_rating(model, (errors - offset) ** 2 + model.factorization.items.variance)
    optimism = offset - _mean_by_rating(model, _errors(model, fitted))
    return ContentPredictions(whole, fitted, out_of_fold, offset, optimism, variance)


def refreshed(
    model: Collaborative, content: list[Rows], start: ContentPredictions, config: ContentConfig
) -> ContentPredictions:
    """More ratings bring more of the obscure items into the regression and lower it, so the offset is taken anew."""
    found = _Examples(model, content, config).fit_all(start.regression)
    fitted = times(side_by_side(content), found.weights)
    offset = _mean_by_rating(model, _errors(model, fitted)) + start.optimism
    return replace(start, regression=found, fitted=fitted, out_of_fold=fitted[:0], offset=offset)
