"""All the terms of the base model: the polynomial basis, then each forest's output for each cluster."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.models.multisite.base_model.basis import TREES, PolynomialBasis
from dwpz.models.multisite.base_model.forest import Forest
from dwpz.numerics.declarations import Array


def tree_inputs(scaled: ScaledInputs, context: np.ndarray, clusters: np.ndarray | int) -> np.ndarray:
    """(rows, inputs + context + 1) float32: ranks with NaN for a gap, what describes the row's set, and its cluster."""
    width = scaled.ranks.shape[1]
    inputs = np.empty((len(scaled), width + context.shape[-1] + 1), np.float32)
    inputs[:, :width], inputs[:, width:-1], inputs[:, -1] = (
        np.where(scaled.gaps, np.nan, scaled.ranks),
        context,
        clusters,
    )
    return inputs


@dataclass(frozen=True)
class BaseTerms:
    basis: PolynomialBasis
    forests: tuple[Forest, ...]
    clusters: int
    contexts: Annotated[np.ndarray, Array("sources, context", "float32", "What tells the trees which set a row is in.")]
    means: Annotated[np.ndarray, Array("basis terms", "float32", "Each term's mean, from which explanations start.")]

    @property
    def kinds(self) -> np.ndarray:
        return np.r_[self.basis.kinds, np.full(self.clusters * len(self.forests), TREES)]

    def columns_of(self, cluster: int) -> np.ndarray:
        """The terms that this cluster's rule has slopes for."""
        return np.r_[: len(self.means), len(self.means) + cluster * len(self.forests) + np.arange(len(self.forests))]

    def _inputs(self, scaled: ScaledInputs, target: int, cluster: int) -> np.ndarray:
        """A target that the trees have not met is like none of the sets."""
        known = 0 <= target < len(self.contexts)
        return tree_inputs(scaled, self.contexts[target] if known else np.zeros(self.contexts.shape[1]), cluster)

    def expand(self, scaled: ScaledInputs, target: int, folds: np.ndarray) -> np.ndarray:
        """(rows, terms) for a target's labelled rows, each from the trees that have not seen it."""
        inputs = (self._inputs(scaled, target, cluster) for cluster in range(self.clusters if self.forests else 0))
        outputs = [forest.outputs(table, folds) for table in inputs for forest in self.forests]
        return np.column_stack([self.basis.expand(scaled), *outputs]).astype(np.float64)

    def logits(self, scaled: ScaledInputs, target: int, slopes: np.ndarray) -> np.ndarray:
        """(rows, logits) for new rows. Trees that have no slope are not walked."""
        logits = (self.basis.expand(scaled) @ slopes[:, : len(self.means)].T).astype(np.float64)
        for cluster, forest, slope in self._used(slopes):
            logits += forest.outputs(self._inputs(scaled, target, cluster))[:, None] * slope
        return logits

    def contributions(self, scaled: ScaledInputs, target: int, slopes: np.ndarray) -> np.ndarray:
        """(inputs + 1, logits) how far each input, and then the trees' knowledge of the set, moves one row's logits.

        They start from the average row. A product's part is shared evenly.
        """
        by_term = ((self.basis.expand(scaled)[0] - self.means) * slopes[:, : len(self.means)]).T[1:]
        parts = np.zeros((scaled.ranks.shape[1] + 1, len(slopes)))
        np.add.at(parts, self.basis.inputs, by_term[:, None] / 2)
        for cluster, forest, slope in self._used(slopes):
            found = forest.contributions(self._inputs(scaled, target, cluster))
            parts += np.add.reduceat(found, np.arange(len(parts)))[:, None] * slope
        return parts

    def _used(self, slopes: np.ndarray) -> list[tuple[int, Forest, np.ndarray]]:
        count, slopes = len(self.forests), slopes[:, len(self.means) :].T
        return [
            (at // count, self.forests[at % count], slopes[at]) for at in np.flatnonzero(slopes.any(axis=1)).tolist()
        ]
