"""Learns a cluster's kernel, with its sets standing in as targets."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.special import expit, log_expit

from dwpz.models.multisite.kernel.correction import Correction, KernelParameters, ScoredRows, most_probable
from dwpz.models.multisite.similarity import SetProfiles
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw

# The prior mean and standard deviation of each parameter after the bandwidths.
_PRIORS = {
    "log mass": (np.log(2.0), 1.2),
    "log gain": (np.log(0.8), 0.5),
    "log trust": (0.0, 0.15),
    "weight logit": (0.5, 1.0),
    "weight decay": (1.0, 1.5),
}
_MEANS, _DEVIATIONS = np.array(list(_PRIORS.values())).T
_BANDWIDTH_DEVIATION = 0.7
_MOST_TARGETS = 128
_POINTS, _QUERIES = (3_600, 20_000, 4), (1_200, 4_000, 12)  # the least and most to sample, and one row in how many
_STEPS = 9
_CHANCE = 1.0  # nats that tuning gains on noise
_WORTH_ITS_COST = 2.0  # nats
LEAST_LOG_GAIN = -12.0
IDLE_LOG_GAIN = -9.0  # below this, predictions skip the sums


@dataclass(frozen=True)
class KernelTuning:
    log_bandwidths: Annotated[np.ndarray, Array("inputs", "float64", "The kernel's widths.")]
    log_blend: Annotated[np.ndarray, Array("3", "float64", "The prior mass, the gain and the trust.")]
    weight_logit: float  # of a source whose inputs are just like the target's
    weight_decay: float  # how fast that logit falls with their distance

    @staticmethod
    def of(parameters: np.ndarray) -> "KernelTuning":
        return KernelTuning(parameters[:-5], parameters[-5:-2], float(parameters[-2]), float(parameters[-1]))

    @staticmethod
    def first_guess(inputs: int) -> "KernelTuning":
        return KernelTuning.of(_prior_means(inputs))

    def weight_logits(self, distances: np.ndarray) -> np.ndarray:
        return self.weight_logit - self.weight_decay * distances


def _prior_means(inputs: int) -> np.ndarray:
    """Distances grow as the root of the number of inputs, so the bandwidths do too."""
    return np.r_[np.full(inputs, np.log(0.35 * np.sqrt(inputs))), _MEANS]


def _budget(rows: int, all_rows: int, least: int, most: int, one_in: int) -> int:
    """A cluster's share of a sample."""
    return int(max(np.clip(all_rows / one_in, least, most) * rows / all_rows, least / 4))


def learn_tuning(
    scored: ScoredRows, profiles: SetProfiles, rows: np.ndarray, most_points: int, may_idle: bool
) -> tuple[KernelTuning, np.ndarray]:
    """The kernel for these rows, and by how many nats it improves on the base model in each set."""
    data, inputs = scored.data, scored.data.inputs.shape[1]
    summed, stands_for = data.sample(min(_budget(len(rows), len(data), *_POINTS), most_points), "tuning", rows)
    correction, members = Correction(scored.kernel_rows(summed, stands_for)), data.sets[rows]
    members = members[np.r_[True, np.diff(members) > 0]]
    members = members[np.argsort(draw(data.seed, "stand-ins", members) / data.sizes[members])[:_MOST_TARGETS]]
    queries = scored.queries(rows[np.isin(data.sets[rows], members)], _budget(len(rows), len(data), *_QUERIES), summed)
    distances = profiles.take(queries.sets).distances(profiles.take(correction.sets))
    foreign = queries.sets[:, None] != correction.sets

    def evaluate(parameters: np.ndarray) -> tuple[np.ndarray, KernelParameters, np.ndarray]:
        tuning = KernelTuning.of(parameters)
        logits = tuning.weight_logits(distances)
        kernel = KernelParameters(tuning.log_bandwidths, log_expit(logits) * foreign, tuning.log_blend)
        return *correction.loss(kernel, queries), logits

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        losses, slopes, logits = evaluate(parameters)
        by_logit = slopes.log_weights * expit(-logits) * foreign
        by_prior = by_logit.sum(), -np.vdot(by_logit, distances)
        return queries.weights @ losses, np.concatenate([slopes.log_bandwidths, slopes.log_blend, by_prior])

    means, deviations = _prior_means(inputs), np.r_[np.full(inputs, _BANDWIDTH_DEVIATION), _DEVIATIONS]
    parameters = most_probable(loss, means, deviations, _STEPS)
    gains = queries.weights * (-queries.base[np.arange(len(queries.labels)), queries.labels] - evaluate(parameters)[0])

    # Where the base model is already right, the correction is only noise: it counts as far as it has proved itself.
    proof = gains.sum() - (((parameters - means) / deviations) ** 2).sum() / 2 - _CHANCE
    proof = -np.inf if may_idle and proof < _WORTH_ITS_COST else proof
    mass, gain, trust = (tuning := KernelTuning.of(parameters)).log_blend
    blend = np.array([mass, max(gain + log_expit(proof), LEAST_LOG_GAIN), trust * expit(proof)])
    by_set = np.bincount(queries.sets[queries.targets], gains, data.set_count)
    return replace(tuning, log_blend=blend), expit(proof) * by_set
