"""The panel's users as sources: what each said beyond the base model, and who is most like whom."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from dwpz.models.hybrid.rating.base.model import BaseModel
from dwpz.models.hybrid.rating.base.profiles import Profiles
from dwpz.numerics.algebra import dots, unit
from dwpz.numerics.declarations import Array
from dwpz.numerics.neighbours import Index, build_index, search
from dwpz.numerics.rows import Rows


class Likeness(NamedTuple):
    """People by panel rows, with a cosine for each entry."""

    sources: Rows
    taste: np.ndarray
    audience: np.ndarray

    @staticmethod
    def nobody(people: int, panel: int) -> "Likeness":
        return Likeness(Rows.empty(people, panel), np.zeros(0, np.float32), np.zeros(0, np.float32))


@dataclass(frozen=True)
class UserNeighbours:
    residuals: Annotated[Rows, Array("panel, items", "sparse", "Each label less the base model's prediction.")]
    centre: Annotated[np.ndarray, Array("rank", "float32", "Users' mean factors.")]
    effects: Annotated[np.ndarray, Array("rank", "float32", "How far each factor moves a prediction; 0 for the bias.")]
    tastes: Annotated[np.ndarray, Array("panel, rank", "float32", "Each user's factors, as a unit vector.")]
    audiences: Annotated[np.ndarray, Array("panel, audience", "float32", "What each user rated, as a unit vector.")]
    index: Index

    @staticmethod
    def of(base: BaseModel, panel: Profiles, residuals: Rows) -> "UserNeighbours":
        squares = base.counts @ base.factorization.items.input_squares / max(base.counts.sum(), 1)
        effects = np.sqrt(squares * (np.arange(len(squares)) > 0)).astype(np.float32)
        centre = panel.factors.mean.mean(axis=0)
        tastes, audiences = _directions(panel, centre, effects)
        return UserNeighbours(residuals, centre, effects, tastes, audiences, build_index(_joined(tastes, audiences)))

    def nearest(self, profiles: Profiles, count: int) -> Likeness:
        """Nobody is their own neighbour, even if their history is no longer the panel's."""
        tastes, audiences = _directions(profiles, self.centre, self.effects)
        found, _ = search(self.index, _joined(tastes, audiences), count + 1)
        usable = (found >= 0) & (found != profiles.histories.panel_rows[:, None]) & (self.residuals.lengths[found] > 0)
        usable &= (np.cumsum(usable, axis=1) <= count) & (profiles.labels.lengths > 0)[:, None]
        sources = Rows.from_lengths(usable.sum(axis=1), found[usable], np.zeros(usable.sum()), len(self.residuals))
        return Likeness(sources, dots(sources, tastes, self.tastes), dots(sources, audiences, self.audiences))


def _directions(profiles: Profiles, centre: np.ndarray, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return unit((profiles.factors.mean - centre) * effects), unit(profiles.audience)


def _joined(tastes: np.ndarray, audiences: np.ndarray) -> np.ndarray:
    return np.hstack([tastes, audiences]) * np.float32(0.5**0.5)
