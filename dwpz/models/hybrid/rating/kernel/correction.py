"""Each person's Parzen correction: their points, their sources, their fit, and their sums at any items."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.rating.base.features import ScaledContent
from dwpz.models.hybrid.rating.base.model import BaseModel
from dwpz.models.hybrid.rating.base.profiles import Profiles
from dwpz.models.hybrid.rating.config import KernelConfig
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.models.hybrid.rating.kernel.distances import DistanceTable
from dwpz.models.hybrid.rating.kernel.neighbours import Likeness, UserNeighbours
from dwpz.models.hybrid.rating.kernel.parameters import KernelPrior, UserParameters
from dwpz.models.hybrid.rating.kernel.space import ItemSpace, build_space
from dwpz.models.hybrid.rating.kernel.sums import OWN_LOG_SHRINKAGE, REST_LOG_WEIGHT, SUMS, personalise, write_sums
from dwpz.models.hybrid.rating.kernel.tables import RatedPoints, Tabulator
from dwpz.models.inputs import Sharing
from dwpz.models.parzen.users import FIXED_LOG_WEIGHTS
from dwpz.models.results import Fits
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most


@dataclass(frozen=True)
class Raters:
    """Some people, ready for the kernel."""

    profiles: Profiles
    points: RatedPoints


@dataclass(frozen=True)
class ResidualKernel:
    base: BaseModel
    space: ItemSpace
    neighbours: UserNeighbours
    item_keys: np.ndarray
    sharing: Sharing
    config: KernelConfig

    @property
    def tabulator(self) -> Tabulator:
        return Tabulator(self.space, self.base.counts, self.neighbours.residuals, self.config.neighbours)

    def raters(self, histories: RatingHistories) -> Raters:
        profiles, lengths = Profiles.of(self.base, histories), histories.ratings.lengths
        entries = at_most(histories.ratings, self.config.most_points, histories.keys, self.item_keys)
        residuals = profiles.residuals.keep(entries)
        # The square root makes the kernel from the present an exponential decay over the person's history.
        times = np.sqrt(2 * histories.ages() / np.repeat(lengths, lengths))[entries].astype(np.float32)
        tastes, biases = profiles.tastes(self.base, residuals), self.base.factorization.items.bias[residuals.columns]
        return Raters(profiles, RatedPoints(residuals, tastes, biases, times, entries))

    def nearest(self, raters: Raters) -> Likeness:
        if self.sharing in FIXED_LOG_WEIGHTS:
            return Likeness.nobody(len(raters.profiles), self.base.panel_users)
        return self.neighbours.nearest(raters.profiles, self.config.neighbours)

    def expected(self, prior: KernelPrior, likeness: Likeness) -> UserParameters:
        """Each person's parameters before their own fit."""
        shared = prior.coefficients
        by_likeness = shared.weight_by_taste * likeness.taste + shared.weight_by_audience * likeness.audience
        found = UserParameters.of(
            prior, likeness.sources, shared.source_log_weight + by_likeness, self.config.neighbours
        )
        found.vectors[:, REST_LOG_WEIGHT] = FIXED_LOG_WEIGHTS.get(self.sharing, shared.rest_log_weight)
        return found

    def restored(self, prior: KernelPrior, fits: Fits) -> UserParameters:
        with np.errstate(divide="ignore"):
            found = UserParameters.of(prior, fits.weights, np.log(fits.weights.values), self.config.neighbours)
            found.vectors[:, REST_LOG_WEIGHT] = np.log(fits.rest_weight)
        found.vectors[:, : found.blocks] = np.log(0.5 / fits.bandwidths[:, : found.blocks].astype(np.float64) ** 2)
        return found

    def left_out(self, raters: Raters, prior: KernelPrior) -> tuple[Rows, np.ndarray]:
        """The ratings to leave out in turn, with about the taste term and residual of a base model without each."""
        own, profiles = raters.points.residuals, raters.profiles
        loose = max(prior.bandwidth_scale, prior.weight_scale) > self.config.tight_prior_scale
        wanted = self.config.most_left_out_loose if loose else self.config.most_left_out_tight
        most = np.minimum(self.tabulator.most_queries(own.lengths), wanted)
        tried = at_most(own, most, profiles.histories.keys, self.item_keys)
        own = own.keep(tried)
        residuals = own.values * (1 + np.add(*profiles.leverages(self.base, own)))
        return own.with_values(raters.points.tastes[tried] + own.values - residuals), residuals

    def personalise(self, raters: Raters, parameters: UserParameters, prior: KernelPrior) -> tuple[Rows, np.ndarray]:
        """Optimise in place by leave-one-out. Returns each left-out label less its prediction, and the steps taken."""
        deviations = np.zeros(parameters.vectors.shape[1])
        deviations[: parameters.blocks] = prior.bandwidth_scale
        deviations[parameters.blocks : OWN_LOG_SHRINKAGE] = prior.weight_scale
        (asked, targets), steps = self.left_out(raters, prior), np.zeros(len(parameters.vectors), np.int32)
        sums = np.empty(len(targets), SUMS)
        for table in self.tabulator.tables(raters.points, parameters.sources, asked, prior.cold_stretch):
            if deviations.any():
                personalise(table, parameters.vectors, targets, deviations, self.base.factorization.noise, steps)
            write_sums(table, parameters.vectors, sums)
        return asked.with_values(targets - sums["correction"]), steps

    def tables(self, raters: Raters, sources: Rows, asked: Rows, cold_stretch: np.ndarray) -> Iterator[DistanceTable]:
        """No row of `asked` holds an item twice."""
        asked = asked.with_values(raters.profiles.tastes(self.base, asked))
        return self.tabulator.tables(raters.points, sources, asked, cold_stretch)

    def sums(self, raters: Raters, parameters: UserParameters, prior: KernelPrior, asked: Rows) -> np.ndarray:
        """(entries,) SUMS"""
        sums = np.empty(len(asked.columns), SUMS)
        for table in self.tables(raters, parameters.sources, asked, prior.cold_stretch):
            write_sums(table, parameters.vectors, sums)
        return sums


def find_neighbours(context: Context, base: BaseModel, panel: RatingHistories) -> UserNeighbours:
    profiles = Profiles.of(base, panel)
    sampled = at_most(panel.ratings, context.config.rating.kernel.most_points, panel.keys, context.item_keys)
    return UserNeighbours.of(base, profiles, profiles.residuals.keep(sampled))


def build_kernel(
    context: Context,
    base: BaseModel,
    scaled: ScaledContent,
    neighbours: UserNeighbours,
    sharing: Sharing,
    copies: np.ndarray | None = None,
) -> ResidualKernel:
    """`copies` says whose content the base model's extra items have, if it has any."""
    config, keys = context.config.rating.kernel, context.item_keys
    space = build_space(base, context.content, scaled, config.taste_axes, context.summary.clock != "none", copies)
    return ResidualKernel(
        base, space, neighbours, keys if copies is None else np.append(keys, keys[copies]), sharing, config
    )
