"""A small gated network: a weighted sum of signals, whose weights depend on the context.

The output stays a sum with one term for each signal, which is what lets a prediction be explained exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array
from dwpz.numerics.exp import fast_exp
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import broadcast, lesser, load, multiply_add, store
from dwpz.numerics.lbfgs import advance, workspace
from dwpz.numerics.tiles import blank, fill, tile_count

_FURTHEST = 4.0  # standard deviations: context beyond what the holdout showed is not extrapolated to


def minimised(objective: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int, steps: int) -> np.ndarray:
    """From zero, where the objective's prior has its mean."""
    position, work = np.zeros(size), workspace(size)
    while advance(work, position, *objective(position), steps, 1e-6):
        pass
    return position


def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def log_logistic(logits: np.ndarray) -> np.ndarray:
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))


@dataclass(frozen=True)
class Examples:
    context: np.ndarray  # (inputs, examples) float32
    signals: np.ndarray  # (signals, examples) float32
    offsets: np.ndarray  # (examples,) float32: added to the output while training
    outcomes: np.ndarray  # (examples,) bool
    importance: np.ndarray  # (examples,) float32


@dataclass(frozen=True)
class Network:
    centre: Annotated[np.ndarray, Array("inputs", "float32", "Means.")]
    deviation: Annotated[np.ndarray, Array("inputs", "float32", "Deviations.")]
    first: Annotated[np.ndarray, Array("hidden, inputs + 1", "float32", "First layer.")]
    second: Annotated[np.ndarray, Array("signals, hidden + 1", "float32", "Second layer.")]

    def inputs(self, context: np.ndarray) -> np.ndarray:
        inputs = np.ones((len(context) + 1, context.shape[1]), np.float32)
        np.clip((context - self.centre[:, None]) / self.deviation[:, None], -_FURTHEST, _FURTHEST, out=inputs[:-1])
        return inputs

    def gates(self, context: np.ndarray) -> np.ndarray:
        """(signals, examples). In float32 a product's last bit would depend on which examples share the call."""
        units = np.tanh((self.first.astype(np.float64) @ self.inputs(context)).astype(np.float32))
        return (self.second[:, :-1].astype(np.float64) @ units).astype(np.float32) + self.second[:, -1:]

    def __call__(self, context: np.ndarray, signals: np.ndarray) -> np.ndarray:
        return sum(self.gates(context) * signals, np.zeros(signals.shape[1], np.float32))


@kernel
def _backpropagate(
    table: np.ndarray, first: np.ndarray, second: np.ndarray, room: np.ndarray, margins: np.ndarray, slopes: np.ndarray
) -> None:
    """Write each example's margin, and add the log loss's gradient to `slopes`: by the first layer, then the second.

    The rows of `table` are the inputs, the signals, then the offset, the outcome's sign and the importance.
    """
    (hidden, inputs), signals, one, far = first.shape, len(second), broadcast(1.0), broadcast(80.0)
    for tile in range(len(table)):
        output = load(table, tile, inputs + signals)
        for unit in range(hidden + 1):
            level, worth = one, broadcast(0.0)
            if unit < hidden:
                total = broadcast(0.0)
                for row in range(inputs):
                    total = multiply_add(broadcast(first[unit, row]), load(table, tile, row), total)
                level = one - broadcast(2.0) / (one + fast_exp(lesser(total + total, far)))  # tanh
            for row in range(signals):
                worth = multiply_add(broadcast(second[row, unit]), load(table, tile, inputs + row), worth)
            output = multiply_add(level, worth, output)
            store(room, unit, 0, level)
            store(room, unit, 1, worth * (level * level - one))
        sign = load(table, tile, inputs + signals + 1)
        store(margins, tile, 0, sign * output)
        pull = sign * load(table, tile, inputs + signals + 2) / (one + fast_exp(lesser(sign * output, far)))
        for unit in range(hidden + 1):
            by_total, by_worth = pull * load(room, unit, 1), pull * load(room, unit, 0)
            for row in range(inputs if unit < hidden else 0):
                at = unit * inputs + row
                store(slopes, 0, at, multiply_add(by_total, load(table, tile, row), load(slopes, 0, at)))
            for row in range(signals):
                at = first.size + row * (hidden + 1) + unit
                store(slopes, 0, at, load(slopes, 0, at) - by_worth * load(table, tile, inputs + row))


def train(parts: Sequence[Examples], gates: np.ndarray, hidden: int, freedom: float, steps: int) -> Network:
    """Minimise the log loss under a Gaussian prior, about constant `gates`: they are what no examples give."""
    examples = Examples(
        *(np.concatenate(same, axis=-1) for same in zip(*(vars(part).values() for part in parts), strict=True))
    )
    context, signals, importance = examples.context, examples.signals, examples.importance
    centre = context.sum(axis=1) / max(context.shape[1], 1)
    deviation = np.sqrt(((context - centre[:, None]) ** 2).sum(axis=1) / max(context.shape[1], 1)) + np.float32(1e-3)
    # Units that began alike would stay alike.
    seeded = np.random.default_rng(0).normal(0, 0.5 * len(context) ** -0.5, (hidden, len(context) + 1))
    second = np.column_stack([np.zeros((len(gates), hidden)), gates])
    mean = np.concatenate([seeded.ravel(), second.ravel()])
    leeway = np.full(second.shape, freedom)
    leeway[:, -1] = 1.0
    scale = np.concatenate([np.full(seeded.size, freedom), leeway.ravel()])

    def network(position: np.ndarray) -> Network:
        first, last = np.split((mean + scale * position).astype(np.float32), [seeded.size])
        return Network(centre, deviation, first.reshape(seeded.shape), last.reshape(second.shape))

    signs = np.where(examples.outcomes, 1, -1)
    rows = np.vstack(
        [network(np.zeros(len(mean))).inputs(context), signals, examples.offsets, signs, importance], dtype=np.float32
    )
    table = blank(tile_count(len(signs)), len(rows))
    fill(table, rows.T)
    room, margins = blank(hidden + 1, 2), blank(len(table), 1)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        now, slopes = network(position), blank(1, len(position))
        _backpropagate(table, now.first, now.second, room, margins, slopes)
        loss = -(importance * log_logistic(margins.ravel()[: len(signs)])).sum(dtype=np.float64)
        return float(loss + position @ position / 2), scale * slopes[0].sum(axis=1, dtype=np.float64) + position

    return network(minimised(objective, len(mean), steps))
