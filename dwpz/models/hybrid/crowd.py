"""The other users as sources: what each said beyond the start, and who is most like whom."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.distances import SOURCES
from dwpz.models.hybrid.profiles import Profiler, Profiles
from dwpz.models.inputs import Dataset
from dwpz.numerics.algebra import dots, unit
from dwpz.numerics.neighbours import Index, build_index, search
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class Crowd:
    residuals: Rows  # users by items
    centre: np.ndarray  # (LANES,) float32: users' mean factors
    reach: np.ndarray  # (LANES,) float32: how far each factor moves a prediction; 0 for the user's own level
    halves: tuple[np.ndarray, ...]  # of each user's unit vector, (users, LANES) float32: taste, then what they met
    index: Index

    def nearest(self, profiles: Profiles) -> tuple[Rows, np.ndarray]:
        """Each person's sources, and (entries, 2) their likeness in taste and in what they met, from -1 to 1."""
        halves = _halves(profiles, self.centre, self.reach)
        found, _ = search(self.index, np.hstack(halves), SOURCES + 1)
        usable = (found >= 0) & (found != profiles.people.users[:, None]) & (self.residuals.lengths[found] > 0)
        usable &= (np.cumsum(usable, axis=1) <= SOURCES) & (profiles.labels.lengths > 0)[:, None]
        sources = Rows.from_lengths(usable.sum(axis=1), found[usable], np.zeros(usable.sum()), len(self.residuals))
        return sources, 2 * np.column_stack([dots(sources, *pair) for pair in zip(halves, self.halves, strict=True)])


def _halves(profiles: Profiles, centre: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, ...]:
    taste = unit((profiles.factors.mean - centre) * reach)
    return taste * np.float32(0.5**0.5), profiles.audience * np.float32(0.5**0.5)


def build_crowd(data: Dataset, profiler: Profiler) -> Crowd:
    profiles = profiler.of(data.people(np.arange(len(data.ratings))))
    counts = profiler.start.counts
    reach = np.sqrt(counts @ profiler.partner.mean**2 / max(counts.sum(), 1)).astype(np.float32)
    reach[0] = 0
    centre = profiles.factors.mean.mean(axis=0)
    halves = _halves(profiles, centre, reach)
    return Crowd(profiles.residuals, centre, reach, halves, build_index(np.hstack(halves)))
