"""The bandwidths and the weight that suit users as a whole. Each user's own fit starts there, and is held near."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context
from dwpz.models.parzen.recommender.crowd import MOST_SCORED, Classifiers
from dwpz.models.parzen.recommender.overlap import strongest
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.lbfgs import advance, workspace

NOBODY = np.zeros(0, np.int64)
_SAMPLE = 128  # users
_STEPS = 12
# Soft accuracy gains a little from ever narrower kernels, so the prior against them has to grow with the sample.
_STRENGTH_PER_POINT = 0.0005
_FIXED_LOG_WEIGHT = {"own": -np.inf, "pooled": 0.0}


@dataclass(frozen=True)
class Start:
    bandwidths: Annotated[np.ndarray, Array("features", "float64", "The shared bandwidths.")]
    weight: float

    @property
    def parameters(self) -> np.ndarray:
        return log_parameters(self.bandwidths, np.zeros(0), self.weight)


def log_parameters(bandwidths: np.ndarray, weights: np.ndarray, rest_weight: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(np.concatenate([bandwidths, weights, [rest_weight]], dtype=np.float64))


def learn_start(context: Context) -> Start:
    """Maximise a sample of users' soft accuracy, under a Gaussian prior. An increment keeps its parent's."""
    features = context.shared("space").features.shape[1]
    if context.parent is not None and len((before := context.parent.shared("start")).bandwidths) == features:
        return before
    data, classifiers = context.panel, Classifiers(context)
    eligible = np.flatnonzero(context.shared("crowd").background.sets.lengths)
    sample = eligible[strongest(draw(context.settings.seed, "start", data.keys[eligible]), _SAMPLE)]
    people = classifiers.classified(data.take(sample))
    engines = [classifiers.parzen(classifiers.target(people, person, NOBODY)) for person in range(len(people))]
    strength = 1 + _STRENGTH_PER_POINT * np.minimum(people.histories.lengths, MOST_SCORED).sum()

    fixed = _FIXED_LOG_WEIGHT.get(context.settings.sharing)
    mean = np.append(np.zeros(features), fixed or 0.0)
    free = np.append(np.ones(features), fixed is None)
    move, work, going = np.zeros(features + 1), workspace(features + 1), True
    while going:
        value, gradient = 0.5 * float(strength * move @ move), strength * move
        for engine in engines:
            loss, slopes = engine.objective(mean + move)
            value, gradient = value + loss, gradient + free * slopes
        going = advance(work, move, value, gradient, _STEPS, 1e-3)
    found = np.exp(mean + move)
    return Start(found[:-1], float(found[-1]))
