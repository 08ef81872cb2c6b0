"""Each person's bandwidth in time: how fast their past stops telling of their future."""

import numpy as np

from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.numerics.exp import fast_exp
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import LANES, broadcast, lane_sum, load, multiply_add, store
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank, tiled

_PREDICTED = 24  # of a person's latest items
_SHARPNESS, _FLOOR = 6.0, 0.005
_GRID = np.linspace(-3, 3, LANES, dtype=np.float32)  # log bandwidths, about the prior's centre


def time_kernel(ages: np.ndarray, bandwidths: np.ndarray | float) -> np.ndarray:
    """The weight of an event that is `ages` events old."""
    return 1 / np.square(1 + ages / bandwidths)


@kernel
def _likelihoods(
    starts: np.ndarray, items: np.ndarray, ages: np.ndarray, vectors: np.ndarray, rates: np.ndarray, out: np.ndarray
) -> None:
    """Each lane is one bandwidth. `out` takes the product, over the latest items, of the density from earlier ones."""
    one = broadcast(1.0)
    for person in range(len(out)):
        product = one
        for later in range(starts[person], starts[person + 1]):
            mass, total = broadcast(0.0), broadcast(0.0)
            if later - starts[person] >= _PREDICTED or ages[later] == ages[starts[person + 1] - 1]:
                break
            for earlier in range(later + 1, starts[person + 1]):
                if ages[earlier] > ages[later]:
                    dot = broadcast(0.0)
                    for tile in range(vectors.shape[1]):
                        dot = multiply_add(load(vectors, items[later], tile), load(vectors, items[earlier], tile), dot)
                    root = multiply_add(broadcast(ages[earlier] - ages[later]), load(rates, 0, 0), one)
                    weight = one / (root * root)
                    height = np.float32(_FLOOR) + fast_exp(np.float32(_SHARPNESS) * (lane_sum(dot) - np.float32(1)))
                    mass, total = multiply_add(broadcast(height), weight, mass), total + weight
            product = product * mass / total
            product = product / broadcast(lane_sum(product)) + broadcast(1e-20)
        store(out, person, 0, product)


def fit_bandwidths(own: Rows, vectors: np.ndarray, config: RetrievalConfig) -> np.ndarray:
    """The posterior mean, from predicting each of the person's latest items by a Parzen sum over those before it.

    The values of `own` are ages in events, ascending.
    """
    rates, likelihoods = (np.exp(-_GRID) / np.float32(config.bandwidth)).reshape(1, 1, -1), blank(len(own), 1)
    _likelihoods(own.starts, own.columns, own.values, tiled(vectors), rates, likelihoods)
    posterior = likelihoods[:, 0] * np.exp(-0.5 * (_GRID / np.float32(config.bandwidth_spread)) ** 2)
    return np.float32(config.bandwidth) * np.exp((posterior * _GRID).sum(axis=1) / posterior.sum(axis=1))
