"""The paper's equation, point by point in float64, and random problems to hold the engine against it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from dwpz.models.parzen.background import Background
from dwpz.models.parzen.engine import Parzen, Target
from dwpz.numerics.rows import Rows


def probabilities(query, points, labels, weights, bandwidths):
    """p(c | query), from labelled points that each have a weight."""
    exponents = -0.5 * (((points.astype(float) - query.astype(float)) / bandwidths) ** 2).sum(axis=1)
    # The nearest point's exponent cancels. It is taken out first, or even float64 loses the weights beside it.
    nearest = exponents[weights > 0].max()
    with np.errstate(divide="ignore"):
        terms = (exponents - nearest)[:, None] + np.log(weights[:, None] * labels.astype(float))
        masses = logsumexp(terms, axis=0)
    return softmax(masses)


@dataclass
class Problem:
    """Observation i is a label that set `sets[i]` gave to the point `at[i]`."""

    points: np.ndarray
    sets: np.ndarray
    at: np.ndarray
    labels: np.ndarray
    target: Target
    parameters: np.ndarray

    def engine(self):
        classes = self.labels.shape[1]
        observation, label = np.nonzero(self.labels)
        shape = (self.sets.max() + 1, len(self.points) * classes)
        columns = self.at[observation] * classes + label
        sets = Rows.from_entries(self.sets[observation], columns, self.labels[observation, label], shape)
        return Parzen(Background.of(self.points, sets, classes), self.target)

    def literal(self, parameters, query, present=None):
        target, features = self.target, self.points.shape[1]
        by_set = np.full(self.sets.max() + 1, np.exp(parameters[-1]))
        by_set[target.listed] = np.exp(parameters[features:-1])
        theirs = np.where(self.sets == target.itself, 0.0, by_set[self.sets])
        weights = np.concatenate([np.ones(len(target.points)) if present is None else present, theirs])
        points, labels = np.vstack([target.points, self.points[self.at]]), np.vstack([target.labels, self.labels])
        return probabilities(query, points, labels, weights, np.exp(parameters[:features]))

    def left_out(self, parameters):
        target = self.target
        everyone = np.arange(len(target.points))
        groups = everyone if target.groups is None else target.groups
        scored = everyone if target.scored is None else target.scored
        return np.array([self.literal(parameters, target.points[i], groups != groups[i]) for i in scored])


def random_problem(seed, classes=2, features=4, own=37, soft=False, extras=False):
    """Twelve sets on 90 points, some unused. Set 3 is the target; five are listed."""
    random = np.random.default_rng(seed)

    def labels(count):
        hard = np.eye(classes)[random.integers(classes, size=count)]
        return (random.dirichlet(np.ones(classes), count) if soft else hard).astype(np.float32)

    points = random.normal(size=(90, features)).astype(np.float32)
    options = {
        "groups": random.integers(9, size=own),
        "scored": random.permutation(own)[: own // 2],
    }
    listed = np.array([7, 0, 11, 4, 5])
    target = Target(points[random.permutation(90)[:own]], labels(own), listed, 3, **(options if extras else {}))
    parameters = random.normal(0, 0.5, features + len(listed) + 1)
    return Problem(points, np.arange(200) % 12, random.integers(80, size=200), labels(200), target, parameters)
