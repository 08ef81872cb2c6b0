"""Between a person's parameters and the Fits that the store keeps."""

import numpy as np

from dwpz.models.hybrid.blend import SLOPE
from dwpz.models.hybrid.correction import CORRECTION, REST_WEIGHT, SUMS
from dwpz.models.hybrid.network import logistic
from dwpz.models.hybrid.parzen import Parameters, Shared, expected_parameters
from dwpz.models.hybrid.profiles import Profiles
from dwpz.models.hybrid.ranking import Ranker
from dwpz.models.results import Fits, Flag
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows


def _flags(histories: Rows, like_at: float | None) -> np.ndarray:
    flags = np.where(histories.lengths < 2, Flag.FEW_RATINGS, 0)
    if like_at is not None:
        likes = row_sums(histories, histories.values >= np.float32(like_at))
        flags |= np.where((likes == 0) | (likes == histories.lengths), Flag.ONE_CLASS, 0)
    return flags.astype(np.uint8)


def _soft_accuracies(ranker: Ranker, profiles: Profiles, trials: Rows, corrections: np.ndarray) -> list[np.ndarray]:
    """Leave-one-out, of the corrected start and of the person's own average rating."""
    profiler, labels = ranker.parzen.profiler, profiles.labels
    cut, noise, owners = profiler.start.scale.cut(ranker.threshold), profiler.start.factors.noise, trials.owners
    truth = labels.values[np.searchsorted(labels.pair_keys, trials.pair_keys)]
    average = (row_sums(labels, labels.values)[owners] - truth) / labels.lengths[owners]
    margins = (truth - trials.values + corrections - cut) / np.sqrt(noise), average - cut
    right = (logistic(SLOPE * np.where(truth > cut, margin, -margin)) for margin in margins)
    return [row_sums(trials, chances) / np.maximum(trials.lengths, 1).astype(np.float32) for chances in right]


def as_fits(
    parameters: Parameters, flags: np.ndarray, accuracy: np.ndarray, gain: np.ndarray, steps: np.ndarray
) -> Fits:
    vectors = parameters.vectors
    return Fits(
        np.sqrt(0.5 * np.exp(-vectors[:, : parameters.blocks])).astype(np.float32),
        parameters.sources.with_values(np.exp(vectors[parameters.listed])),
        np.exp(vectors[:, REST_WEIGHT]).astype(np.float32),
        flags,
        accuracy,
        gain,
        steps,
    )


def parameters_of(fits: Fits, shared: Shared) -> Parameters:
    log_sharpness = np.log(0.5 / fits.bandwidths.astype(np.float64) ** 2)
    with np.errstate(divide="ignore"):
        parameters = Parameters.of(log_sharpness, fits.weights, np.log(fits.weights.values), shared.tail)
        parameters.vectors[:, REST_WEIGHT] = np.log(fits.rest_weight)
    return parameters


def fit_people(ranker: Ranker, profiles: Profiles, shared: Shared) -> Fits:
    parzen = ranker.parzen
    parameters = expected_parameters(shared, *parzen.nearest(profiles))
    asked, residuals = parzen.left_out(profiles)
    trials = asked.with_values(residuals)
    sums = np.empty((len(trials.columns), SUMS), np.float32)
    steps = parzen.personalise(profiles, parameters, shared, sums)
    accuracy, alone = _soft_accuracies(ranker, profiles, trials, sums[:, CORRECTION])
    return as_fits(parameters, _flags(profiles.people.histories, ranker.like_at), accuracy, accuracy - alone, steps)


def unfitted(histories: Rows, users: int, shared: Shared, like_at: float | None) -> Fits:
    """The shared bandwidths, and no listed source."""
    parameters = expected_parameters(shared, Rows.empty(len(histories), users), np.zeros((0, 2)))
    nothing = np.zeros(len(histories), np.float32)
    return as_fits(parameters, _flags(histories, like_at), nothing, nothing, nothing.astype(np.int32))
