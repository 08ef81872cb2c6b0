"""Puts inputs of any unit and skew on common scales. A gap becomes 0, the middle of each."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import ndtri

from dwpz.models.labelled.rows import LabelledRows, chunks
from dwpz.numerics.declarations import Array
from dwpz.numerics.quantiles import QuantileScale

_SAMPLE = 50_000
_TAIL = 0.005  # the share of values at each end that does not sway the mean and the deviation
_WIDEST = 6.0  # standard deviations: a wild value counts as this far out


@dataclass(frozen=True)
class ScaledInputs:
    """Each table is (rows, inputs)."""

    standard: np.ndarray  # float32: standard deviations from the mean
    ranks: np.ndarray  # float32: from -1 to 1
    gaps: np.ndarray  # bool
    graded: np.ndarray  # (inputs,) bool

    def __len__(self) -> int:
        return len(self.gaps)

    def take(self, rows: np.ndarray | slice) -> "ScaledInputs":
        return ScaledInputs(self.standard[rows], self.ranks[rows], self.gaps[rows], self.graded)

    def normal(self) -> np.ndarray:
        """float32: the rank's place in a normal distribution, or `standard` for an input with two values."""
        return np.ascontiguousarray(np.where(self.graded, ndtri((self.ranks + 1) / 2), self.standard))


@dataclass(frozen=True)
class InputScaling:
    knots: Annotated[np.ndarray, Array("inputs, knots", "float64", "Quantiles, ascending; the last may repeat.")]
    shares: Annotated[np.ndarray, Array("inputs, knots", "float64", "The share of rows below each knot.")]
    centre: Annotated[np.ndarray, Array("inputs", "float64", "The mean, without the furthest values.")]
    deviation: Annotated[np.ndarray, Array("inputs", "float64", "The standard deviation; infinite for a constant.")]
    graded: Annotated[np.ndarray, Array("inputs", "bool", "Whether it has more than two values.")]
    gap_rate: Annotated[np.ndarray, Array("inputs", "float64", "The share of rows with a gap.")]

    @staticmethod
    def learn(data: LabelledRows) -> "InputScaling":
        values = data.inputs[:: -(-len(data) // _SAMPLE)]
        scales = [QuantileScale.of(column) for column in values.T]
        most = max(len(scale.knots) for scale in scales)
        curves = [
            np.pad([scale.knots, scale.shares], [(0, 0), (0, most - len(scale.knots))], "edge") for scale in scales
        ]
        centre, deviation, graded = map(np.array, zip(*map(_moments, values.T), strict=True))
        knots, shares = np.stack(curves, axis=1)
        return InputScaling(knots, shares, centre, deviation, graded, np.isnan(values).mean(axis=0))

    def apply(self, inputs: np.ndarray) -> ScaledInputs:
        standard, ranks = np.empty((2, *inputs.shape[::-1]), np.float32)
        for part in chunks(len(inputs)):
            columns = np.ascontiguousarray(inputs[part].T)
            for at, column in enumerate(columns):
                ranks[at, part] = 2 * QuantileScale(self.knots[at], self.shares[at]).quantiles(column) - 1
            with np.errstate(over="ignore"):
                standard[:, part] = ((columns - self.centre[:, None]) / self.deviation[:, None]).clip(-_WIDEST, _WIDEST)
        standard[np.isnan(standard)] = 0
        return ScaledInputs(standard.T, ranks.T, np.isnan(inputs), self.graded)


def _moments(column: np.ndarray) -> tuple[float, float, bool]:
    known = np.sort(column[~np.isnan(column)])
    if not len(known) or known[0] == known[-1]:
        return 0.0, np.inf, False
    if np.count_nonzero(known[1:] > known[:-1]) == 1:  # by its range, or a rare category would look far from everything
        return known.mean(), known[-1] / 2 - known[0] / 2, False
    tail = round(_TAIL * len(known))
    low, high = (known[tail], known[-1 - tail]) if known[tail] < known[-1 - tail] else (known[0], known[-1])
    unit = max(abs(low), abs(high))  # keeps the squares of huge values finite
    tamed = np.clip(known, low, high) / unit
    return tamed.mean() * unit, tamed.std() * unit, True
