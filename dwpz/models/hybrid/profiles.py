"""What the start makes of each person's history."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.factors import Belief, fitted, posterior
from dwpz.models.hybrid.start import Start, meetings, user_prior
from dwpz.models.inputs import People
from dwpz.numerics.algebra import dots, times, unit
from dwpz.numerics.lanes import LANES
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most

MOST_POINTS = 2048  # the Parzen sums read a sample of a longer history; the start reads all of it


@dataclass(frozen=True)
class Profiles:
    people: People
    labels: Rows  # the histories on the start's scale
    prior: np.ndarray  # (people, LANES): the factors expected from which items they chose
    factors: Belief
    audience: np.ndarray  # (people, LANES) of unit length, in the space of items' audiences
    residuals: Rows  # labels less the start, for at most MOST_POINTS ratings each
    sampled: np.ndarray  # (ratings,) bool: which those are
    tastes: np.ndarray  # like residuals.values: the start's taste term

    def __len__(self) -> int:
        return len(self.people)


class Profiler:
    def __init__(self, start: Start, item_keys: np.ndarray) -> None:
        self.start, self.item_keys = start, item_keys
        self.partner = start.factors.items.as_partner()
        self.quality = start.factors.items.mean[:, 0].copy()

    def of(self, people: People) -> Profiles:
        start, histories = self.start, people.histories
        labels = histories.with_values(start.scale.standard(histories.values))
        prior = user_prior(histories, start.factors)
        spread, noise = start.factors.user_side.spread, start.factors.noise
        factors = posterior(labels, self.partner, self.quality, prior, spread, noise)
        residuals = labels.with_values(labels.values - self.expected(labels, factors.mean))
        sampled = at_most(histories, MOST_POINTS, people.keys, self.item_keys)
        audience = unit(times(meetings(histories, start.counts), start.directions))
        residuals = residuals.keep(sampled)
        tastes = self.tastes(residuals, factors).values
        return Profiles(people, labels, prior, factors, audience, residuals, sampled, tastes)

    def tastes(self, pairs: Rows, factors: Belief) -> Rows:
        """The part of the start that is neither the person's level nor the item's."""
        return pairs.with_values(dots(pairs, factors.mean * (np.arange(LANES) > 0), self.partner.mean))

    def expected(self, pairs: Rows, factors: np.ndarray) -> np.ndarray:
        return fitted(pairs, factors, self.partner.mean, self.quality)

    def left_out(self, profiles: Profiles, residuals: Rows) -> np.ndarray:
        """Roughly the residuals of a start that had not seen each rating, from how hard it pulls on both factors."""
        start, own = self.start.factors, profiles.factors
        pull = dots(residuals, own.variance, self.partner.mean**2)
        pull += dots(residuals, own.as_partner().mean ** 2, start.items.variance)
        return residuals.values * (1 + pull / np.float32(start.noise))
