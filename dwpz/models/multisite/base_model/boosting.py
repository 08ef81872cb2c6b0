"""Boosts trees on what the logistic regression misses, for as long as left-out rows show a gain."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.special import logit

from dwpz.models.multisite.base_model.forest import Forest
from dwpz.models.multisite.base_model.logistic import log_losses
from dwpz.models.multisite.config import BoostingConfig

_ROUND = 10  # trees between looks at the left-out loss
_PATIENCE = 3  # rounds
_LEAST_GAIN = 2e-5  # nats for each row, for a round to count as progress


def fold_count(rows: int) -> int:
    """Half of a large table teaches nearly as much as the whole."""
    return 5 if rows <= 30_000 else 3 if rows <= 200_000 else 2


def _parameters(rows: int, config: BoostingConfig, seed: int) -> dict[str, Any]:
    """The trees grow with the table."""
    depth = int(np.clip(np.log2(rows) / 2 - 1, 4, config.depth))
    return {
        "objective": "binary",
        "learning_rate": config.learning_rate,
        "max_depth": depth,
        "num_leaves": 2 ** (depth - 1),
        "min_data_in_leaf": 10,
        "lambda_l2": 10.0,
        "feature_fraction": 0.7,
        "feature_pre_filter": False,
        "metric": "None",
        "seed": seed % 2**31,
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }


def boost(
    inputs: np.ndarray,
    hits: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    folds: np.ndarray,
    config: BoostingConfig,
    seed: int,
) -> tuple[Forest, np.ndarray] | None:
    """The forest, with each row's output from the model that has not seen it; or None if it gains nothing."""
    import lightgbm

    parameters, held = _parameters(len(hits), config, seed), [folds == fold for fold in range(fold_count(len(hits)))]
    if not all(rows.any() for rows in held):
        return None
    table = lightgbm.Dataset(inputs, hits, weight=weights, params=parameters).construct()
    boosters = []
    for rows in held:
        training, validation = (
            table.subset(np.flatnonzero(side)).construct().set_init_score(offsets[side]) for side in (~rows, rows)
        )
        boosters.append(lightgbm.Booster(parameters, training).add_valid(validation, "held"))

    def train(booster: Any, rows: np.ndarray) -> None:
        booster.reset_parameter({"verbose": -1})  # LightGBM keeps this for each thread
        for _ in range(_ROUND):
            booster.update()
        booster.eval_valid(lambda chances, _: (chances_left_out.__setitem__(rows, chances), ("", 0.0, False))[1])

    chances_left_out = np.empty(len(hits))
    best = weights @ log_losses(offsets, hits)
    trees, logits = 0, offsets
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for grown in range(_ROUND, config.most_trees + 1, _ROUND):
            list(pool.map(train, boosters, held))
            found = logit(chances_left_out.clip(1e-15, 1 - 1e-15))
            if (loss := weights @ log_losses(found, hits)) < best - _LEAST_GAIN * weights.sum():
                best, trees, logits = loss, grown, found
            if grown - trees >= (_PATIENCE if trees else 1) * _ROUND:
                break
    if not trees:
        return None
    dumps = [[tree["tree_structure"] for tree in booster.dump_model(trees)["tree_info"]] for booster in boosters]
    return Forest.of(dumps, parameters["max_depth"]), logits - offsets
