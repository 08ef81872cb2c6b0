"""The low-rank start: variational Bayesian matrix factorisation, with each side's prior mean from a regression.

label = user[0] + item[0] + user[1:] @ item[1:] + noise
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.algebra import Matrix, column_counts, dots, row_sums, singular_vectors, tiled
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import FEW_REGISTERS, LANES, broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.ridge import Regression, Ridge
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank

# Where the variances start, for labels of variance 1: the first lane is the side's own level.
_USER_SPREAD = np.array([0.2] + [0.15] * (LANES - 1), np.float32)
_ITEM_SPREAD = np.array([0.15] + [0.05] * (LANES - 1), np.float32)
_CONFIDENCE = 30.0  # in the previous variance, in rows' worth
_STEPS = 2
# Without the regression's own doubt the factors overfit as sweeps go on. Its estimate is too high.
_DOUBT_SHARE = 0.3
_LEAST_NOISE = 0.02
_LEAST_SPREAD = 1e-4
_RUN = 128  # ratings whose factors fit in the first-level cache
_IDENTITY = np.eye(LANES, dtype=np.float32)[None]


@dataclass(frozen=True)
class Belief:
    mean: Annotated[np.ndarray, Array("rows, factors", "float32", "Posterior means.")]
    variance: Annotated[np.ndarray, Array("rows, factors", "float32", "Posterior variances.")]

    def as_partner(self) -> "Belief":
        """As the other side sees it: the first lane is the constant that carries that side's level."""
        mean, variance = self.mean.copy(), self.variance.copy()
        mean[:, 0], variance[:, 0] = 1, 0
        return Belief(mean, variance)


@dataclass(frozen=True)
class Side:
    """The prior of users' or of items' factors."""

    regression: Regression
    spread: Annotated[np.ndarray, Array("factors", "float32", "Prior variances.")]


@dataclass(frozen=True)
class Factors:
    items: Belief
    item_side: Side
    user_side: Side
    noise: float  # variance


@kernel
def _solve(
    starts: np.ndarray,
    columns: np.ndarray,
    targets: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    penalty: np.ndarray,
    identity: np.ndarray,
    gram: np.ndarray,
    out_means: np.ndarray,
    out_variances: np.ndarray,
) -> None:
    """One ridge regression for each row. `out_means` comes in holding the prior's mean times the penalty."""
    flat = means.flat
    for row in range(len(out_means)):
        moment, diagonal = load(out_means, row, 0), load(penalty, 0, 0)
        for a in range(LANES):
            store(gram, 0, a, broadcast(0.0))
        for first in range(starts[row], starts[row + 1], _RUN):
            last = min(first + _RUN, starts[row + 1])
            for entry in range(np.uint64(first), np.uint64(last)):
                moment = multiply_add(broadcast(targets[entry]), load(means, columns[entry], 0), moment)
                diagonal = diagonal + load(variances, columns[entry], 0)
            for a in range(0, LANES, 2 if FEW_REGISTERS else 4):  # so many rows of the Gram matrix stay in registers
                one, two, three, four = load(gram, 0, a), load(gram, 0, a + 1), moment, moment
                if not FEW_REGISTERS:
                    three, four = load(gram, 0, a + 2), load(gram, 0, a + 3)
                for entry in range(np.uint64(first), np.uint64(last)):
                    vector, cell = load(means, columns[entry], 0), np.uint64(columns[entry] * LANES + a)
                    one = multiply_add(broadcast(flat[cell]), vector, one)
                    two = multiply_add(broadcast(flat[cell + np.uint64(1)]), vector, two)
                    if not FEW_REGISTERS:
                        three = multiply_add(broadcast(flat[cell + np.uint64(2)]), vector, three)
                        four = multiply_add(broadcast(flat[cell + np.uint64(3)]), vector, four)
                store(gram, 0, a, one)
                store(gram, 0, a + 1, two)
                if not FEW_REGISTERS:
                    store(gram, 0, a + 2, three)
                    store(gram, 0, a + 3, four)
        for a in range(LANES):
            store(gram, 0, a, multiply_add(load(identity, 0, a), diagonal, load(gram, 0, a)))
        for pivot in range(LANES):  # Gauss-Jordan inversion in place
            here = load(identity, 0, pivot)
            elsewhere = broadcast(1.0) - here
            scaled = multiply_add(load(gram, 0, pivot), elsewhere, here) * broadcast(1.0 / gram[0, pivot, pivot])
            for a in range(LANES):
                store(gram, 0, a, multiply_add(broadcast(-gram[0, a, pivot]), scaled, load(gram, 0, a) * elsewhere))
            store(gram, 0, pivot, scaled)
        for a in range(LANES):
            out_means[row, 0, a] = lane_sum(load(gram, 0, a) * moment)
            out_variances[row, 0, a] = gram[0, a, a]


def posterior(
    labels: Rows, partner: Belief, levels: np.ndarray, prior: np.ndarray, spread: np.ndarray, noise: float
) -> Belief:
    """Each row's factors, given the other side (`as_partner`), that side's own levels, and the row's prior."""
    penalty = np.float32(noise) / spread
    means, variances = tiled(prior * penalty), blank(len(labels), 1)
    targets = labels.values - levels[labels.columns]
    sides = tiled(partner.mean), tiled(partner.variance), tiled(penalty[None])
    _solve(labels.starts, labels.columns, targets, *sides, _IDENTITY, blank(1, LANES), means, variances)
    return Belief(means[:, 0], np.float32(noise) * variances[:, 0])


class _Learner:
    """One side while the factors settle."""

    def __init__(self, labels: Rows, blocks: list[Rows], spread: np.ndarray, known: Side | None) -> None:
        self._labels, self._learning = labels, known is None
        self._ridge = Ridge(blocks, spread, known.regression if known else None)
        self._spread = known.spread if known else spread
        self.determined = 0.0  # how many parameters the labels pin down

    def update(self, other: Belief, noise: float) -> Belief:
        prior, spread, partner = self._ridge.fitted, self._spread, other.as_partner()
        found = posterior(self._labels, partner, other.mean[:, 0], prior, spread, noise)
        trust = np.maximum(1 - found.variance / spread, 1e-5)

        def curvature(move: np.ndarray) -> float:
            """A row resists a move of its prior like two springs in series: its labels, and its spread."""
            of_labels = row_sums(self._labels, dots(self._labels, move, partner.mean) ** 2) / noise
            of_spread = move**2 @ (1 / spread)
            return float((of_labels * of_spread / np.maximum(of_labels + of_spread, 1e-20)).sum())

        self._ridge.improve((found.mean - prior) / spread, trust / spread, _STEPS, curvature)
        mean = found.mean + (1 - trust) * (self._ridge.fitted - prior)
        self.determined = float(trust.sum())
        if self._learning:
            squares = ((mean - self._ridge.fitted) ** 2).sum(axis=0)
            self._spread = np.maximum(
                (squares + _CONFIDENCE * spread) / (trust.sum(axis=0) + _CONFIDENCE), _LEAST_SPREAD
            )
        return Belief(mean, found.variance + _DOUBT_SHARE * (1 - trust) ** 2 * self._ridge.doubt())

    @property
    def side(self) -> Side:
        return Side(self._ridge.regression, self._spread)


def fitted(pairs: Rows, users: np.ndarray, partner: np.ndarray, quality: np.ndarray) -> np.ndarray:
    return quality[pairs.columns] + dots(pairs, users, partner)


def _first_guess(labels: Rows, guess: np.ndarray) -> tuple[Belief, float]:
    """Items' shrunk means, and the leading directions of what they and users' means leave."""
    by_user, by_item, owners = labels.lengths, column_counts(labels), labels.owners
    level = np.zeros(len(labels))
    for _ in range(2):
        quality = np.bincount(labels.columns, labels.values - level[owners], labels.width) / (by_item + 5)
        level = row_sums(labels, labels.values - quality[labels.columns]) / (by_user + 3)
    left = labels.values - level[owners] - quality[labels.columns]
    damped = labels.with_values(left / np.sqrt((by_user[owners] + 20) * (by_item[labels.columns] + 20)))
    directions = singular_vectors(Matrix(damped), guess, rounds=2)[:, :-1]
    size = np.sqrt(by_item @ directions**2 / max(len(left), 1))
    mean = np.column_stack([quality, 0.3 * directions / np.maximum(size, 1e-6)]).astype(np.float32)
    return Belief(mean, np.zeros_like(mean)), float(left @ left) / max(len(left), 1)


def factorise(
    labels: Matrix, user_blocks: list[Rows], item_blocks: list[Rows], begin: Factors | np.ndarray, sweeps: int
) -> Factors:
    """Begin from random (items, LANES) directions and learn every variance, or refresh known factors."""
    known = begin if isinstance(begin, Factors) else None
    items, noise = (begin.items, begin.noise) if isinstance(begin, Factors) else _first_guess(labels.rows, begin)
    by_user = _Learner(labels.rows, user_blocks, _USER_SPREAD, known.user_side if known else None)
    by_item = _Learner(labels.columns, item_blocks, _ITEM_SPREAD, known.item_side if known else None)
    for _ in range(sweeps):
        noise = max(noise, _LEAST_NOISE)
        users = by_user.update(items, noise)
        items = by_item.update(users, noise)
        if known is None:
            left = labels.rows.values - fitted(labels.rows, users.mean, items.as_partner().mean, items.mean[:, 0])
            count = max(len(left), 1)
            noise = (float(left @ left) + noise * min(by_user.determined + by_item.determined, 0.8 * count)) / count
    return Factors(items, by_item.side, by_user.side, max(noise, _LEAST_NOISE))
