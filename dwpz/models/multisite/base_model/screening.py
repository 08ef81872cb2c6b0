"""Chooses the polynomial basis. Smooth curves are always in; products and finer curves must pass a test."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from dwpz.models.labelled.rows import LabelledRows, runs_of
from dwpz.models.labelled.scaling import InputScaling, ScaledInputs
from dwpz.models.multisite.base_model.basis import FINEST, PolynomialBasis, evaluate_polynomials

_SMOOTH = 3  # the highest order of a smooth polynomial
_FEWEST_VALUES = 16  # for a feature to have fine polynomials
_MOST_LINEAR, _MOST_CURVED, _MOST_PAIRED = 200, 20, 24
_SAMPLE = 30_000
_FEWEST_ROWS = 8  # for a set to vote by itself


class _Test(NamedTuple):
    false_alarms: float  # the chance that pure noise gets a term in
    most: int  # terms to let in


_SMOOTH_TEST, _FINE_TEST = _Test(0.05, 16), _Test(0.001, 5)


class _Polynomials(NamedTuple):
    polynomials: np.ndarray  # (n, 2)
    columns: np.ndarray  # (rows, n) their values

    @property
    def features(self) -> np.ndarray:
        return self.polynomials[:, :1]


def contrasts(data: LabelledRows, rows: np.ndarray) -> np.ndarray:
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

    def __init__(self, data: LabelledRows, rows: np.ndarray) -> None:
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
            sums = np.array([(left[run].T * contrast) @ right[run] for contrast in labels.T])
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


def _polynomials_of(features: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """`orders` has the highest for every feature."""
    return np.array([(f, order + 1) for f in features for order in range(orders[f])], np.int64).reshape(-1, 2)


def _passing(screen: _Screen, left: np.ndarray, right: np.ndarray, allowed: np.ndarray, test: _Test) -> np.ndarray:
    """(2, n) the places of a left and a right column whose product passes, of the pairs in the mask `allowed`."""
    strength = screen.strength(left, right, test.false_alarms / max(allowed.sum(), 1))[allowed]
    return np.array(np.nonzero(allowed))[:, _best(strength, test.most, strength > 1)]


def _tested_terms(
    screen: _Screen, smooth: _Polynomials, fine: _Polynomials
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fine curves, and the products' left and right polynomials. Each round tests what is still unexplained."""
    screen.discount(smooth.columns)
    one, other = _passing(screen, smooth.columns, smooth.columns, smooth.features < smooth.features.T, _SMOOTH_TEST)
    screen.discount(smooth.columns[:, one] * smooth.columns[:, other])

    # A fine polynomial goes with the constant, which makes it a curve, or with a polynomial of another feature.
    partners = np.vstack([[-1, 0], smooth.polynomials, fine.polynomials])
    columns = np.vstack([np.ones(len(fine.columns), np.float32), smooth.columns.T, fine.columns.T]).T
    allowed = np.hstack([fine.features != partners[: 1 + len(smooth.polynomials), 0], fine.features < fine.features.T])
    found, partner = _passing(screen, fine.columns, columns, allowed, _FINE_TEST)
    found, curve = fine.polynomials[found], partner == 0
    left, right = (
        np.r_[smooth.polynomials[one], found[~curve]],
        np.r_[smooth.polynomials[other], partners[partner[~curve]]],
    )
    return found[curve], left, right


def choose_basis(data: LabelledRows, scaling: InputScaling, scaled: ScaledInputs) -> PolynomialBasis:
    rows, _ = data.sample(_SAMPLE, "screen")
    screen, varied = _Screen(data, rows), np.isfinite(scaling.deviation)
    values = np.count_nonzero(np.diff(scaling.knots), axis=1) + 1
    orders = np.select([values >= _FEWEST_VALUES, scaling.graded], [FINEST, _SMOOTH], 1)
    polynomials, ones = _polynomials_of(np.flatnonzero(varied), orders), np.ones((len(rows), 1), np.float32)
    columns = evaluate_polynomials(np.ascontiguousarray(scaled.ranks[rows].T), polynomials).T
    columns -= columns.mean(axis=0)
    scores = np.zeros(len(varied))
    np.maximum.at(scores, polynomials[:, 0], screen.strength(ones, columns, _SMOOTH_TEST.false_alarms)[0])

    paired, is_fine = np.isin(polynomials[:, 0], _best(scores, _MOST_PAIRED, varied)), polynomials[:, 1] > _SMOOTH
    smooth, fine = (
        _Polynomials(polynomials[among], columns[:, among]) for among in (paired & ~is_fine, paired & is_fine)
    )
    fine_curves, left, right = _tested_terms(screen, smooth, fine)

    gaps = _best(scaling.gap_rate, _MOST_CURVED, (scaling.gap_rate > 0) & (scaling.gap_rate < 1))
    smooth_curves = _polynomials_of(_best(scores, _MOST_CURVED, scaling.graded), np.minimum(orders, _SMOOTH))
    linear = _best(scores, _MOST_LINEAR, varied)
    return PolynomialBasis(
        linear=linear[np.argsort(-scores[linear], kind="stable")],
        gaps=gaps,
        gap_rates=scaling.gap_rate[gaps],
        curves=np.vstack([smooth_curves, fine_curves]),
        left=left,
        right=right,
    )
