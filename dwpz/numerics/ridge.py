"""Sparse ridge regression of many outputs at once, which learns how far to trust each block of inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from dwpz.numerics.algebra import RowArrays, arrays_of, side_by_side, times
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import broadcast, load, multiply_add, store
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank, tiled, untiled

# Before any evidence, a block may explain all of an output's variance. That is held with this many weights' worth of
# confidence: correlated inputs make the evidence look firmer than it is.
_CONFIDENCE = 10.0
_BOLDNESS = 1.5  # any step under twice the safe one still descends
_FEW_INPUTS = 8
_TINY = 1e-20


@dataclass(frozen=True)
class Regression:
    weights: Annotated[np.ndarray, Array("inputs, outputs", "float32", "The coefficients.")]
    variances: Annotated[np.ndarray, Array("blocks, outputs", "float32", "The prior variance in each block of inputs.")]

    @staticmethod
    def untrained(blocks: list[Rows], output_variances: np.ndarray) -> "Regression":
        weights = np.zeros((sum(block.width for block in blocks), len(output_variances)), np.float32)
        return Regression(weights, np.tile(3 * output_variances.astype(np.float32), (len(blocks), 1)))


class _Descent(NamedTuple):
    """Tiled arrays with a row for each input, then two with a row for each example."""

    weights: np.ndarray
    conditioner: np.ndarray  # 1 / the diagonal of the Hessian, which is about the variance of each weight
    residual: np.ndarray
    direction: np.ndarray
    change: np.ndarray  # of the weights
    moved: np.ndarray
    move: np.ndarray  # of the fitted values


@kernel
def _descend(
    inputs: tuple[RowArrays, RowArrays],
    blocks: np.ndarray,
    penalties: np.ndarray,
    gradients: np.ndarray,
    precisions: np.ndarray,
    steps: int,
    state: _Descent,
) -> None:
    """Preconditioned conjugate gradients, for each output on its own. `inputs` is the matrix, then its transpose."""
    rows, columns = inputs
    weights, conditioner, residual, direction, change, moved, move = state
    zero, tiny = broadcast(0.0), broadcast(_TINY)
    for tile in range(weights.shape[1]):
        progress = zero
        for j in range(len(weights)):
            diagonal = load(penalties, blocks[j], tile)
            slope = zero - diagonal * load(weights, j, tile)
            for entry in range(np.uint64(columns.starts[j]), np.uint64(columns.starts[j + 1])):
                value, row = columns.values[entry], columns.columns[entry]
                slope = multiply_add(broadcast(value), load(gradients, row, tile), slope)
                diagonal = multiply_add(broadcast(value * value), load(precisions, row, tile), diagonal)
            inverse = broadcast(1.0) / diagonal
            store(conditioner, j, tile, inverse)
            store(residual, j, tile, slope)
            store(change, j, tile, zero)
            progress = multiply_add(slope * inverse, slope, progress)
        carried = zero
        for step in range(steps):
            curvature = tiny
            for j in range(len(weights)):
                along = load(conditioner, j, tile) * load(residual, j, tile) + carried * load(direction, j, tile)
                store(direction, j, tile, along)
                curvature = multiply_add(along * load(penalties, blocks[j], tile), along, curvature)
            for row in range(len(move)):
                total = zero
                for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                    total = multiply_add(
                        broadcast(rows.values[entry]), load(direction, rows.columns[entry], tile), total
                    )
                store(moved, row, tile, total)
                curvature = multiply_add(total * load(precisions, row, tile), total, curvature)
            length, previous, progress = progress / curvature, progress + tiny, zero
            for row in range(len(move)):
                total = load(moved, row, tile)
                store(move, row, tile, multiply_add(length, total, load(move, row, tile) if step else zero))
                store(moved, row, tile, total * load(precisions, row, tile))
            for j in range(len(weights)):
                store(change, j, tile, multiply_add(length, load(direction, j, tile), load(change, j, tile)))
                if step == steps - 1:
                    continue
                curved = load(penalties, blocks[j], tile) * load(direction, j, tile)
                for entry in range(np.uint64(columns.starts[j]), np.uint64(columns.starts[j + 1])):
                    value, row = columns.values[entry], columns.columns[entry]
                    curved = multiply_add(broadcast(value), load(moved, row, tile), curved)
                slope = load(residual, j, tile) - length * curved
                store(residual, j, tile, slope)
                progress = multiply_add(slope * load(conditioner, j, tile), slope, progress)
            carried = progress / previous


class Ridge:
    """Improves a regression a little at each call, since its targets may move meanwhile."""

    def __init__(self, blocks: list[Rows], start: Regression, output_variances: np.ndarray | None = None) -> None:
        """Given the outputs' variances, it learns the blocks' prior variances too."""
        self._rows, widths = side_by_side(blocks), [block.width for block in blocks]
        self._inputs = arrays_of(self._rows), arrays_of(self._rows.transpose())
        self._blocks, self._edges = np.repeat(np.arange(len(blocks)), widths), np.cumsum(widths)[:-1]
        self._dense = np.array([block.lengths.max(initial=0) == block.width > _FEW_INPUTS for block in blocks])
        self._expected, self._variances, self._outputs = output_variances, start.variances, start.weights.shape[1]
        weights = tiled(start.weights.copy())
        by_input, by_example = weights.shape[:2], (len(self._rows), weights.shape[1])
        self._state = _Descent(weights, *(blank(*shape) for shape in [by_input] * 4 + [by_example] * 2))
        self.fitted = times(self._rows, start.weights)

    @property
    def regression(self) -> Regression:
        return Regression(untiled(self._state.weights, self._outputs).copy(), self._variances)

    def _block_sums(self, subscripts: str, tiles: np.ndarray) -> np.ndarray:
        """(blocks, outputs)"""
        copies = subscripts.count(",") + 1
        sums = [np.einsum(subscripts, *[block] * copies) for block in np.split(tiles, self._edges)]
        return untiled(np.array(sums), self._outputs)

    def improve(
        self,
        gradients: np.ndarray,
        precisions: np.ndarray,
        steps: int,
        curvature: Callable[[np.ndarray], float] | None = None,
    ) -> None:
        """Some steps of conjugate gradients, then MacKay's update of the variances.

        `gradients` are precisions * (targets - fitted). Where outputs explain the same evidence, moving each on its own
        overshoots; `curvature` then bounds the true one along a move of `fitted`, and the move is cut to suit.
        """
        state, penalties = self._state, tiled(1 / self._variances)
        penalties[penalties == 0] = 1
        _descend(self._inputs, self._blocks, penalties, tiled(gradients), tiled(precisions), steps, state)
        move, share = untiled(state.move, self._outputs), 1.0
        if curvature:
            of_prior = float((self._block_sums("jtl,jtl->tl", state.change) / self._variances).sum())
            assumed = of_prior + float(np.vdot(move, precisions * move))
            share = min(1.0, _BOLDNESS * assumed / max(of_prior + curvature(move), _TINY))
        state.weights[:] += state.change if share == 1 else share * state.change
        self.fitted = self.fitted + share * move
        if self._expected is not None:
            sizes = np.bincount(self._blocks, minlength=len(self._variances)).astype(np.float32)[:, None]
            determined = np.maximum(sizes - self._block_sums("jtl->tl", state.conditioner) / self._variances, 0)
            squares = self._block_sums("jtl,jtl->tl", state.weights)
            # A dense block has too few weights to outvote that confidence, even if it is pure noise. Its inputs are
            # uncorrelated, so its evidence is sound, and each output leans on what it explains of all the others.
            usual = ((squares / self._expected).sum(axis=1) + _CONFIDENCE) / (determined.sum(axis=1) + _CONFIDENCE)
            usual = np.where(self._dense, usual, 1)[:, None]
            self._variances = (squares + _CONFIDENCE * usual * self._expected) / (determined + _CONFIDENCE)

    def fitted_variance(self) -> np.ndarray:
        """After `improve`, taking the weights to be independent."""
        return times(self._rows.with_values(self._rows.values**2), untiled(self._state.conditioner, self._outputs))
