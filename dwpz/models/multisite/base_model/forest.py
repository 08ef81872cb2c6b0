"""Boosted trees as plain arrays, so that serving needs no boosting library.

Every tree is complete: node n has the children 2n + 1 and 2n + 2, and a leaf that ends early is copied downward.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from dwpz.models.labelled.rows import chunks
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel

_FAR = 2.0**100  # beyond any input and any threshold
_BLOCK = 128  # rows that go through one tree together


@dataclass(frozen=True)
class Forest:
    """One model for each fold of the rows, trained without that fold."""

    splits: Annotated[np.ndarray, Array("folds, trees, splits", "int16", "Twice the input, plus 1 if gaps go right.")]
    thresholds: Annotated[np.ndarray, Array("folds, trees, splits", "float32", "A larger value goes right.")]
    values: Annotated[np.ndarray, Array("folds, trees, nodes", "float32", "The mean output of a node's rows.")]

    @staticmethod
    def of(folds: Sequence[Sequence[dict[str, Any]]], depth: int) -> "Forest":
        """From each fold's trees, as LightGBM dumps them."""
        shape = len(folds), max(map(len, folds)), 2**depth - 1
        values = np.zeros((*shape[:2], 2 * shape[2] + 1), np.float32)
        forest = Forest(np.zeros(shape, np.int16), np.full(shape, np.inf, np.float32), values)
        for fold, trees in enumerate(folds):
            for tree, root in enumerate(trees):
                _unpack(root, 0, forest.splits[fold, tree], forest.thresholds[fold, tree], values[fold, tree])
        return forest

    def outputs(self, inputs: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        """(rows,) the mean of the folds' models, or for each row that of its own fold, which has not seen it."""
        outputs = np.zeros(len(inputs), np.float32)
        for part in chunks(len(inputs)):
            sided = _sided(inputs[part])
            for fold in range(len(self.splits)):
                rows = slice(None) if folds is None else folds[part] == fold
                found = np.zeros(len(chosen := sided[rows]), np.float32)
                _add_leaves(self.splits[fold], self.thresholds[fold], self.values[fold], chosen, found)
                outputs[part][rows] += found
        return outputs / len(self.splits) if folds is None else outputs

    def contributions(self, inputs: np.ndarray) -> np.ndarray:
        """(inputs,) for one (1, inputs) row: each split credits its input with the change in the mean output."""
        sided, parts = _sided(inputs)[0], np.zeros(inputs.shape[1])
        (folds, trees), node = np.indices(self.splits.shape[:2]).reshape(2, -1), np.zeros(1, np.int64)
        for _ in range(self.splits.shape[2].bit_length()):
            split = self.splits[folds, trees, node]
            child = 2 * node + 1 + (sided[split] > self.thresholds[folds, trees, node])
            parts += np.bincount(
                split // 2, self.values[folds, trees, child] - self.values[folds, trees, node], len(parts)
            )
            node = child
        return parts / len(self.splits)


def _sided(inputs: np.ndarray) -> np.ndarray:
    """Each input twice: with gaps below everything, and above."""
    gaps, sided = np.isnan(inputs), np.empty((len(inputs), 2 * inputs.shape[1]), np.float32)
    sided[:, ::2], sided[:, 1::2] = np.where(gaps, -_FAR, inputs), np.where(gaps, _FAR, inputs)
    return sided


def _unpack(node: dict[str, Any], at: int, splits: np.ndarray, thresholds: np.ndarray, values: np.ndarray) -> int:
    """Write a subtree, and return its number of rows."""
    if "leaf_value" in node:
        while at < len(values):
            values[at], at = node["leaf_value"], 2 * at + 1
        return node.get("leaf_count", 1)
    threshold = min(node["threshold"], _FAR / 2)
    gaps_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
    splits[at], thresholds[at] = 2 * node["split_feature"] + (not gaps_left), threshold
    if float(thresholds[at]) > threshold:
        thresholds[at] = np.nextafter(thresholds[at], np.float32(-np.inf))
    left = _unpack(node["left_child"], 2 * at + 1, splits, thresholds, values)
    right = _unpack(node["right_child"], 2 * at + 2, splits, thresholds, values)
    values[at] = (left * values[2 * at + 1] + right * values[2 * at + 2]) / max(left + right, 1)
    return left + right


@kernel
def _add_leaves(
    splits: np.ndarray, thresholds: np.ndarray, values: np.ndarray, sided: np.ndarray, out: np.ndarray
) -> None:
    """Rows descend level by level without branching, so that their look-ups overlap."""
    nodes = np.empty(_BLOCK, np.uint32)
    for first in range(0, len(out), _BLOCK):
        block, sums = sided[first : first + _BLOCK], out[first : first + _BLOCK]
        for tree in range(len(splits)):
            split, threshold, value, reached = splits[tree], thresholds[tree], values[tree], 0
            for row in range(len(sums)):
                nodes[row] = 0
            while reached < len(split):
                for row in range(len(sums)):
                    node = nodes[row]
                    nodes[row] = 2 * node + 1 + (block[row, np.uint16(split[node])] > threshold[node])
                reached = 2 * reached + 1
            for row in range(len(sums)):
                sums[row] += value[nodes[row]]
