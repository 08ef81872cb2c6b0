"""Chooses the items that lose all their ratings in a rehearsal.

A few popular items sway any sample, and with it every probability given to a new item. So of many draws, the one kept
is the most like the whole catalogue in how far its items outdo their content.
"""

import numpy as np

from dwpz.models.inputs import People
from dwpz.numerics.algebra import column_counts, row_sums
from dwpz.numerics.draws import draw
from dwpz.numerics.lanes import LANES
from dwpz.numerics.quantiles import QuantileScale
from dwpz.numerics.ridge import Ridge
from dwpz.numerics.rows import Rows

SHARE = 0.08
_DRAWS = 500
_SWAYING = 1000  # the most popular items; the others are drawn once


def _foretold_unseen(merit: np.ndarray, counts: np.ndarray, content: list[Rows], folds: np.ndarray) -> np.ndarray:
    """What content foretells of each item's merit without that item. Each lane leaves out one fold."""
    spread = np.float32(merit.var() + 1e-6)
    precisions = ((counts / (counts + 8) / spread)[:, None] * (folds[:, None] != np.arange(LANES))).astype(np.float32)
    ridge = Ridge(content, np.full(LANES, spread))
    for _ in range(2):
        ridge.improve(precisions * (merit[:, None] - ridge.fitted), precisions, steps=4)
    return ridge.fitted[np.arange(len(merit)), folds]


def vanishing_items(data: People, item_keys: np.ndarray, content: list[Rows], seed: int) -> np.ndarray:
    """(items,) bool"""
    ratings, counts, lengths = data.histories, column_counts(data.histories), data.histories.lengths
    labels = QuantileScale.of(ratings.values).standard(ratings.values)
    labels -= np.repeat(row_sums(ratings, labels) / (lengths + 3), lengths)
    merit = (np.bincount(ratings.columns, labels, ratings.width) / (counts + 3)).astype(np.float32)
    presence = np.bincount(ratings.columns, np.repeat(np.maximum(lengths, 1) ** -0.7, lengths), ratings.width)
    places = draw(seed, "vanish", item_keys)
    foretold = _foretold_unseen(merit, counts, content, (places * LANES).astype(int))

    surprise = merit - foretold
    traits = presence * np.array([np.ones(len(merit)), surprise, surprise * (foretold - foretold.mean()), foretold])
    traits = traits / np.maximum(np.linalg.norm(traits, axis=1, keepdims=True), 1e-12)
    vanished, swaying = places < SHARE, np.argsort(-presence, kind="stable")[:_SWAYING]
    vanished[swaying] = False
    draws = draw(seed, "redraw", np.arange(_DRAWS)[:, None], item_keys[swaying]) < SHARE
    departures = draws @ traits[:, swaying].T + traits @ (vanished - SHARE)
    vanished[swaying] = draws[(departures**2).sum(axis=1).argmin()]
    return vanished
