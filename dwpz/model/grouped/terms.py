"""The terms of the logistic start: features, gap marks, smooth bends of each feature, and products of those."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from dwpz.model.grouped.labelled import Labelled, runs_of
from dwpz.model.grouped.scaling import Scaled, Scaling

LINEAR, GAP, BEND, PRODUCT = KINDS = range(4)
# Legendre polynomials of orders 1 to 3, lowest power first, scaled to a variance of 1 / order.
_LEGENDRE = np.array([[0, 1, 0, 0], [-0.5, 0, 1.5, 0], [0, -1.5, 0, 2.5]], np.float32)
_LEGENDRE *= np.sqrt([[3.0], [5 / 2], [7 / 3]])
_MOST_LINEAR, _MOST_BENT, _MOST_PAIRED, _MOST_PRODUCTS = 200, 20, 24, 16
_FALSE_ALARMS = 0.05  # the chance that pure noise gets a product in
_SAMPLE = 30_000
_FEWEST_ROWS = 8  # for a set to vote by itself


@dataclass(frozen=True)
class Design:
    """A wave is (feature, order): a polynomial of that order in the feature's rank."""

    linear: np.ndarray  # (n,) features
    gaps: np.ndarray  # (n,) features
    gap_rates: np.ndarray  # (n,)
    bends: np.ndarray  # (n, 2) waves
    left: np.ndarray  # (products, 2) waves
    right: np.ndarray  # (products, 2) waves

    @property
    def kinds(self) -> np.ndarray:
        return np.repeat(KINDS, [len(self.linear), len(self.gaps), len(self.bends), len(self.left)])

    def expand(self, scaled: Scaled) -> np.ndarray:
        """(rows, terms) float32."""
        ranks = np.ascontiguousarray(scaled.ranks.T)
        parts = [
            scaled.standard.T[self.linear],
            scaled.gaps.T[self.gaps] - self.gap_rates[:, None],
            _waves(ranks, self.bends),
            _waves(ranks, self.left) * _waves(ranks, self.right),
        ]
        return np.vstack(parts, dtype=np.float32).T


def _waves(ranks: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """(waves, rows) from (features, rows). Higher orders are fainter, and so are shrunk more."""
    chosen, (constant, first, second, third) = ranks[waves[:, 0]], _LEGENDRE[waves[:, 1] - 1].T[:, :, None]
    values = third * chosen
    for coefficient in (second, first):
        values += coefficient
        values *= chosen
    values += constant
    return values


def _all_waves(features: np.ndarray, graded: np.ndarray) -> np.ndarray:
    waves = [(f, order) for f in features for order in range(1, (len(_LEGENDRE) if graded[f] else 1) + 1)]
    return np.array(waves, np.int64).reshape(-1, 2)


def contrasts(data: Labelled, rows: np.ndarray) -> np.ndarray:
    """(rows, classes) labels less their set's class rates, with unit variance in each direction that varies."""
    sets = data.sets[rows]
    counts = np.bincount(sets * data.classes + data.labels[rows], minlength=data.set_count * data.classes)
    counts = counts.reshape(-1, data.classes)
    rates = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).astype(np.float32)[sets]
    labels = (data.one_hot(rows) - rates) / np.sqrt(np.where(rates > 0, rates, 1))
    # Two classes vary in one direction only.
    return np.hypot(*labels.T)[:, None] * np.sign(labels[:, :1]) if data.classes == 2 else labels


class _Screen:
    """Tests terms against the labels, all sets together and each by itself, so that opposed sets do not cancel."""

    def __init__(self, data: Labelled, rows: np.ndarray) -> None:
        self._labels, self._runs = contrasts(data, rows), runs_of(data.sets[rows])
        self._freedom = max(data.classes - 1, 1)

    def discount(self, columns: np.ndarray) -> None:
        """Take out of the labels what these columns explain, so that later tests are of something new."""
        columns = np.vstack([columns[run] - columns[run].mean(axis=0) for run in self._runs])
        gram = columns.T @ columns + (1 + 1e-4 * len(columns)) * np.eye(columns.shape[1])
        self._labels = self._labels - columns @ np.linalg.solve(gram, columns.T @ self._labels).astype(np.float32)

    def strength(self, left: np.ndarray, right: np.ndarray, level: float) -> np.ndarray:
        """For each product of a left and a right column: above 1 if noise passes it less often than `level`."""
        total = np.zeros((self._labels.shape[1], left.shape[1], right.shape[1]))
        variance, apart, voters = np.full(total.shape[1:], 1e-9), np.zeros(total.shape[1:]), 0
        for run in self._runs:
            labels = self._labels[run]
            sums = (labels.T[:, None, :] * left[run].T) @ right[run]
            noise = (left[run].T ** 2 * (labels**2).sum(axis=1)) @ right[run] ** 2 / self._freedom
            total += sums
            variance += noise
            if len(labels) >= _FEWEST_ROWS:
                apart += (sums**2).sum(axis=0) / (noise + 1e-9)
                voters += 1
        together = (total**2).sum(axis=0) / variance / chdtri(self._freedom, level)
        freedom = self._freedom * max(voters, 1)
        return np.maximum(together, (apart - freedom) / (chdtri(freedom, level) - freedom))


def _best(scores: np.ndarray, count: int, among: np.ndarray) -> np.ndarray:
    candidates = np.flatnonzero(among)
    return np.sort(candidates[np.argsort(-scores[candidates], kind="stable")[:count]])


def choose_design(data: Labelled, scaling: Scaling, scaled: Scaled) -> Design:
    rows, _ = data.sample(np.arange(len(data)), _SAMPLE, "screen")
    screen, ranks = _Screen(data, rows), np.ascontiguousarray(scaled.ranks[rows].T)
    varied = np.isfinite(scaling.spread)
    waves, ones = _all_waves(np.flatnonzero(varied), scaling.graded), np.ones((len(rows), 1), np.float32)
    columns = _waves(ranks, waves).T
    columns -= columns.mean(axis=0)
    scores = np.zeros(len(varied))
    np.maximum.at(scores, waves[:, 0], screen.strength(ones, columns, _FALSE_ALARMS)[0])

    paired = np.isin(waves[:, 0], _best(scores, _MOST_PAIRED, varied))
    waves, columns = waves[paired], columns[:, paired]
    screen.discount(columns)
    left, right = np.nonzero(waves[:, None, 0] < waves[:, 0])
    strength = screen.strength(columns, columns, _FALSE_ALARMS / max(len(left), 1))[left, right]
    products = _best(strength, _MOST_PRODUCTS, strength > 1)
    gaps = _best(scaling.gap_rate, _MOST_BENT, (scaling.gap_rate > 0) & (scaling.gap_rate < 1))
    return Design(
        linear=_best(scores, _MOST_LINEAR, varied),
        gaps=gaps,
        gap_rates=scaling.gap_rate[gaps],
        bends=_all_waves(_best(scores, _MOST_BENT, scaling.graded), scaling.graded),
        left=waves[left[products]],
        right=waves[right[products]],
    )
