"""The terms of the logistic start: features, gap marks, smooth bends of each feature, and products of those."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import leg2poly

from dwpz.models.multisite.scaling import Scaled
from dwpz.numerics.jit import kernel

LINEAR, GAP, BEND, PRODUCT = KINDS = range(4)
FINEST = 5
# By order from 1: Legendre polynomials, lowest power first, scaled to a variance of 1 / order.
_LEGENDRE = np.array(
    [np.pad(leg2poly([0] * n + [(2 + 1 / n) ** 0.5]), (0, FINEST - n)) for n in range(1, FINEST + 1)], np.float32
)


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
            evaluate_waves(ranks, self.bends),
            evaluate_waves(ranks, self.left) * evaluate_waves(ranks, self.right),
        ]
        return np.vstack(parts, dtype=np.float32).T


def evaluate_waves(ranks: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """(waves, rows) from (features, rows). Higher orders are fainter, and so are shrunk more."""
    values = np.empty((len(waves), ranks.shape[1]), np.float32)
    _horner(ranks, waves[:, 0].astype(np.int64), _LEGENDRE[waves[:, 1] - 1], values)
    return values


@kernel
def _horner(ranks: np.ndarray, features: np.ndarray, coefficients: np.ndarray, values: np.ndarray) -> None:
    for wave in range(len(values)):
        points, factors, out = ranks[features[wave]], coefficients[wave], values[wave]
        for row in range(len(out)):
            value = factors[FINEST]
            for step in range(1, FINEST + 1):
                value = value * points[row] + factors[FINEST - step]
            out[row] = value
