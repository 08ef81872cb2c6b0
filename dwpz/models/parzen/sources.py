"""The background as one target weighs it: a few listed sets, each by itself, and all the rest together."""

import math
from typing import NamedTuple

import numpy as np

from dwpz.models.parzen.background import Background
from dwpz.numerics.jit import exactly, kernel


class Sources(NamedTuple):
    """Masses by cell: a position in a field's flattened mass.

    The listed sets are copied shortest first. The processor then foresees where each ends, which halves their cost.
    """

    places: np.ndarray  # (listed,) int64: each one's position among the weights
    starts: np.ndarray  # (listed + 1,) uint64
    cells: np.ndarray  # (entries,) uint32
    amounts: np.ndarray  # (entries,) float32, or empty if all are 1, which spares a third of the reading
    rest: np.ndarray  # (background cells,) float32: all other sets together, but for the target


def sources_of(background: Background, listed: np.ndarray, itself: int) -> Sources:
    sets, total = background.sets, background.total.copy()
    if itself >= 0:
        np.subtract.at(total, sets.columns[sets.span(itself)], sets.values[sets.span(itself)].astype(np.float64))
    firsts = sets.starts[listed]
    lengths = sets.starts[listed + 1] - firsts
    places, starts = np.argsort(lengths, kind="stable"), np.zeros(len(listed) + 1, np.uint64)
    starts[1:] = np.cumsum(lengths[places])
    cells, amounts = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    sources = Sources(places, starts, cells, amounts, np.empty(len(total), np.float32))
    columns, values = exactly(sets.columns, np.int32), exactly(sets.values, np.float32)
    _separate(sources, firsts[places], columns, values, total)
    return sources._replace(amounts=amounts[:0]) if (amounts == 1).all() else sources


@kernel
def _separate(sources: Sources, firsts: np.ndarray, columns: np.ndarray, values: np.ndarray, total: np.ndarray) -> None:
    """Copy the listed sets, and take them out of the float64 `total` to leave the rest."""
    _, starts, cells, amounts, rest = sources
    for cell in range(len(rest)):
        rest[cell] = 1e-9 * abs(total[cell])  # anything less that remains is rounding
    for k in range(len(firsts)):
        for entry in range(starts[k], starts[k + 1]):
            stored = np.uint64(firsts[k]) + entry - starts[k]
            cells[entry], amounts[entry] = columns[stored], values[stored]
            total[cells[entry]] -= amounts[entry]
    for cell in range(len(rest)):
        rest[cell] = total[cell] if total[cell] > rest[cell] else 0.0


@kernel
def weigh(sources: Sources, log_weights: np.ndarray, mass: np.ndarray) -> None:
    """Sum the weighted sets into the leading tiles of `mass`. The last weight is that of the rest."""
    places, starts, cells, amounts, rest = sources
    flat, weight = mass.flat, np.float32(math.exp(log_weights[-1]))
    for cell in range(len(rest)):
        flat[cell] = weight * rest[cell]
    for k in range(len(places)):
        weight = np.float32(math.exp(log_weights[places[k]]))
        for entry in range(starts[k], starts[k + 1]):
            flat[cells[entry]] += weight * amounts[entry] if len(amounts) else weight


@kernel
def weigh_back(sources: Sources, log_weights: np.ndarray, by_mass: np.ndarray, gradient: np.ndarray) -> None:
    """The transpose of `weigh`: from derivatives by the mass to those by the log weights."""
    places, starts, cells, amounts, rest = sources
    flat, slope = by_mass.flat, 0.0
    for cell in range(len(rest)):
        slope += flat[cell] * rest[cell]
    gradient[-1] = slope * math.exp(log_weights[-1])
    for k in range(len(places)):
        slope = 0.0
        for entry in range(starts[k], starts[k + 1]):
            slope += flat[cells[entry]] * amounts[entry] if len(amounts) else flat[cells[entry]]
        gradient[places[k]] = slope * math.exp(log_weights[places[k]])
