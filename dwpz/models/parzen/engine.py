"""The paper's classifier for one target. Its kernel is 1 at its peak, so all masses are in points' worth.

    p(c | x)  ~  sum of kernels over own points of class c
                 +  sum over sets z of w_z * sum of kernels over z's points of class c

Parameters are one float64 vector: log bandwidths, the log weight of each listed set, then that of all the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dwpz.models.parzen.background import Background
from dwpz.models.parzen.density import Field, classify_all
from dwpz.models.parzen.objective import LeftOut, evaluate, find_mode, leave_out, pool
from dwpz.models.parzen.search import mode_search
from dwpz.models.parzen.sources import sources_of
from dwpz.numerics.jit import exactly
from dwpz.numerics.lbfgs import steps_taken
from dwpz.numerics.tiles import blank, fill, point_and_row, tile_count


@dataclass(frozen=True)
class Target:
    points: np.ndarray  # (own, features); there may be none
    labels: np.ndarray  # (own, classes): each row sums to its point's weight, usually 1
    listed: np.ndarray  # (listed,) distinct sets of the background, other than `itself`, that get their own weight
    itself: int = -1  # the target's own set, if the background holds it: it takes no part
    groups: np.ndarray | None = None  # (own,) integers: points that are left out together; by default each alone
    scored: np.ndarray | None = None  # the own points whose loss counts; by default all


@dataclass(frozen=True)
class Prior:
    """Adds strength / 2 * (parameter - mean)**2 to the summed loss. The search starts at the mean."""

    mean: np.ndarray  # (parameters,) -inf for a weight of 0
    strength: np.ndarray  # (parameters,) 0 for no prior; inf holds the parameter at its mean


@dataclass(frozen=True)
class Shares:
    """The probability of each class at one query, by where it came from."""

    prior: np.ndarray  # (classes,) equal chances where there is no mass at all, or else zeros
    own: np.ndarray  # (own, classes)
    listed: np.ndarray  # (listed, classes)
    rest: np.ndarray  # (classes,)
    mass: float  # what they are shares of, in points' worth


class Parzen:
    """Holds working memory, so each thread makes its own."""

    def __init__(self, background: Background, target: Target) -> None:
        self._target, self._first_own = target, len(background.points)
        self._features, self._classes = background.points.shape[1], background.classes
        tiles = self._first_own + tile_count(len(target.points))
        points, mass = blank(tiles, self._features), blank(tiles, self._classes)
        points[: self._first_own] = background.points
        fill(points[self._first_own :], target.points)
        fill(mass[self._first_own :], target.labels)
        self._field = Field(points, mass, blank(tiles, 1), np.empty(self._features, np.float32), blank(tiles, 1))
        self._sets, self._listed = background.sets, exactly(target.listed, np.int64)
        self._sources = sources_of(background, self._listed, target.itself)

    @cached_property
    def _scored(self) -> LeftOut:
        target, everyone = self._target, np.arange(len(self._target.points))
        scored = everyone if target.scored is None else exactly(target.scored, np.int64)
        return LeftOut(
            everyone if target.groups is None else exactly(target.groups, np.int64),
            scored,
            exactly(target.points[scored], np.float32),
            exactly(target.labels[scored], np.float32),
            np.zeros(self._classes, np.float32),
            np.empty((len(scored), self._classes)),
            np.empty(self._classes),
            blank(len(self._field.mass), self._classes),
            blank(1, self._features),
        )

    def _checked(self, vector: np.ndarray) -> np.ndarray:
        expected = self._features + len(self._listed) + 1
        if vector.shape != (expected,):
            raise ValueError(f"expected {expected} parameters, got an array of shape {vector.shape}")
        return exactly(vector, np.float64)

    def objective(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the leave-one-out soft accuracy, summed over the scored points, and its gradient."""
        gradient = np.empty(len(parameters))
        value = evaluate(self._field, self._sources, self._scored, self._checked(parameters), gradient)
        return value, gradient

    def fit(self, prior: Prior, max_steps: int, tolerance: float = 1e-4) -> tuple[np.ndarray, int]:
        """The parameters that minimise the objective plus the prior, and the number of steps taken."""
        with np.errstate(divide="ignore"):
            search = mode_search(self._checked(prior.mean), self._checked(prior.strength) ** -0.5)
        find_mode(self._field, self._sources, self._scored, search, int(max_steps), float(tolerance))
        return search.parameters, steps_taken(search.work)

    def left_out(self, parameters: np.ndarray, alone: bool = False) -> np.ndarray:
        """(scored, classes) each scored point's probabilities without its group; if `alone`, with w = 0."""
        pool(self._field, self._sources, self._checked(parameters))
        leave_out(self._field, self._scored, self._first_own if alone else 0, False)
        return self._scored.probabilities.copy()

    def predict(self, parameters: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """(queries, classes) float64 probabilities. Where there is no mass at all, the classes are equally likely."""
        return self._classified(parameters, queries)[:, :-1]

    def _classified(self, parameters: np.ndarray, queries: np.ndarray) -> np.ndarray:
        if queries.shape[1] != self._features:
            raise ValueError(f"queries have {queries.shape[1]} features, but the background has {self._features}")
        priors = np.zeros((len(queries), self._classes), np.float32)
        out = np.empty((len(queries), self._classes + 1))
        pool(self._field, self._sources, self._checked(parameters))
        classify_all(self._field, 0, exactly(queries, np.float32), priors, out)
        return out

    def shares(self, parameters: np.ndarray, query: np.ndarray) -> Shares:
        """Parts that sum to what `predict` gives for this (features,) query."""
        classes, listed = self._classes, self._sets.take(self._listed)
        log_mass = self._classified(parameters, query[None])[0, -1]
        if log_mass == -np.inf:
            nothing = np.zeros((len(self._target.points), classes)), np.zeros((len(listed), classes))
            return Shares(np.full(classes, 1 / classes), *nothing, np.zeros(classes), 0.0)
        kernels = self._field.kernels.astype(np.float64)
        kernels /= (kernels * self._field.mass).sum() or 1.0
        weights = np.exp(parameters[self._features :])

        points, rows = point_and_row(listed.columns, classes)
        amounts = listed.values * kernels.ravel()[points] * weights[listed.owners]
        by_set = np.bincount(listed.owners * classes + rows, amounts, len(listed) * classes).reshape(-1, classes)
        background, own = kernels[: self._first_own], kernels[self._first_own :].reshape(-1, 1)
        rest = (background * self._sources.rest.reshape(self._field.mass[: self._first_own].shape)).sum(axis=(0, 2))
        labels = self._target.labels
        return Shares(
            np.zeros(classes), own[: len(labels)] * labels, by_set, weights[-1] * rest, float(np.exp(log_mass))
        )
