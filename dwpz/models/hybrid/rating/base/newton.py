"""Moves the items' factors from what the panel says to what every user says, by one Newton step.

An exact Hessian would be rank**2 numbers for each item. Here the raters of each item have their own mean factors and
share one covariance, so a partition returns three vectors for each item, and one decomposition solves every system.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.hybrid.rating.base.collaborative import Collaborative, interactions
from dwpz.models.hybrid.rating.base.factorization import Factorization, Factors, learned_variance
from dwpz.models.hybrid.rating.base.profiles import Profiles
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.numerics.algebra import column_counts, times, unit
from dwpz.numerics.subspace import inverse_root

_VARIANCE_ROUNDS = 3


@dataclass(frozen=True)
class ItemSums:
    """Sums over some users' ratings. `u` is the rater's factors as an item sees them."""

    counts: np.ndarray  # (items,)
    raters: np.ndarray  # (items, rank) of u
    slopes: np.ndarray  # (items, rank) of the residual times u
    audiences: np.ndarray  # (items, audience)
    products: np.ndarray  # (rank, rank) of the outer product of u, over all items
    variances: np.ndarray  # (rank,) of its posterior variance
    audience_products: np.ndarray  # (audience, audience) over the users

    @staticmethod
    def of(model: Collaborative, histories: RatingHistories) -> "ItemSums":
        profiles, ratings = Profiles.of(model, histories), histories.ratings
        users, residuals, lengths = profiles.factors.as_inputs, profiles.residuals.transpose(), ratings.lengths
        return ItemSums(
            column_counts(ratings),
            times(residuals.with_values(np.ones(len(residuals.values))), users.mean),
            times(residuals, users.mean),
            times(interactions(ratings, model.counts).transpose(), profiles.audience),
            users.mean.T @ (users.mean * lengths[:, None]),
            lengths @ users.variance,
            profiles.audience.T @ profiles.audience,
        )

    @staticmethod
    def total(parts: Sequence["ItemSums"]) -> "ItemSums":
        return ItemSums(
            *(sum(same[1:], same[0]) for same in zip(*(vars(part).values() for part in parts), strict=True))
        )


def _solved(whole: Factorization, sums: ItemSums, prior_mean: np.ndarray, prior_variance: np.ndarray) -> Factors:
    counts = sums.counts[:, None].astype(np.float32)
    penalty, mean = np.float32(whole.noise) / prior_variance, whole.items.mean
    variance = (sums.variances / max(sums.counts.sum(), 1)).astype(np.float32)
    gradient = sums.slopes - counts * variance * mean - penalty * (mean - prior_mean)

    # An item's Hessian is counts * covariance + diag(penalty) + the outer product of `centre`.
    centre = sums.raters / np.sqrt(np.maximum(counts, 1))
    scatter = sums.products - centre.T @ centre.astype(np.float64)
    covariance = scatter / max(sums.counts.sum() - np.count_nonzero(sums.counts), 1) + np.diag(variance)
    values, axes = np.linalg.eigh(covariance / np.sqrt(np.outer(penalty, penalty)))
    axes = (axes / np.sqrt(penalty)[:, None]).astype(np.float32)
    inverses = 1 / (1 + counts * values.clip(0).astype(np.float32))
    step, towards = ((vectors @ axes * inverses) @ axes.T for vectors in (gradient, centre))
    divisor = 1 + (centre * towards).sum(axis=1, keepdims=True)  # Sherman and Morrison's
    step -= towards * (centre * step).sum(axis=1, keepdims=True) / divisor
    diagonal = np.maximum(inverses @ (axes**2).T - towards**2 / divisor, 0)
    return Factors(mean + step, np.float32(whole.noise) * diagonal)


def newton_step(model: Collaborative, sums: ItemSums, prior_mean: np.ndarray) -> Collaborative:
    """`sums` are over everyone, at this model. `prior_mean` is each item's, from the factorization's regression.

    The prior variance is learned again, since more ratings show differences between items that the panel could not.
    """
    whole, variance = model.factorization, model.factorization.item_prior.variance
    items = _solved(whole, sums, prior_mean, variance)
    for _ in range(_VARIANCE_ROUNDS):
        variance = learned_variance(items.mean, prior_mean, np.maximum(1 - items.variance / variance, 0), variance)
        items = _solved(whole, sums, prior_mean, variance)
    return replace(
        model,
        counts=sums.counts.astype(np.int32),
        factorization=replace(whole, items=items, item_prior=replace(whole.item_prior, variance=variance)),
        directions=sums.audiences @ inverse_root(sums.audiences.T @ sums.audiences),
        audience=unit(sums.audiences @ inverse_root(sums.audience_products)),
    )
