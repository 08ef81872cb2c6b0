"""Each user's bandwidths and weights, by leave-one-out soft accuracy."""

import numpy as np

from dwpz.models.inputs import People, Sharing
from dwpz.models.parzen.engine import Prior
from dwpz.models.parzen.recommender.classes import LIKE
from dwpz.models.parzen.recommender.crowd import Classifiers
from dwpz.models.parzen.recommender.start import NOBODY, Start
from dwpz.models.results import Fits, Flag
from dwpz.numerics.rows import Rows

# Stopping much earlier predicts as well, but a half-finished search can leave the weights in the wrong order.
MAX_STEPS = 30
TOLERANCE = 3e-4
# Precisions of the Gaussian priors on the logarithms.
BANDWIDTH_STRENGTH = 4.0
WEIGHT_STRENGTH = 0.015
REST_STRENGTH = 0.1


def prior_for(start: Start, listed: int, listed_share: float, sharing: Sharing) -> Prior:
    """The rest start with about as much weight in all as the listed users, whom they would otherwise drown."""
    shared = start.parameters
    counts = [len(shared) - 1, listed, 1]
    strengths = [BANDWIDTH_STRENGTH, WEIGHT_STRENGTH, REST_STRENGTH if sharing == "learned" else np.inf]
    mean = np.append(shared, np.full(listed, shared[-1]))
    if sharing == "learned":
        mean[-1] += np.log(listed_share)
    return Prior(mean, np.repeat(strengths, counts))


def _flags(people: People, classes: Rows) -> np.ndarray:
    likes = np.bincount(classes.owners, classes.values == LIKE, len(classes))
    one_class = np.where((likes == 0) | (likes == classes.lengths), Flag.ONE_CLASS, 0)
    return np.where(people.histories.lengths < 2, Flag.FEW_RATINGS, one_class).astype(np.uint8)


def unfitted(people: People, classes: Rows, start: Start, stored_users: int) -> Fits:
    """The shared values for everyone."""
    count = len(people)
    return Fits(
        bandwidths=np.tile(start.bandwidths.astype(np.float32), (count, 1)),
        weights=Rows.empty(count, stored_users),
        rest_weight=np.full(count, start.weight, np.float32),
        flags=_flags(people, classes),
        accuracy=np.full(count, 0.5, np.float32),
        gain=np.zeros(count, np.float32),
        steps=np.zeros(count, np.int32),
    )


def optimise(classifiers: Classifiers, classified: People, fits: Fits, start: Start, sharing: Sharing) -> Rows:
    """Improve the unflagged rows of `fits` in place. Returns the listed weights."""
    features, max_steps = len(start.bandwidths), 0 if sharing == "prior" else MAX_STEPS
    able = np.flatnonzero(fits.flags == 0)
    lists = classifiers.sources(classified.take(able)) if sharing == "learned" else [NOBODY] * len(able)
    lengths, sources, weights = np.zeros(len(classified), np.int64), [NOBODY], [np.zeros(0)]
    for person, listed in zip(able.tolist(), lists, strict=True):
        target = classifiers.target(classified, person, listed)
        engine, prior = classifiers.parzen(target), prior_for(start, len(listed), classifiers.listed_share, sharing)
        parameters, fits.steps[person] = engine.fit(prior, max_steps, TOLERANCE)
        values, labels = np.exp(parameters), target.labels[target.scored]
        fits.bandwidths[person], fits.rest_weight[person] = values[:features], values[-1]
        lengths[person] = len(listed)
        sources.append(listed)
        weights.append(values[features:-1])
        together, alone = ((engine.left_out(parameters, alone) * labels).sum() / len(labels) for alone in (False, True))
        fits.accuracy[person], fits.gain[person] = together, together - alone
    return Rows.from_lengths(lengths, np.concatenate(sources), np.concatenate(weights), fits.weights.width)
