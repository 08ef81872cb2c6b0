"""The prior of everyone's parameters, and each person's own as the kernels read them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.rating.config import KernelCoefficients
from dwpz.models.hybrid.rating.kernel.sums import (
    NEIGHBOUR_GAIN,
    OWN_GAIN,
    OWN_LOG_SHRINKAGE,
    REST_LOG_WEIGHT,
    TASTE_OVERRIDE,
)
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows

# Where in a person's vector these coefficients are.
PLACES = {
    "rest_log_weight": REST_LOG_WEIGHT,
    "own_log_shrinkage": OWN_LOG_SHRINKAGE,
    "own_gain": OWN_GAIN,
    "neighbour_gain": NEIGHBOUR_GAIN,
    "taste_override": TASTE_OVERRIDE,
}


@dataclass(frozen=True)
class KernelPrior:
    log_sharpness: Annotated[np.ndarray, Array("features", "float64", "The shared log(1 / (2 bandwidth**2)).")]
    cold_stretch: Annotated[np.ndarray, Array("features", "float64", "Multiplies the sharpness at an unrated item.")]
    coefficients: KernelCoefficients
    cold_log_shrinkage: float  # in place of own_log_shrinkage at an unrated item
    bandwidth_scale: float = 0.0  # the deviation of each user's log sharpness from the shared one
    weight_scale: float = 0.0  # and of their log weights


@dataclass(frozen=True)
class UserParameters:
    sources: Rows  # people by panel rows; the values are unused
    vectors: np.ndarray  # (people, parameters) float64, laid out as in sums.py
    blocks: int

    @staticmethod
    def of(prior: KernelPrior, sources: Rows, log_weights: np.ndarray, neighbours: int) -> "UserParameters":
        blocks = len(prior.log_sharpness)
        vectors = np.full((len(sources), blocks + neighbours + len(PLACES)), -np.inf)
        vectors[:, :blocks] = prior.log_sharpness
        for name, place in PLACES.items():
            vectors[:, place] = getattr(prior.coefficients, name)
        parameters = UserParameters(sources, vectors, blocks)
        vectors[parameters.listed] = log_weights
        return parameters

    @cached_property
    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """Where in `vectors` each listed source's log weight is."""
        owners = self.sources.owners
        return owners, self.blocks + np.arange(len(owners)) - self.sources.starts[owners]

    @property
    def sharpness(self) -> np.ndarray:
        return np.exp(self.vectors[:, : self.blocks])

    @property
    def weights(self) -> Rows:
        return self.sources.with_values(np.exp(self.vectors[self.listed]))
