"""What all users' ratings say of the items before any kernel is applied: factors, audiences and popularity."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.catalogue import constant, curve
from dwpz.models.hybrid.factors import Belief, Factors, Side, factorise
from dwpz.numerics.algebra import Matrix, column_counts, leading_directions, side_by_side, times, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.lanes import LANES
from dwpz.numerics.quantiles import QuantileScale
from dwpz.numerics.ridge import Regression, Ridge
from dwpz.numerics.rows import Rows

_SWEEPS = 8
_REFRESHING_SWEEPS = 3


@dataclass(frozen=True)
class Start:
    scale: QuantileScale  # turns ratings into labels
    users: int
    counts: Annotated[np.ndarray, Array("items", "int32", "Ratings.")]
    factors: Factors
    directions: Annotated[np.ndarray, Array("items, factors", "float32", "Directions.")]
    stand_in: Regression  # from content to factors, audience and popularity, for items with few ratings or none
    audience: Annotated[np.ndarray, Array("items, factors", "float32", "Audiences.")]
    popularity: Annotated[np.ndarray, Array("items", "float32", "Popularity.")]
    foretold: Annotated[np.ndarray, Array("items, factors", "float32", "Factors from content.")]

    @property
    def usual_popularity(self) -> np.float32:
        """Of the item in a typical rating."""
        return np.float32(self.counts @ self.popularity / max(self.counts.sum(), 1))


def _normalised(rows: Rows) -> Rows:
    return rows.with_values(np.repeat(np.maximum(rows.lengths, 1) ** -0.5, rows.lengths))


def user_blocks(histories: Rows) -> list[Rows]:
    """What someone chose to rate says something of their taste, whatever the ratings."""
    return [constant(len(histories)), _normalised(histories)]


def user_prior(histories: Rows, factors: Factors) -> np.ndarray:
    return times(side_by_side(user_blocks(histories)), factors.user_side.regression.weights)


def meetings(histories: Rows, counts: np.ndarray) -> Rows:
    """Who met what, damped so that heavy users and popular items do not take every direction."""
    by_user = np.repeat((histories.lengths + 5.0) ** -0.5, histories.lengths)
    return histories.with_values(by_user * ((counts + 5.0) ** -0.25)[histories.columns])


def _random_directions(item_keys: np.ndarray, seed: int) -> np.ndarray:
    return (draw(seed, "directions", item_keys[:, None], np.arange(LANES)) - 0.5).astype(np.float32)


def build_start(ratings: Rows, content: list[Rows], item_keys: np.ndarray, seed: int, known: Start | None) -> Start:
    """From scratch, or by refreshing a known start, whose scales and variances are kept."""
    scale = known.scale if known else QuantileScale.of(ratings.values)
    labels, counts = Matrix(ratings.with_values(scale.standard(ratings.values))), column_counts(ratings)
    popularity = np.log1p(counts).astype(np.float32)

    guess = known.directions if known else _random_directions(item_keys, seed)
    met = Matrix(meetings(ratings, counts))
    directions, stretched = leading_directions(met, guess, rounds=1 if known else 4)
    audience = unit(times(met.columns, stretched) @ _inverse_root(stretched))

    item_blocks = [*content, curve(popularity / max(popularity.max(), 1)), _normalised(labels.columns)]
    begin, sweeps = (known.factors, _REFRESHING_SWEEPS) if known else (guess, _SWEEPS)
    factors = factorise(labels, user_blocks(ratings), item_blocks, begin, sweeps)

    observed = np.column_stack([factors.items.mean, audience, popularity, np.zeros((len(counts), LANES - 1))])
    stand_in, foretold = _foretell(observed.astype(np.float32), counts, content, known.stand_in if known else None)
    trust = (counts / (counts + 2)).astype(np.float32)[:, None]
    audience = unit(trust * audience + (1 - trust) * foretold[:, LANES : 2 * LANES])
    mean = np.where(trust > 0, factors.items.mean, foretold[:, :LANES])
    return Start(
        scale,
        len(ratings),
        counts.astype(np.int32),
        replace(factors, items=Belief(mean, factors.items.variance)),
        directions,
        stand_in,
        audience,
        np.where(counts > 0, popularity, foretold[:, 2 * LANES]),
        foretold[:, :LANES].copy(),
    )


def _inverse_root(vectors: np.ndarray) -> np.ndarray:
    squares, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    return ((axes / np.sqrt(np.maximum(squares, 1e-6 * squares[-1] + 1e-20))) @ axes.T).astype(np.float32)


def _foretell(
    observed: np.ndarray, counts: np.ndarray, content: list[Rows], known: Regression | None
) -> tuple[Regression, np.ndarray]:
    """Regress on content alone. The factors' own prior will not do: it leans on raters, whom a new item lacks."""
    trust = (counts / (counts + 8)).astype(np.float32)
    total = max(float(trust.sum()), 1e-9)
    spread = trust @ (observed - trust @ observed / total) ** 2 / total + 1e-6
    ridge = Ridge(content, spread, known)
    precisions = trust[:, None] / (0.7 * spread)
    for _ in range(1 if known else 4):
        ridge.improve(precisions * (observed - ridge.fitted), precisions, steps=4)
    return ridge.regression, ridge.fitted


def _moved(array: np.ndarray, before: np.ndarray) -> np.ndarray:
    return np.where((before >= 0)[:, None], array[before], 0)


def _with_last_block_moved(side: Side, before: np.ndarray, old_count: int) -> Side:
    weights = side.regression.weights
    first = len(weights) - old_count
    moved = np.concatenate([weights[:first], _moved(weights[first:], before)])
    return replace(side, regression=replace(side.regression, weights=moved))


def carried_over(start: Start, users: np.ndarray, items: np.ndarray) -> Start:
    """An earlier run's start, to refresh from, given each of tonight's users' and items' position in that run."""
    old = start.factors
    factors = Factors(
        Belief(_moved(old.items.mean, items), _moved(old.items.variance, items)),
        _with_last_block_moved(old.item_side, users, start.users),
        _with_last_block_moved(old.user_side, items, len(start.counts)),
        old.noise,
    )
    return replace(start, factors=factors, directions=_moved(start.directions, items))
