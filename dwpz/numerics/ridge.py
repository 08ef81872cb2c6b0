"""Sparse ridge regression of many outputs at once, which learns how far to trust each block of inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.algebra import Matrix, side_by_side, times
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows

# Before any evidence, a block may explain all of an output's variance. That is held with this many weights' worth of
# confidence: correlated inputs make the evidence look firmer than it is.
_CONFIDENCE = 10.0
_BOLDNESS = 1.5  # any step under twice the safe one still descends


@dataclass(frozen=True)
class Regression:
    weights: Annotated[np.ndarray, Array("inputs, outputs", "float32", "The coefficients.")]
    variances: Annotated[
        np.ndarray, Array("blocks, outputs", "float32", "The prior variance of each block's coefficients.")
    ]


def _column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)


class Ridge:
    """Improves a regression a little at each call, since its targets move while the factors settle."""

    def __init__(self, blocks: list[Rows], spread: np.ndarray, known: Regression | None = None) -> None:
        """`spread` is each output's variance. A known regression's variances are kept."""
        self._inputs = Matrix(side_by_side(blocks))
        self._squares = Matrix(self._inputs.rows.with_values(self._inputs.rows.values**2))
        self._widths = np.array([block.width for block in blocks])
        inputs = int(self._widths.sum())
        self._members = Rows.from_lengths(self._widths, np.arange(inputs), np.ones(inputs), inputs)
        self._expected = spread.astype(np.float32)
        self._learning = known is None
        self.regression = known or Regression(
            np.zeros((inputs, len(spread)), np.float32), np.tile(3 * self._expected, (len(blocks), 1))
        )
        self.fitted = times(self._inputs.rows, self.regression.weights)
        self._doubt = np.repeat(self.regression.variances, self._widths, axis=0)  # the variance of each weight

    def improve(
        self,
        pulls: np.ndarray,
        precisions: np.ndarray,
        steps: int,
        curvature: Callable[[np.ndarray], float] | None = None,
    ) -> None:
        """Preconditioned conjugate gradients, then MacKay's update of the variances.

        `pulls` are precisions * (targets - fitted). Where outputs explain the same evidence, moving each on its own
        overshoots; `curvature` then bounds the true one along a move of `fitted`, and the move is cut to suit.
        """
        rows, columns = self._inputs.rows, self._inputs.columns
        weights, variances = self.regression.weights, self.regression.variances
        penalty = np.repeat(1 / variances, self._widths, axis=0)
        evidence = times(self._squares.columns, precisions)
        conditioner = 1 / (evidence + penalty)
        residual = times(columns, pulls) - penalty * weights
        direction, change, move = np.zeros_like(weights), np.zeros_like(weights), np.zeros_like(self.fitted)
        previous = np.ones(weights.shape[1], np.float32)
        for _ in range(steps):
            descent = conditioner * residual
            progress = _column_dots(residual, descent)
            direction *= progress / previous
            direction += descent
            moved = times(rows, direction)
            curved = times(columns, precisions * moved)
            curved += penalty * direction
            length = progress / np.maximum(_column_dots(direction, curved), 1e-20)
            change += length * direction
            move += length * moved
            residual -= length * curved
            previous = np.maximum(progress, 1e-20)
        share = 1.0
        if curvature:
            of_prior, assumed = float(np.vdot(change, penalty * change)), float(np.vdot(move, precisions * move))
            share = min(1.0, _BOLDNESS * (of_prior + assumed) / max(of_prior + curvature(move), 1e-20))
        weights, self.fitted = weights + share * change, self.fitted + share * move
        if self._learning:
            determined = times(self._members, evidence * conditioner)
            variances = (times(self._members, weights**2) + _CONFIDENCE * self._expected) / (determined + _CONFIDENCE)
        self.regression, self._doubt = Regression(weights, variances), conditioner

    def doubt(self) -> np.ndarray:
        """The variance of `fitted`, taking the weights to be independent."""
        return times(self._squares.rows, self._doubt)
