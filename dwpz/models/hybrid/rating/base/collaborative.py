"""What the panel's ratings say of the items: their factors, and their audiences."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dwpz.models.base import Context, Parent
from dwpz.models.hybrid.rating.base.factorization import Factorization, Factorizer, FactorPrior, Factors
from dwpz.models.hybrid.rating.base.features import constant, curve
from dwpz.models.hybrid.rating.config import RatingConfig
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.numerics.algebra import column_counts, times, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.quantiles import QuantileScale
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import inverse_root, leading_directions, random_directions


@dataclass(frozen=True)
class Collaborative:
    scale: QuantileScale  # turns ratings into labels
    counts: Annotated[np.ndarray, Array("items", "int32", "How many users rated each item.")]
    factorization: Factorization
    directions: Annotated[np.ndarray, Array("items, audience", "float32", "Singular vectors of who rated what.")]
    audience: Annotated[np.ndarray, Array("items, audience", "float32", "Each item's raters, as a unit vector.")]
    panel_users: int


def _normalised(rows: Rows) -> Rows:
    return rows.with_values(np.repeat(np.maximum(rows.lengths, 1) ** -0.5, rows.lengths))


def user_blocks(histories: RatingHistories) -> list[Rows]:
    """What someone chose to rate says something of their taste, whatever the ratings."""
    return [constant(len(histories)), _normalised(histories.attributes), _normalised(histories.ratings)]


def interactions(ratings: Rows, counts: np.ndarray) -> Rows:
    """Who rated what, damped so that heavy users and popular items do not take every direction."""
    by_user = np.repeat((ratings.lengths + 5.0) ** -0.5, ratings.lengths)
    return ratings.with_values(by_user * ((counts + 5.0) ** -0.25)[ratings.columns])


def item_blocks(ratings: Rows, content: list[Rows], config: RatingConfig) -> list[Rows]:
    popularity = np.log1p(column_counts(ratings))
    raters = _normalised(ratings.transpose())
    return [*content, curve(popularity / max(popularity.max(), 1), config.content.knots), raters]


def factorize(
    context: Context,
    histories: RatingHistories,
    content: list[Rows],
    start: Collaborative | None,
    sweeps: int,
    learn_variances: bool,
) -> Collaborative:
    """From scratch, or from a start whose scale is kept."""
    config: RatingConfig = context.config.rating
    sizes, ratings, counts = config.factorization, histories.ratings, column_counts(histories.ratings)
    scale = start.scale if start else QuantileScale.of(ratings.values)
    labels = ratings.with_values(scale.standard(ratings.values))
    factorizer = Factorizer(labels, user_blocks(histories), item_blocks(ratings, content, config), sizes)
    if start:
        guess, factorization = start.directions, start.factorization
    else:
        guess = random_directions(context.item_keys, sizes.audience_rank, context.settings.seed)
        factorization = factorizer.first_guess(random_directions(context.item_keys, sizes.rank, context.settings.seed))
    factorization = factorizer.improved(factorization, sweeps, learn_variances)

    rated = interactions(ratings, counts)
    directions = leading_directions(rated, guess, rounds=1 if start else 4)
    users = times(rated, directions)
    audience = unit(times(rated.transpose(), users) @ inverse_root(users.T @ users))
    return Collaborative(scale, counts.astype(np.int32), factorization, directions, audience, len(ratings))


def _moved(array: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Row i is row before[i] of the array, or zeros for -1."""
    return np.concatenate([array, np.zeros_like(array, shape=(1, *array.shape[1:]))])[before]


def _with_weights(prior: FactorPrior, blocks: list[np.ndarray]) -> FactorPrior:
    return replace(prior, regression=replace(prior.regression, weights=np.concatenate(blocks)))


def carried_over(old: Collaborative, parent: Parent, attributes: tuple[str, ...]) -> Collaborative:
    """An earlier run's result, with tonight's items, panel and attributes."""
    factorization, places = old.factorization, {name: place for place, name in enumerate(parent.summary.attributes)}
    item_prior, user_prior, items = factorization.item_prior, factorization.user_prior, factorization.items
    on_content, on_raters = np.split(
        item_prior.regression.weights, [len(item_prior.regression.weights) - old.panel_users]
    )
    on_constant, on_attributes, on_items = np.split(user_prior.regression.weights, [1, 1 + len(places)])
    on_attributes = _moved(on_attributes, np.array([places.get(name, -1) for name in attributes], np.int64))
    moved = Factorization(
        Factors(_moved(items.mean, parent.items), _moved(items.variance, parent.items)),
        _with_weights(item_prior, [on_content, _moved(on_raters, parent.panel_rows)]),
        _with_weights(user_prior, [on_constant, on_attributes, _moved(on_items, parent.items)]),
        factorization.noise,
    )
    counts, directions, audience = (_moved(array, parent.items) for array in (old.counts, old.directions, old.audience))
    return Collaborative(old.scale, counts, moved, directions, audience, len(parent.panel_rows))
