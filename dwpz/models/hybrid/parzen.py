"""Each person's Parzen correction: its shared prior, its fit, and its sums at any items."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.correction import OWN_PULL, REST_WEIGHT, SUMS, personalise, write_sums
from dwpz.models.hybrid.crowd import Crowd
from dwpz.models.hybrid.distances import SOURCES, Table
from dwpz.models.hybrid.profiles import Profiler, Profiles
from dwpz.models.hybrid.space import Space
from dwpz.models.hybrid.tables import Tabulator
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most

_MOST_LEFT_OUT = 128  # of a person's ratings, which keeps the fit linear in their number


@dataclass(frozen=True)
class Shared:
    """The prior of every person's parameters."""

    log_sharpness: Annotated[np.ndarray, Array("blocks", "float64", "Log sharpness.")]
    weighting: Annotated[np.ndarray, Array("3", "float64", "Log weight of a source.")]
    tail: Annotated[np.ndarray, Array("5", "float64", "Other parameters.")]
    cold_stretch: Annotated[np.ndarray, Array("blocks", "float64", "Sharpness at a cold item.")]
    cold_pull: float  # the own pull there
    bandwidth_freedom: float  # the prior's deviation for each log sharpness
    weight_freedom: float


@dataclass(frozen=True)
class Parameters:
    sources: Rows  # people by stored users; the values are unused
    vectors: np.ndarray  # (people, parameters) float64, laid out as in correction.py

    @staticmethod
    def of(log_sharpness: np.ndarray, sources: Rows, log_weights: np.ndarray, tail: np.ndarray) -> "Parameters":
        blocks = log_sharpness.shape[-1]
        vectors = np.full((len(sources), blocks + SOURCES + len(tail)), -np.inf)
        vectors[:, :blocks], vectors[:, REST_WEIGHT:] = log_sharpness, tail
        parameters = Parameters(sources, vectors)
        vectors[parameters.listed] = log_weights
        return parameters

    @property
    def blocks(self) -> int:
        return self.vectors.shape[1] - SOURCES + REST_WEIGHT

    @cached_property
    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """Where in `vectors` each listed source's log weight is."""
        owners = self.sources.owners
        return owners, self.blocks + np.arange(len(owners)) - self.sources.starts[owners]


def expected_parameters(shared: Shared, sources: Rows, likeness: np.ndarray) -> Parameters:
    return Parameters.of(
        shared.log_sharpness, sources, shared.weighting[0] + likeness @ shared.weighting[1:], shared.tail
    )


class Parzen:
    def __init__(self, profiler: Profiler, space: Space, crowd: Crowd, listing: bool = True) -> None:
        self.profiler, self.space, self.crowd, self._listing = profiler, space, crowd, listing
        self.tabulator = Tabulator(space, profiler.start.counts, crowd.residuals)

    def nearest(self, profiles: Profiles) -> tuple[Rows, np.ndarray]:
        if self._listing:
            return self.crowd.nearest(profiles)
        return Rows.empty(len(profiles), len(self.crowd.residuals)), np.zeros((0, 2), np.float32)

    def left_out(self, profiles: Profiles) -> tuple[Rows, np.ndarray]:
        """The ratings to leave out in turn, with the start's taste term without each; and its residual without each."""
        own = profiles.residuals
        most = np.minimum(self.tabulator.most_queries(own.lengths), _MOST_LEFT_OUT)
        tried = at_most(own, most, profiles.people.keys, self.profiler.item_keys)
        own = own.keep(tried)
        residuals = self.profiler.left_out(profiles, own)
        return own.with_values(profiles.tastes[tried] + own.values - residuals), residuals

    def personalise(
        self, profiles: Profiles, parameters: Parameters, shared: Shared, sums: np.ndarray | None = None
    ) -> np.ndarray:
        """Optimise in place by leave-one-out; returns the steps taken. `sums` gets the result at each of `left_out`."""
        freedom = np.zeros(parameters.vectors.shape[1])
        freedom[: parameters.blocks] = shared.bandwidth_freedom
        freedom[parameters.blocks : OWN_PULL] = shared.weight_freedom
        (asked, targets), steps = self.left_out(profiles), np.zeros(len(profiles), np.int32)
        for table in self.tabulator.tables(profiles, parameters.sources, asked, shared.cold_stretch):
            if freedom.any():
                personalise(table, parameters.vectors, targets, freedom, self.profiler.start.factors.noise, steps)
            if sums is not None:
                write_sums(table, parameters.vectors, sums)
        return steps

    def tables(self, profiles: Profiles, parameters: Parameters, shared: Shared, asked: Rows) -> Iterator[Table]:
        asked = self.profiler.tastes(asked, profiles.factors)
        return self.tabulator.tables(profiles, parameters.sources, asked, shared.cold_stretch)

    def sums(self, profiles: Profiles, parameters: Parameters, shared: Shared, asked: Rows) -> np.ndarray:
        """(entries, SUMS). No row of `asked` holds an item twice."""
        sums = np.empty((len(asked.columns), SUMS), np.float32)
        for table in self.tables(profiles, parameters, shared, asked):
            write_sums(table, parameters.vectors, sums)
        return sums
