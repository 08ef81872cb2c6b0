"""Trains a network by minibatch Adam on a listwise softmax loss, from a prior that serves when there is little data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.ranking.config import RankingConfig
from dwpz.models.hybrid.ranking.network import FURTHEST, Network
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import entries_of, starts_of

_FEWEST_ANSWERS = 40  # groups with an answer among their candidates, below which the prior stands
_FEWEST_STEPS = 150
_SAMPLE = 20_000  # rows that set the features' scales


@dataclass(frozen=True)
class CandidateGroups:
    """Groups of candidates that compete with each other."""

    names: tuple[str, ...]
    features: Annotated[np.ndarray, Array("candidates, features", "float16", "The features, as `names` says.")]
    labels: Annotated[np.ndarray, Array("candidates", "float32", "The candidate's share of its query's answers.")]
    offsets: Annotated[np.ndarray, Array("candidates", "float32", "Minus the log of its chance of being sampled.")]
    sizes: Annotated[np.ndarray, Array("groups", "int64", "How many candidates each group has.")]
    weights: Annotated[np.ndarray, Array("groups", "float32", "How much each group counts.")]

    @staticmethod
    def stack(parts: Sequence["CandidateGroups"]) -> "CandidateGroups":
        names = ("features", "labels", "offsets", "sizes", "weights")
        return CandidateGroups(
            parts[0].names, *(np.concatenate([getattr(part, name) for part in parts]) for name in names)
        )


def loss_gradient(
    outputs: np.ndarray, labels: np.ndarray, sizes: np.ndarray, weights: np.ndarray, level_weight: float
) -> np.ndarray:
    """Of the sum over groups of weight * (Y log Z - sum(labels * outputs) + level_weight * (Z - Y log Z)).

    Z sums exp(outputs) and Y the labels. The first part orders a group, and the second is least when Z is Y.
    """
    firsts, heights = starts_of(sizes)[:-1], np.exp(np.clip(outputs, -40, 20))
    totals, answers = np.add.reduceat(heights, firsts), np.add.reduceat(labels, firsts)
    pulls = answers + np.float32(level_weight) * (np.minimum(totals, 4) - answers)
    return heights * np.repeat(weights * pulls / totals, sizes) - labels * np.repeat(weights, sizes)


def _views(vector: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)]


def linear_network(weights: dict[str, float]) -> Network:
    """A weighted sum of these features, with no hidden units."""
    nothing, linear = np.zeros(len(weights), np.float32), np.array(list(weights.values()), np.float32)
    layers = np.zeros((0, len(weights) + 1), np.float32), np.zeros((0, 1), np.float32), np.zeros(1, np.float32)
    return Network(tuple(weights), nothing, nothing, linear, *layers)


def train(examples: CandidateGroups, priors: dict[str, float], config: RankingConfig, seed: int) -> Network:
    """`priors` are the linear weights of named features before any example is seen."""
    random, raw, sizes = np.random.default_rng(seed), examples.features, examples.sizes
    starts, (units, deeper), width = starts_of(sizes), config.hidden_units, raw.shape[1]
    if np.count_nonzero(np.add.reduceat(examples.labels, starts[:-1])) < _FEWEST_ANSWERS:
        return linear_network(priors)
    sample = raw[:: len(raw) // _SAMPLE + 1].astype(np.float32)
    centre, deviation = sample.mean(axis=0), sample.std(axis=0)
    scale = ((deviation > 1e-4) / np.maximum(deviation, 0.1)).astype(np.float32)
    prior = np.array([priors.get(name, 0) for name in examples.names], np.float32)

    shapes = (width + 1, units), (units, deeper), (deeper,), (deeper,), (width + 1,)
    position = np.zeros(sum(int(np.prod(shape)) for shape in shapes), np.float32)
    gradient, mean, variance, average = (np.zeros_like(position) for _ in range(4))
    first, second, bias, last, linear = _views(position, shapes)
    first[:-1], second[:] = (
        random.normal(0, width**-0.5, (width, units)),
        random.normal(0, units**-0.5, (units, deeper)),
    )
    by_first, by_second, by_bias, by_last, by_linear = _views(gradient, shapes)

    inputs = np.ones((len(raw), width + 1), np.float32)
    inputs[:, :-1] = raw
    base = inputs[:, :-1] @ prior + examples.offsets
    inputs -= np.append(centre, np.float32(0))
    inputs *= np.append(scale, np.float32(1))
    np.clip(inputs, -FURTHEST, FURTHEST, out=inputs)
    weights = examples.weights / examples.weights.mean()
    linear[-1] = level = np.log(
        examples.labels @ np.repeat(weights, sizes) / (np.exp(base) @ np.repeat(weights, sizes))
    )
    base, linear[-1] = base + level, 0
    batches = min(max(len(raw) // config.batch_rows, _FEWEST_STEPS // config.epochs), len(sizes))
    steps, step = batches * config.epochs, 0
    for _ in range(config.epochs):
        for groups in np.array_split(random.permutation(len(sizes)), batches):
            rows, step = entries_of(starts, groups), step + 1
            batch = inputs.take(rows, axis=0)
            hidden = np.maximum(batch @ first, 0)
            deep = np.maximum(hidden @ second + bias, 0)
            outputs = deep @ last + batch @ linear + base[rows]
            slopes = loss_gradient(outputs, examples.labels[rows], sizes[groups], weights[groups], config.level_weight)
            by_deep = np.outer(slopes, last) * (deep > 0)
            by_last[:], by_linear[:], by_bias[:] = slopes @ deep, slopes @ batch, slopes @ (deep > 0) * last
            by_second[:], by_first[:] = hidden.T @ by_deep, batch.T @ ((by_deep @ second.T) * (hidden > 0))
            gradient += np.float32(config.penalty / batches) * position
            mean += np.float32(0.1) * (gradient - mean)
            variance += np.float32(max(0.01, 1 / step)) * (gradient * gradient - variance)
            rate = config.learning_rate * min(1, 2 * (1 - step / steps) + 0.05)
            position -= rate * (mean / (np.sqrt(variance) + np.float32(1e-6)))
            average += np.float32(min(1, 4 / step)) * (position - average)
    position[:] = average
    linear[-1] += level
    return Network(
        *(
            examples.names,
            centre,
            scale,
            prior + linear[:-1] * scale,
            first.T.copy(),
            np.column_stack([second.T, bias]),
        ),
        np.append(last, linear[-1] + prior @ centre).astype(np.float32),
    )
