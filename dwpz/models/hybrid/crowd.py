"""The other users as sources: what each said beyond the start, and who is most like whom."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.hybrid.distances import SOURCES
from dwpz.models.hybrid.profiles import Profiler, Profiles
from dwpz.models.inputs import People
from dwpz.numerics.algebra import dots, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.neighbours import Index, build_index, search
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class Crowd:
    residuals: Annotated[Rows, Array("panel, items", "sparse", "Residuals.")]
    centre: Annotated[np.ndarray, Array("factors", "float32", "Mean factors.")]
    reach: Annotated[np.ndarray, Array("factors", "float32", "Each factor's effect.")]
    halves: tuple[Annotated[np.ndarray, Array("panel, factors", "float32", "Taste, then audience.")], ...]
    index: Index

    def nearest(self, profiles: Profiles) -> tuple[Rows, np.ndarray]:
        """Each person's sources, and (entries, 2) their likeness in taste and in what they met, from -1 to 1."""
        halves = _halves(profiles, self.centre, self.reach)
        found, _ = search(self.index, np.hstack(halves), SOURCES + 1)
        usable = (found >= 0) & (found != profiles.people.panel_rows[:, None]) & (self.residuals.lengths[found] > 0)
        usable &= (np.cumsum(usable, axis=1) <= SOURCES) & (profiles.labels.lengths > 0)[:, None]
        sources = Rows.from_lengths(usable.sum(axis=1), found[usable], np.zeros(usable.sum()), len(self.residuals))
        return sources, 2 * np.column_stack([dots(sources, *pair) for pair in zip(halves, self.halves, strict=True)])


def _halves(profiles: Profiles, centre: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, ...]:
    taste = unit((profiles.factors.mean - centre) * reach)
    return taste * np.float32(0.5**0.5), profiles.audience * np.float32(0.5**0.5)


def build_crowd(data: People, profiler: Profiler) -> Crowd:
    profiles = profiler.of(data)
    counts = profiler.start.counts
    reach = np.sqrt(counts @ profiler.partner.mean**2 / max(counts.sum(), 1)).astype(np.float32)
    reach[0] = 0
    centre = profiles.factors.mean.mean(axis=0)
    halves = _halves(profiles, centre, reach)
    return Crowd(profiles.residuals, centre, reach, halves, build_index(np.hstack(halves)))
