"""Each person's nearest users in the panel, and the weight that each of those deserves as a source."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.similarity import scale_rows
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import kernel
from dwpz.numerics.largest import largest_products
from dwpz.numerics.rows import Rows, starts_of

_SHARPNESS = 3  # the power of a similarity that is a neighbour's prior weight


@dataclass(frozen=True)
class PanelIndex:
    items: Annotated[Rows, Array("panel, items", "sparse", "Each panel user's latest items, as shares that sum to 1.")]
    holders: Annotated[Rows, Array("items, panel", "sparse", "The inverted index of those, in unit vectors.")]


def _rarity(counts: np.ndarray) -> np.ndarray:
    return (counts.astype(np.float32) + 5) ** -0.25


def build_sources(histories: Rows, config: RetrievalConfig) -> PanelIndex:
    counts = np.bincount(histories.columns, minlength=histories.width)
    weighted = histories.with_values(histories.values * _rarity(counts)[histories.columns])
    holders = scale_rows(weighted, (row_sums(weighted, weighted.values**2) + 1) ** -0.5).transpose()
    return PanelIndex(scale_rows(histories, 1 / (row_sums(histories, histories.values) + 1e-9)), holders)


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
def _expectation_maximisation(
    own: tuple[np.ndarray, np.ndarray, np.ndarray],
    listed: tuple[np.ndarray, np.ndarray, np.ndarray],
    sources: tuple[np.ndarray, np.ndarray, np.ndarray],
    background: np.ndarray,
    prior: float,
    steps: int,
    work: tuple[np.ndarray, ...],
    weights: np.ndarray,
) -> None:
    (starts, items, importance), (listed_starts, users, expected), (source_starts, had, shares) = own, listed, sources
    slots, ends, shared, values, density = work
    for person in range(len(starts) - 1):
        first, size, begin, count = starts[person], starts[person + 1] - starts[person], listed_starts[person], 0
        for place in range(size):
            slots[items[first + place]] = place
        for source in range(listed_starts[person + 1] - begin):
            user = users[begin + source]
            for entry in range(np.uint64(source_starts[user]), np.uint64(source_starts[user + 1])):
                slot = slots[np.uint32(had[entry])]
                shared[np.uint64(count)], values[np.uint64(count)] = slot, shares[entry]
                count += slot >= 0
            ends[source + 1] = count
        for _ in range(steps):
            for place in range(size):
                density[place] = background[items[first + place]]
            for source in range(listed_starts[person + 1] - begin):
                weight = weights[begin + source]
                for at in range(np.uint64(ends[source]), np.uint64(ends[source + 1])):
                    density[np.uint32(shared[at])] += weight * values[at]
            for place in range(size):
                density[place] = importance[first + place] / density[place]
            total = 0.0
            for source in range(listed_starts[person + 1] - begin):
                claim = np.float32(0)
                for at in range(np.uint64(ends[source]), np.uint64(ends[source + 1])):
                    claim += values[at] * density[np.uint32(shared[at])]
                weights[begin + source] = weights[begin + source] * claim + prior * expected[begin + source]
                total += weights[begin + source]
            for source in range(begin, listed_starts[person + 1]):
                weights[source] /= total
        for place in range(size):
            slots[items[first + place]] = -1


def fit_weights(own: Rows, priors: Rows, sources: PanelIndex, background: np.ndarray, config: RetrievalConfig) -> Rows:
    """The weights under which a mixture of the neighbours and of everyone best predicts the person's own items.

    Neighbours who explain the same items share a weight, and one who alone explains an interest gains.
    """
    weights, longest, had = priors.values.copy(), int(own.lengths.max(initial=0)) + 1, sources.items
    room = config.neighbours * longest
    work = np.full(own.width, -1, np.int32), np.zeros(config.neighbours + 1, np.int64), np.empty(room, np.int32)
    _expectation_maximisation(
        *((rows.starts, rows.columns, rows.values) for rows in (own, priors, had)),
        *(background + np.float32(1e-9), config.neighbour_prior, config.neighbour_steps),
        *((*work, np.empty(room, np.float32), np.empty(longest, np.float32)), weights),
    )
    return priors.with_values(weights)
