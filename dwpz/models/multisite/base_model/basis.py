"""The polynomial basis: inputs, gap marks, smooth curves of each input, and products of those."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.polynomial.legendre import leg2poly

from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel

CONSTANT, LINEAR, GAP, CURVE, PRODUCT, TREES = range(6)  # the kinds of term
FINEST = 5
# By order from 1: Legendre polynomials, lowest power first, scaled to a variance of 1 / order.
_LEGENDRE = np.array(
    [np.pad(leg2poly([0] * n + [(2 + 1 / n) ** 0.5]), (0, FINEST - n)) for n in range(1, FINEST + 1)], np.float32
)


@dataclass(frozen=True)
class PolynomialBasis:
    """A polynomial is (input, order): Legendre's of that order, in the input's rank. The first term is a constant."""

    linear: Annotated[np.ndarray, Array("linear terms", "int64", "The inputs that have a slope, the strongest first.")]
    gaps: Annotated[np.ndarray, Array("gap terms", "int64", "The inputs whose gaps have an effect of their own.")]
    gap_rates: Annotated[np.ndarray, Array("gap terms", "float64", "How often each has a gap.")]
    curves: Annotated[np.ndarray, Array("curves, 2", "int64", "The polynomials that are terms by themselves.")]
    left: Annotated[np.ndarray, Array("products, 2", "int64", "One polynomial of each product.")]
    right: Annotated[np.ndarray, Array("products, 2", "int64", "The other.")]

    @property
    def kinds(self) -> np.ndarray:
        counts = [1, len(self.linear), len(self.gaps), len(self.curves), len(self.left)]
        return np.repeat([CONSTANT, LINEAR, GAP, CURVE, PRODUCT], counts)

    @property
    def inputs(self) -> np.ndarray:
        """(terms - 1, 2) the two inputs of each term after the constant. Only a product's differ."""
        single = np.r_[self.linear, self.gaps, self.curves[:, 0]]
        return np.column_stack([np.r_[single, self.left[:, 0]], np.r_[single, self.right[:, 0]]])

    def expand(self, scaled: ScaledInputs) -> np.ndarray:
        """(rows, terms) float32."""
        ranks = np.ascontiguousarray(scaled.ranks.T)
        parts = [
            np.ones((1, len(scaled)), np.float32),
            scaled.standard.T[self.linear],
            scaled.gaps.T[self.gaps] - self.gap_rates[:, None],
            evaluate_polynomials(ranks, self.curves),
            evaluate_polynomials(ranks, self.left) * evaluate_polynomials(ranks, self.right),
        ]
        return np.vstack(parts, dtype=np.float32).T


def evaluate_polynomials(ranks: np.ndarray, polynomials: np.ndarray) -> np.ndarray:
    """(polynomials, rows) from (features, rows). Higher orders are fainter, and so are shrunk more."""
    values = np.empty((len(polynomials), ranks.shape[1]), np.float32)
    _horner(ranks, polynomials[:, 0].astype(np.int64), _LEGENDRE[polynomials[:, 1] - 1], values)
    return values


@kernel
def _horner(ranks: np.ndarray, features: np.ndarray, coefficients: np.ndarray, values: np.ndarray) -> None:
    for polynomial in range(len(values)):
        points, factors, out = ranks[features[polynomial]], coefficients[polynomial], values[polynomial]
        for row in range(len(out)):
            value = factors[FINEST]
            for step in range(1, FINEST + 1):
                value = value * points[row] + factors[FINEST - step]
            out[row] = value
