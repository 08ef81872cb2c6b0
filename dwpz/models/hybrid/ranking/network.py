"""The ranker: a linear model beside a perceptron with two hidden layers. Its output is the logarithm of a chance."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array
from dwpz.numerics.jit import exactly, kernel
from dwpz.numerics.lanes import LANES, broadcast, lesser, load, multiply_add, store
from dwpz.numerics.tiles import blank, tile_count

FURTHEST = 6.0  # standard deviations: the hidden layers do not extrapolate past this


@kernel
def _layer(inputs: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    """Rectified units, two at a time. The last column of `weights` is the bias."""
    size, zero = weights.shape[1] - 1, broadcast(0.0)
    for unit in range(0, len(weights), 2):
        first, second = broadcast(weights[unit, size]), broadcast(weights[unit + 1, size])
        for row in range(np.uint64(size)):
            value = load(inputs, 0, row)
            first = multiply_add(broadcast(weights[unit, row]), value, first)
            second = multiply_add(broadcast(weights[unit + 1, row]), value, second)
        store(outputs, 0, unit, first - lesser(first, zero))
        store(outputs, 0, unit + 1, second - lesser(second, zero))


@kernel
def _forward(
    features: np.ndarray, vectors: tuple[np.ndarray, ...], layers: tuple[np.ndarray, ...], room: tuple[np.ndarray, ...]
) -> None:
    """Each lane is one candidate, so its sums are added in the same order whoever else is in the call."""
    (centre, scale, linear, last), (inputs, hidden, deeper, out) = vectors, room
    zero, furthest = broadcast(0.0), broadcast(FURTHEST)
    for tile in range(features.shape[1]):
        total = broadcast(last[-1])
        for row in range(len(centre)):
            value = load(features, row, tile) - broadcast(centre[row])
            total = multiply_add(broadcast(linear[row]), value, total)
            store(inputs, 0, row, zero - lesser(zero - lesser(value * broadcast(scale[row]), furthest), furthest))
        _layer(inputs, layers[0], hidden)
        _layer(hidden, layers[1], deeper)
        for unit in range(len(last) - 1):
            total = multiply_add(broadcast(last[unit]), load(deeper, 0, unit), total)
        store(out, 0, tile, total)


@dataclass(frozen=True)
class Network:
    features: tuple[str, ...]
    centre: Annotated[np.ndarray, Array("features", "float32", "Each feature's mean in training.")]
    scale: Annotated[np.ndarray, Array("features", "float32", "1 / its standard deviation, or 0 if it never varied.")]
    linear: Annotated[np.ndarray, Array("features", "float32", "The linear model's weights on centred features.")]
    first: Annotated[np.ndarray, Array("units, features + 1", "float32", "The first layer's weights, then its biases.")]
    second: Annotated[np.ndarray, Array("units, inputs + 1", "float32", "The second layer's weights, then its biases.")]
    last: Annotated[np.ndarray, Array("units + 1", "float32", "The output's weights, then its bias.")]

    def __call__(self, features: dict[str, np.ndarray], count: int) -> np.ndarray:
        """For `count` candidates. A feature that tonight's log lacks takes its mean."""
        tiles = tile_count(count)
        table = blank(len(self.features), tiles, zeroed=False)
        flat = table.reshape(len(table), tiles * LANES)
        flat[:, count:] = 0
        for row, name, centre in zip(flat, self.features, self.centre, strict=True):
            row[:count] = features.get(name, centre)
        room = blank(1, len(table)), blank(1, len(self.first)), blank(1, len(self.second)), blank(1, tiles)
        vectors = tuple(exactly(part, np.float32) for part in (self.centre, self.scale, self.linear, self.last))
        _forward(table, vectors, (exactly(self.first, np.float32), exactly(self.second, np.float32)), room)
        return room[-1].ravel()[:count]
