"""The bandwidths and the weight that suit users as a whole. Each user's own fit starts there, and is held near."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context
from dwpz.models.parzen.recommender.classifiers import NOBODY, UserClassifiers
from dwpz.models.parzen.recommender.neighbours import strongest
from dwpz.models.parzen.users import FIXED_LOG_WEIGHTS
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.optimize import minimize

_STEPS = 12
# Soft accuracy gains a little from ever narrower kernels, so the prior against them has to grow with the sample.
_PRECISION_PER_POINT = 0.0005


@dataclass(frozen=True)
class SharedParameters:
    bandwidths: Annotated[np.ndarray, Array("features", "float64", "The bandwidths that suit users as a whole.")]
    weight: float  # of every other user

    @property
    def logarithms(self) -> np.ndarray:
        return log_parameters(self.bandwidths, np.zeros(0), self.weight)


def log_parameters(bandwidths: np.ndarray, weights: np.ndarray, rest_weight: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(np.concatenate([bandwidths, weights, [rest_weight]], dtype=np.float64))


def learn_shared(context: Context) -> SharedParameters:
    """Maximise a sample of users' soft accuracy, under a Gaussian prior. An incremental fit keeps its parent's."""
    features, config = context.shared("space").features.shape[1], context.config
    if context.parent is not None and len((before := context.parent.shared("parameters")).bandwidths) == features:
        return before
    panel, classifiers = context.panel, UserClassifiers(context)
    eligible = np.flatnonzero(context.shared("classes").background.sets.lengths)
    sample = eligible[strongest(draw(context.settings.seed, "start", panel.keys[eligible]), config.shared_sample)]
    users = classifiers.classified(panel.take(sample))
    engines = [classifiers.parzen(classifiers.target(users, person, NOBODY)) for person in range(len(sample))]
    precision = 1 + _PRECISION_PER_POINT * np.minimum(users.classes.lengths, config.most_left_out).sum()

    fixed = FIXED_LOG_WEIGHTS.get(context.settings.sharing)
    mean, free = np.append(np.zeros(features), fixed or 0.0), np.append(np.ones(features), fixed is None)

    def objective(move: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = 0.5 * float(precision * move @ move), precision * move
        for engine in engines:
            loss, slopes = engine.objective(mean + move)
            value, gradient = value + loss, gradient + free * slopes
        return value, gradient

    found = np.exp(mean + minimize(objective, np.zeros(features + 1), _STEPS, 1e-3)[0])
    return SharedParameters(found[:-1], float(found[-1]))
