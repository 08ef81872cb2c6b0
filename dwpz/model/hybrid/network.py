"""A small gated network: a weighted sum of signals, whose weights depend on the context.

The output stays a sum with one term for each signal, which is what lets a prediction be explained exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.model.engine.lbfgs import advance, workspace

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
    centre: np.ndarray  # (inputs,) float32
    deviation: np.ndarray  # (inputs,) float32
    first: np.ndarray  # (hidden, inputs + 1) float32
    second: np.ndarray  # (signals, hidden + 1) float32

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
    spread = np.full(second.shape, freedom)
    spread[:, -1] = 1.0
    scale = np.concatenate([np.full(seeded.size, freedom), spread.ravel()])

    def network(position: np.ndarray) -> Network:
        first, last = np.split((mean + scale * position).astype(np.float32), [seeded.size])
        return Network(centre, deviation, first.reshape(seeded.shape), last.reshape(second.shape))

    inputs = network(np.zeros(len(mean))).inputs(context)
    signs = np.where(examples.outcomes, np.float32(1), np.float32(-1))
    units = np.ones((hidden + 1, len(signs)), np.float32)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        now = network(position)
        np.tanh(now.first @ inputs, out=units[:-1])
        margins = signs * (np.einsum("ij,ij->j", now.second @ units, signals) + examples.offsets)
        losses = -log_logistic(margins)
        by_gate = signals * (-signs * importance * logistic(-margins))
        by_unit = now.second[:, :-1].T @ by_gate
        by_unit *= 1 - units[:-1] ** 2
        gradient = np.concatenate([(by_unit @ inputs.T).ravel(), (by_gate @ units.T).ravel()])
        return float((importance * losses).sum(dtype=np.float64) + position @ position / 2), scale * gradient + position

    return network(minimised(objective, len(mean), steps))
