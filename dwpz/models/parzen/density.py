"""Class probabilities at one query, and their derivatives: the loops where nearly all the time goes."""

import math
from typing import NamedTuple

import numpy as np

from dwpz.numerics.exp import fast_exp
from dwpz.numerics.jit import kernel
from dwpz.numerics.lanes import broadcast, lane_min, lane_sum, lesser, load, multiply_add, store


class Field(NamedTuple):
    """Points that carry mass for each class. The kernel is exp(-sum(sharpness * difference**2)), 1 at its peak."""

    points: np.ndarray  # (tiles, features, LANES) float32
    mass: np.ndarray  # (tiles, classes, LANES) float32
    barrier: np.ndarray  # (tiles, 1, LANES) float32: 0, or infinity at a point that takes no part
    sharpness: np.ndarray  # (features,) float32: 1 / (2 bandwidth**2)
    kernels: np.ndarray  # (tiles, 1, LANES) float32: at the latest query, scaled so that the largest is at most 1


@kernel
def classify(field: Field, first: int, query: np.ndarray, prior: np.ndarray, out: np.ndarray) -> tuple[float, float]:
    """Write the class probabilities at `query` to `out`, from the tiles from `first` on and a prior mass per class.

    Returns (total, shift): the mass at the query is total * exp(-shift). With no mass, all classes are equally likely.
    """
    points, mass, barrier, sharpness, kernels = field
    nearest = broadcast(math.inf)
    for tile in range(first, len(points)):
        distance = load(barrier, tile, 0)
        for f in range(len(query)):
            difference = load(points, tile, f) - broadcast(query[f])
            distance = multiply_add(difference * broadcast(sharpness[f]), difference, distance)
        store(kernels, tile, 0, distance)
        nearest = lesser(nearest, distance)

    # Exponents are measured from the largest term, or a far query would give 0 / 0.
    shift, prior_total = np.float64(lane_min(nearest)), 0.0
    for c in range(len(out)):
        prior_total += prior[c]
    if prior_total > 0.0 and -math.log(prior_total) < shift:
        shift = np.float64(np.float32(-math.log(prior_total)))
    if shift == math.inf:
        for c in range(len(out)):
            out[c] = 1.0 / len(out)
        return 0.0, 0.0
    for tile in range(first, len(points)):
        store(kernels, tile, 0, fast_exp(broadcast(shift) - load(kernels, tile, 0)))

    total = 0.0
    for c in range(len(out)):
        sums = broadcast(0.0)
        for tile in range(first, len(points)):
            sums = multiply_add(load(kernels, tile, 0), load(mass, tile, c), sums)
        out[c] = lane_sum(sums) + (prior[c] * math.exp(shift) if prior_total > 0.0 else 0.0)
        total += out[c]
    for c in range(len(out)):
        out[c] /= total
    return total, shift


@kernel
def pull_back(field: Field, query: np.ndarray, slopes: np.ndarray, by_mass: np.ndarray, moments: np.ndarray) -> None:
    """After `classify`, turn a loss's derivatives by each class's scaled mass (`slopes`) into those by the field.

    Adds the derivative by `field.mass` to `by_mass`, and minus that by the sharpness to the lanes of `moments`.
    """
    points, mass, _, _, kernels = field
    for tile in range(len(points)):
        kernel_values, slope = load(kernels, tile, 0), broadcast(0.0)
        for c in range(len(slopes)):
            share = kernel_values * broadcast(slopes[c])
            store(by_mass, tile, c, load(by_mass, tile, c) + share)
            slope = multiply_add(share, load(mass, tile, c), slope)
        for f in range(len(query)):
            difference = load(points, tile, f) - broadcast(query[f])
            store(moments, 0, f, multiply_add(difference * slope, difference, load(moments, 0, f)))


@kernel
def classify_all(field: Field, first: int, queries: np.ndarray, priors: np.ndarray, out: np.ndarray) -> None:
    """Each row of `out` gets a query's class probabilities, then the logarithm of its mass."""
    classes = priors.shape[1]
    for q in range(len(queries)):
        total, shift = classify(field, first, queries[q], priors[q], out[q, :classes])
        out[q, classes] = math.log(total) - shift if total > 0.0 else -math.inf
