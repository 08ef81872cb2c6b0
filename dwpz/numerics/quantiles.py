"""Puts ratings of any scale, and items' numbers, on the scale of their own quantiles."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array

_MOST_KNOTS = 256


@dataclass(frozen=True)
class QuantileScale:
    knots: Annotated[np.ndarray, Array("knots", "float64", "Values, ascending.")]
    shares: Annotated[np.ndarray, Array("knots", "float64", "The share of values below each, counting ties as half.")]

    @staticmethod
    def of(values: np.ndarray) -> "QuantileScale":
        ordered = np.sort(values[~np.isnan(values)]).astype(np.float64)
        if not len(ordered):
            return QuantileScale(np.zeros(1), np.full(1, 0.5))
        knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, _MOST_KNOTS).astype(int)])
        below = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
        return QuantileScale(knots, below / (2 * len(ordered)))

    def quantiles(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1; a gap is the median."""
        return np.nan_to_num(np.interp(values, self.knots, self.shares), nan=0.5).astype(np.float32)

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Mean 0, and variance 1 if there are few ties."""
        return (self.quantiles(values) - np.float32(0.5)) * np.float32(12**0.5)

    def cut(self, like_at: float) -> float:
        """The standard value halfway between the lowest like and the highest dislike."""
        above = min(int(np.searchsorted(self.knots, np.float32(like_at))), len(self.knots) - 1)
        return float(self.standard(self.knots[[max(above - 1, 0), above]]).mean())
