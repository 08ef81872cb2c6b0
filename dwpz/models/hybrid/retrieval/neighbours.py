"""Each person's nearest users in the panel, and the weight that each of those deserves as a source."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.counts import scale_rows
from dwpz.numerics.algebra import RowArrays, arrays_of, column_counts, row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel
from dwpz.numerics.largest import descending, largest_products
from dwpz.numerics.rows import Rows, entries_of, owners_of, starts_of

_SHARPNESS = 3  # the power of a similarity that is a neighbour's prior weight


@dataclass(frozen=True)
class PanelIndex:
    items: Annotated[Rows, Array("panel, items", "sparse", "Each panel user's latest items, as shares that sum to 1.")]
    holders: Annotated[Rows, Array("items, panel", "sparse", "The inverted index of those, in unit vectors.")]
    squares: Annotated[np.ndarray, Array("panel", "float32", "The sum of each row's squares, times items' rarity.")]


def _rarity(counts: np.ndarray) -> np.ndarray:
    return (counts.astype(np.float32) + 5) ** -0.25


def _shares(rows: Rows) -> Rows:
    return scale_rows(rows, 1 / (row_sums(rows, rows.values) + 1e-30))


def _inverted(histories: Rows) -> Rows:
    weighted = histories.with_values(histories.values * _rarity(column_counts(histories))[histories.columns])
    return scale_rows(weighted, (row_sums(weighted, weighted.values**2) + 1) ** -0.5).transpose()


def build_sources(histories: Rows) -> PanelIndex:
    shares, rarity = _shares(histories), _rarity(column_counts(histories))
    return PanelIndex(shares, _inverted(histories), row_sums(shares, (shares.values * rarity[shares.columns]) ** 2))


def nearest(own: Rows, panel_rows: np.ndarray, holders: Rows, config: RetrievalConfig) -> Rows:
    """People by panel: prior weights, which sum to 1. Nobody is their own neighbour.

    Where a search would read too much of the inverted index, the commonest items are left out.
    """
    counts = holders.starts[own.columns + 1] - holders.starts[own.columns]
    worth = own.values / np.sqrt(counts + 5.0)
    # Items that tell most for what they cost are read first.
    order = descending(own.with_values(worth))
    spent = np.empty(len(order), np.int64)
    spent[order] = starts_of(counts[order])[:-1] - np.repeat(starts_of(counts[order])[own.starts[:-1]], own.lengths)
    begins = holders.starts[own.columns]
    spans = np.array([begins, begins + np.clip(config.neighbour_visits - spent, 0, counts)])
    left = own.with_values(own.values * _rarity(counts))
    found = largest_products(left, holders, np.ones(holders.width), config.neighbours, panel_rows, spans)
    return _shares(found.with_values(_shares(found).values ** _SHARPNESS))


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
        for _ in range(steps):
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
    order = descending(priors.with_values(1 / (priors.values + 1e-20)))  # the least like come first
    fitted = Rows(priors.starts, priors.columns[order], np.zeros(len(order), np.float32), priors.width)
    residuals = np.column_stack([np.zeros(own.width, np.float32), _rarity(sources.holders.lengths) ** 2])
    scales = sources.squares, sources.squares * (1 + 5 / (sources.items.lengths + 1)).astype(np.float32)
    arrays = map(arrays_of, (own, fitted, sources.items))
    _coordinate_descent(*arrays, scales, config.neighbour_penalty, config.neighbour_steps, residuals)
    weights = np.empty_like(priors.values)
    weights[order] = fitted.values
    return _shares(priors.with_values(weights))


@dataclass(frozen=True)
class Episodes:
    """Short, overlapping stretches of the panel's histories."""

    holders: Annotated[
        Rows, Array("items, episodes", "sparse", "The inverted index of the stretches, as unit vectors.")
    ]
    sequels: Annotated[Rows, Array("episodes, items", "sparse", "The items around each one's end, as shares.")]
    users: Annotated[np.ndarray, Array("episodes", "int32", "The panel row that each stretch is from.")]


def build_episodes(sequences: Rows, config: RetrievalConfig) -> Episodes:
    """From people by items, in order of time. A stretch ends every half of its length."""
    stride, starts = config.episode_events // 2, sequences.starts
    counts = -(-sequences.lengths // stride)
    users = owners_of(starts_of(counts))
    ends = starts[users + 1] - stride * (np.arange(len(users)) - starts_of(counts)[users])

    def stretches(before: int, after: int) -> Rows:
        bounds = np.column_stack(
            [np.maximum(ends - before, starts[users]), np.minimum(ends + after, starts[users + 1])]
        )
        entries = entries_of(bounds.ravel(), 2 * np.arange(len(bounds)))
        return Rows.from_lengths(
            bounds[:, 1] - bounds[:, 0], sequences.columns[entries], sequences.values[entries], sequences.width
        )

    return Episodes(_inverted(stretches(2 * stride, 0)), _shares(stretches(stride, stride + stride // 2)), users)


def nearest_episodes(latest: Rows, panel_rows: np.ndarray, episodes: Episodes, config: RetrievalConfig) -> Rows:
    """People by episodes: a weight for the stretches of other users' histories most like their own latest items."""
    latest = latest.keep(latest.values > 0)
    found = nearest(latest.with_values(np.sqrt(latest.values)), np.full(len(latest), -1), episodes.holders, config)
    return found.keep(episodes.users[found.columns] != panel_rows[found.owners])
