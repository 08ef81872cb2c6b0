"""Each user's bandwidths and weights, by leave-one-out soft accuracy."""

import numpy as np

from dwpz.models.inputs import People, Sharing
from dwpz.models.parzen.engine import Prior
from dwpz.models.parzen.recommender.classifiers import NOBODY, UserClasses, UserClassifiers
from dwpz.models.parzen.recommender.shared import SharedParameters
from dwpz.models.parzen.users import flags_of
from dwpz.models.results import Fits
from dwpz.numerics.rows import Rows


def prior_for(classifiers: UserClassifiers, shared: SharedParameters, listed: int, sharing: Sharing) -> Prior:
    """The rest start with about as much weight in all as the listed users, whom they would otherwise drown."""
    config, logarithms = classifiers.config, shared.logarithms
    of_rest = config.rest_weight_precision if sharing == "learned" else np.inf
    precisions = [config.bandwidth_precision, config.weight_precision, of_rest]
    mean = np.append(logarithms, np.full(listed, logarithms[-1]))
    if sharing == "learned":
        mean[-1] += np.log(classifiers.listed_share)
    return Prior(mean, np.repeat(precisions, [len(shared.bandwidths), listed, 1]))


def unfitted(people: People, users: UserClasses, shared: SharedParameters, panel_users: int) -> Fits:
    """The shared values for everyone."""
    count = len(people)
    return Fits(
        bandwidths=np.tile(shared.bandwidths.astype(np.float32), (count, 1)),
        weights=Rows.empty(count, panel_users),
        rest_weight=np.full(count, shared.weight, np.float32),
        flags=flags_of(people.histories.lengths, users.classes),
        accuracy=np.full(count, 0.5, np.float32),
        gain=np.zeros(count, np.float32),
        steps=np.zeros(count, np.int32),
    )


def optimise(
    classifiers: UserClassifiers, users: UserClasses, fits: Fits, shared: SharedParameters, sharing: Sharing
) -> Rows:
    """Improve the unflagged rows of `fits` in place. Returns the listed weights."""
    config, features, able = classifiers.config, len(shared.bandwidths), np.flatnonzero(fits.flags == 0)
    lists = classifiers.sources(users.take(able)) if sharing == "learned" else [NOBODY] * len(able)
    lengths, sources, weights = np.zeros(len(fits.flags), np.int64), [NOBODY], [np.zeros(0)]
    for person, listed in zip(able.tolist(), lists, strict=True):
        target = classifiers.target(users, person, listed)
        engine, prior = classifiers.parzen(target), prior_for(classifiers, shared, len(listed), sharing)
        parameters, fits.steps[person] = engine.fit(prior, config.max_steps * (sharing != "prior"), config.tolerance)
        values, labels = np.exp(parameters), target.labels[target.scored]
        fits.bandwidths[person], fits.rest_weight[person] = values[:features], values[-1]
        lengths[person] = len(listed)
        sources.append(listed)
        weights.append(values[features:-1])
        together, alone = ((engine.left_out(parameters, alone) * labels).sum() / len(labels) for alone in (False, True))
        fits.accuracy[person], fits.gain[person] = together, together - alone
    return Rows.from_lengths(lengths, np.concatenate(sources), np.concatenate(weights), fits.weights.width)
