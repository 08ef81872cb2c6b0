"""Each person's nearest users in the panel, and the weight that each of those deserves as a source."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.events import Events
from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.similarity import scale_rows
from dwpz.numerics.algebra import RowArrays, arrays_of, row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel
from dwpz.numerics.largest import largest_products
from dwpz.numerics.rows import Rows, starts_of

_SHARPNESS = 3  # the power of a similarity that is a neighbour's prior weight


@dataclass(frozen=True)
class PanelIndex:
    items: Annotated[Rows, Array("panel, items", "sparse", "Each panel user's latest items, as shares that sum to 1.")]
    holders: Annotated[Rows, Array("items, panel", "sparse", "The inverted index of those, in unit vectors.")]
    squares: Annotated[np.ndarray, Array("panel", "float32", "The sum of each row's squares, times items' rarity.")]


def _rarity(counts: np.ndarray) -> np.ndarray:
    return (counts.astype(np.float32) + 5) ** -0.25


def build_sources(histories: Rows, config: RetrievalConfig) -> PanelIndex:
    counts = np.bincount(histories.columns, minlength=histories.width)
    weighted = histories.with_values(histories.values * _rarity(counts)[histories.columns])
    holders = scale_rows(weighted, (row_sums(weighted, weighted.values**2) + 1) ** -0.5).transpose()
    shares = scale_rows(histories, 1 / (row_sums(histories, histories.values) + 1e-9))
    return PanelIndex(shares, holders, row_sums(shares, (shares.values * _rarity(counts)[shares.columns]) ** 2))


def nearest(own: Rows, panel_rows: np.ndarray, sources: PanelIndex, config: RetrievalConfig) -> Rows:
    """People by panel: prior weights, which sum to 1. Nobody is their own neighbour.

    Where a search would read too much of the index, the commonest items are read only in part.
    """
    holders = sources.holders
    counts = holders.starts[own.columns + 1] - holders.starts[own.columns]
    worth = own.values / np.sqrt(counts + 5.0)
    # Items that tell most for what they cost are read first.
    order = np.lexsort((-worth, own.owners))
    spent = np.empty(len(order), np.int64)
    spent[order] = starts_of(counts[order])[:-1] - np.repeat(starts_of(counts[order])[own.starts[:-1]], own.lengths)
    begins = holders.starts[own.columns]
    spans = np.array([begins, begins + np.clip(config.neighbour_visits - spent, 0, counts)])
    left = own.with_values(own.values * _rarity(counts))
    found = largest_products(left, holders, np.ones(holders.width), config.neighbours, panel_rows, spans)
    weights = scale_rows(found, 1 / (row_sums(found, found.values) + 1e-20)).values ** _SHARPNESS
    return scale_rows(found.with_values(weights), 1 / (row_sums(found, weights) + 1e-30))


@kernel
def _coordinate_descent(
    own: RowArrays,
    listed: RowArrays,
    sources: RowArrays,
    scales: tuple[np.ndarray, np.ndarray],
    penalty: float,
    steps: int,
    residuals: np.ndarray,
) -> None:
    """Writes the weights to `listed`. A row of `residuals` is an item's residual times its importance, then that."""
    (starts, had, shares), (squares, padded) = sources, scales
    for person in range(len(own.starts) - 1):
        for entry in range(own.starts[person], own.starts[person + 1]):
            residuals[own.columns[entry], 0] = own.values[entry] * residuals[own.columns[entry], 1]
        for step in range(steps):
            for source in range(listed.starts[person], listed.starts[person + 1]):
                user, slope, weight = listed.columns[source], np.float32(0), listed.values[source]
                for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                    slope += shares[entry] * residuals[np.uint32(had[entry]), 0]
                move = (slope - penalty * padded[user] * weight) / (squares[user] + penalty * padded[user])
                move = np.float32(move if move > -weight else -weight)
                listed.values[source] += move
                for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1] if move != 0 else 0)):
                    item = np.uint32(had[entry])
                    residuals[item, 0] -= move * shares[entry] * residuals[item, 1]
        for entry in range(own.starts[person], own.starts[person + 1]):
            residuals[own.columns[entry], 0] = 0.0
        for user in listed.columns[listed.starts[person] : listed.starts[person + 1]]:
            for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                residuals[np.uint32(had[entry]), 0] = 0.0


def fit_weights(own: Rows, priors: Rows, sources: PanelIndex, config: RetrievalConfig) -> Rows:
    """A non-negative ridge regression of each person's items on their neighbours' items, scaled to sum to 1.

    Neighbours who explain the same items share a weight, and one who alone explains an interest gains.
    """
    order = np.lexsort((priors.values, priors.owners))
    fitted = Rows(priors.starts, priors.columns[order], np.zeros(len(order), np.float32), priors.width)
    residuals = np.column_stack([np.zeros(own.width, np.float32), _rarity(sources.holders.lengths) ** 2])
    scales = sources.squares, sources.squares * (1 + 5 / (sources.items.lengths + 1)).astype(np.float32)
    arrays = map(arrays_of, (own, fitted, sources.items))
    _coordinate_descent(*arrays, scales, config.neighbour_penalty, config.neighbour_steps, residuals)
    weights = np.empty_like(priors.values)
    weights[order] = fitted.values
    return scale_rows(priors.with_values(weights), 1 / (row_sums(priors, weights) + 1e-20))


@dataclass(frozen=True)
class Episodes:
    """Overlapping stretches of the panel's histories."""

    index: PanelIndex
    users: Annotated[np.ndarray, Array("episodes", "int64", "The panel row that each stretch is from.")]


def build_episodes(events: Events, strengths: np.ndarray, config: RetrievalConfig) -> Episodes:
    stride = config.episode_events // 2
    counts = np.maximum(-(-events.lengths // stride) - 1, 1)
    users = np.repeat(np.arange(len(events)), counts)
    ends = events.starts[users + 1] - stride * (np.arange(len(users)) - np.repeat(starts_of(counts)[:-1], counts))
    lengths = ends - np.maximum(ends - 2 * stride, events.starts[users])
    entries = np.repeat(ends - starts_of(lengths)[1:], lengths) + np.arange(lengths.sum())
    stretches = Rows.from_lengths(lengths, events.items[entries], strengths[entries], events.width)
    return Episodes(build_sources(stretches.keep(stretches.values > 0), config), users)
