"""Boosts trees with LightGBM, for as long as left-out rows show a gain."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from dwpz.models.multisite.base_model.forest import Forest
from dwpz.models.multisite.base_model.logistic import log_losses
from dwpz.models.multisite.config import BoostingConfig

_ROUND = 10  # trees between looks at the left-out loss
_PATIENCE = 2  # rounds
_JUDGES = 100_000  # rows whose left-out loss says when to stop
_LEAST_GAIN = 1e-4  # nats for each row, for a round to count as progress
_SMALL, _MEDIUM, LARGE = 1_500, 30_000, 200_000  # rows


def fold_count(rows: int) -> int:
    """Half of a large table teaches nearly as much as the whole."""
    return 5 if rows <= _MEDIUM else 3 if rows <= LARGE else 2


@dataclass(frozen=True)
class Boosting:
    """The rows that trees learn from."""

    inputs: np.ndarray  # (rows, inputs) float32
    weights: np.ndarray
    folds: np.ndarray  # (rows,) from 0, below `fold_count`
    config: BoostingConfig
    seed: int

    def _parameters(self, residual: bool) -> dict[str, Any]:
        """Trees grow with the table. In a small one, random thresholds make their sum smoother."""
        rows = len(self.folds)
        depth = min(6 if rows <= _MEDIUM else 7 if rows <= LARGE else 8, self.config.depth)
        return {
            "objective": "binary",
            "learning_rate": self.config.learning_rate * (2 if rows > LARGE else 1),
            "max_depth": depth,
            "num_leaves": max(3 * 2**depth // 8, 2),
            "min_data_in_leaf": max(5, rows // 10_000),
            "lambda_l1": 0.5,
            "lambda_l2": 20.0 if residual else 0.5,
            "path_smooth": 10.0,
            "feature_fraction_bynode": 0.4,
            "extra_trees": rows <= _SMALL,
            "max_bin": 127,
            "feature_pre_filter": False,
            "metric": "None",
            "seed": self.seed % 2**31,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": 1,
            "verbose": -1,
        }

    @cached_property
    def _binned(self) -> Any:
        import lightgbm  # deferred: it is slow to load, and only fitting needs it

        return lightgbm.Dataset(self.inputs, np.zeros(len(self.folds)), params=self._parameters(False)).construct()

    def _booster(
        self, fold: int, judges: np.ndarray, hits: np.ndarray, offsets: np.ndarray, parameters: dict[str, Any]
    ) -> Any:
        import lightgbm

        def subset(rows: np.ndarray) -> Any:
            table = self._binned.subset(rows).construct().set_label(hits[rows])
            return table.set_weight(self.weights[rows]).set_init_score(offsets[rows])

        return lightgbm.Booster(parameters, subset(np.flatnonzero(self.folds != fold))).add_valid(
            subset(judges), "held out"
        )

    def boost(self, hits: np.ndarray, offsets: np.ndarray | None) -> tuple[Forest, np.ndarray] | None:
        """Trees for what `offsets` miss, or with None for the whole logit; or None if they gain nothing.

        With the forest comes each row's output from the model that has not seen it.
        """
        parameters, step = self._parameters(offsets is not None), len(hits) // _JUDGES + 1
        judges = [np.flatnonzero(self.folds == fold)[::step] for fold in range(fold_count(len(hits)))]
        if not all(map(len, judges)):
            return None
        if offsets is None:
            offsets = np.full(len(hits), logit((self.weights @ hits + 0.5) / (self.weights.sum() + 1)))
        boosters = [self._booster(fold, rows, hits, offsets, parameters) for fold, rows in enumerate(judges)]
        judged = np.concatenate(judges)

        def loss(logits: np.ndarray) -> float:
            return float(np.average(log_losses(logits, hits[judged]), weights=self.weights[judged]))

        best, trees = loss(offsets[judged]), 0
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for grown in range(_ROUND, self.config.most_trees + 1, _ROUND):
                if (now := loss(np.concatenate(list(pool.map(_grow, boosters))))) < best - _LEAST_GAIN:
                    best, trees = now, grown
                if not trees or grown - trees >= _PATIENCE * _ROUND:
                    break
        if not trees:
            return None
        dumps = [[tree["tree_structure"] for tree in booster.dump_model(trees)["tree_info"]] for booster in boosters]
        forest = Forest.of(dumps, parameters["max_depth"])
        return forest, forest.outputs(self.inputs, self.folds)


def _grow(booster: Any) -> np.ndarray:
    """Add a round of trees, and return the logits of the held-out rows."""
    booster.reset_parameter({"verbose": -1})  # LightGBM keeps this for each thread
    for _ in range(_ROUND):
        booster.update()
    [(_, _, chances, _)] = booster.eval_valid(lambda chances, _: ("chances", chances, False))
    return logit(chances.clip(1e-15, 1 - 1e-15))
