"""A small gated network: a weighted sum of signals, whose weights depend on the context.

The output stays a sum with one term for each signal, which is what lets a prediction be explained exactly.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.rating.config import BlendConfig
from dwpz.numerics.declarations import Array
from dwpz.numerics.exp import fast_exp
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import broadcast, lesser, load, multiply_add, store
from dwpz.numerics.optimize import minimize
from dwpz.numerics.tiles import blank, fill, tile_count

Named = dict[str, np.ndarray]  # a value of each named feature for each example
_FURTHEST = 4.0  # standard deviations: context beyond what validation showed is not extrapolated to


def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def log_logistic(logits: np.ndarray) -> np.ndarray:
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))


def _stacked(features: Named, names: Iterable[str]) -> np.ndarray:
    return np.array([features[name] for name in names], np.float32)


@dataclass(frozen=True)
class GatedNetwork:
    context_names: tuple[str, ...]
    signal_names: tuple[str, ...]
    centre: Annotated[np.ndarray, Array("context", "float32", "The mean of each feature of the context.")]
    deviation: Annotated[np.ndarray, Array("context", "float32", "Its standard deviation.")]
    first: Annotated[np.ndarray, Array("hidden, context + 1", "float32", "From the context to the hidden units.")]
    second: Annotated[np.ndarray, Array("signals, hidden + 1", "float32", "From those to each signal's gate.")]

    def inputs(self, context: Named) -> np.ndarray:
        scores = (_stacked(context, self.context_names) - self.centre[:, None]) / self.deviation[:, None]
        return np.vstack([scores.clip(-_FURTHEST, _FURTHEST), np.ones_like(scores[:1])])

    def gates(self, context: Named) -> Named:
        # In float32 a product's last bit would depend on which examples share the call.
        units = np.tanh((self.first.astype(np.float64) @ self.inputs(context)).astype(np.float32))
        gates = (self.second[:, :-1].astype(np.float64) @ units).astype(np.float32) + self.second[:, -1:]
        return dict(zip(self.signal_names, gates, strict=True))

    def __call__(self, context: Named, signals: Named) -> np.ndarray:
        terms = [gate * signals[name].astype(np.float32) for name, gate in self.gates(context).items()]
        return sum(terms[1:], terms[0])


@kernel
def _backpropagate(
    table: np.ndarray, first: np.ndarray, second: np.ndarray, room: np.ndarray, margins: np.ndarray, slopes: np.ndarray
) -> None:
    """Write each example's margin, and add the log loss's gradient to `slopes`: by the first layer, then the second.

    The rows of `table` are the inputs, the signals, then the outcome's sign and the importance.
    """
    (hidden, inputs), signals, one, far = first.shape, len(second), broadcast(1.0), broadcast(80.0)
    for tile in range(len(table)):
        output = broadcast(0.0)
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
        sign = load(table, tile, inputs + signals)
        store(margins, tile, 0, sign * output)
        slope = sign * load(table, tile, inputs + signals + 1) / (one + fast_exp(lesser(sign * output, far)))
        for unit in range(hidden + 1):
            by_total, by_worth = slope * load(room, unit, 1), slope * load(room, unit, 0)
            for row in range(inputs if unit < hidden else 0):
                at = unit * inputs + row
                store(slopes, 0, at, multiply_add(by_total, load(table, tile, row), load(slopes, 0, at)))
            for row in range(signals):
                at = first.size + row * (hidden + 1) + unit
                store(slopes, 0, at, load(slopes, 0, at) - by_worth * load(table, tile, inputs + row))


def train(
    context: Named,
    signals: Named,
    outcomes: np.ndarray,
    importance: np.ndarray,
    gates: dict[str, float],
    config: BlendConfig,
    switch: str | None = None,
) -> GatedNetwork:
    """Minimise the log loss under a Gaussian prior about constant `gates`, which are 0 for any signal not named.

    `switch` names a true-or-false feature of the context. The first unit follows it, so each case has its own gates.
    """
    values, hidden, count = _stacked(context, context), config.hidden_units, max(len(outcomes), 1)
    centre = values.sum(axis=1) / count
    deviation = np.sqrt(((values - centre[:, None]) ** 2).sum(axis=1) / count) + np.float32(1e-3)
    # Units that began alike would stay alike.
    seeded = np.random.default_rng(0).normal(0, 0.5 * len(values) ** -0.5, (hidden, len(values) + 1))
    by_unit = np.array([*[config.prior_scale] * hidden, config.gate_scale])
    if switch:
        seeded[0], by_unit[0] = [name == switch for name in (*context, None)], config.switch_scale
    second = np.column_stack([np.zeros((len(signals), hidden)), [gates.get(name, 0.0) for name in signals]])
    mean = np.concatenate([seeded.ravel(), second.ravel()])
    scale = np.concatenate([np.full(seeded.size, config.prior_scale), np.tile(by_unit, len(signals))])

    def network(position: np.ndarray) -> GatedNetwork:
        first, last = np.split((mean + scale * position).astype(np.float32), [seeded.size])
        layers = first.reshape(seeded.shape), last.reshape(second.shape)
        return GatedNetwork(tuple(context), tuple(signals), centre, deviation, *layers)

    inputs = network(np.zeros(len(mean))).inputs(context)
    rows = np.vstack([inputs, _stacked(signals, signals), np.where(outcomes, 1, -1), importance], dtype=np.float32)
    table = blank(tile_count(len(outcomes)), len(rows))
    fill(table, rows.T)
    room, margins = blank(hidden + 1, 2), blank(len(table), 1)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        now, slopes = network(position), blank(1, len(position))
        _backpropagate(table, now.first, now.second, room, margins, slopes)
        loss = -(rows[-1] * log_logistic(margins.ravel()[: len(outcomes)])).sum(dtype=np.float64)
        return float(loss + position @ position / 2), scale * slopes[0].sum(axis=1, dtype=np.float64) + position

    return network(minimize(objective, np.zeros(len(mean)), config.steps)[0])
