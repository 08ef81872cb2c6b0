"""Learns a family's kernel, with its sets standing in as targets."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from dwpz.models.multisite.correction import Cloud, Evidence, Kernel, minimise
from dwpz.models.multisite.likeness import Profiles
from dwpz.numerics.draws import draw

# Prior means and standard deviations: log mass, log gain, log trust, then the two numbers of the weight prior.
_MEANS = np.array([np.log(2.0), np.log(0.8), 0.0, 0.5, 1.0])
_SPREADS = np.array([1.2, 0.5, 0.15, 1.0, 1.5])
_BANDWIDTH_SPREAD = 0.7
_MOST_TARGETS = 128
_POINTS, _QUERIES = (3_600, 20_000, 4), (1_200, 4_000, 12)  # the least and most to sample, and one row in how many
_STEPS = 9
_CHANCE = 1.0  # nats that tuning gains on noise


@dataclass(frozen=True)
class Tuning:
    log_bandwidths: np.ndarray  # (features,)
    log_blend: np.ndarray  # (3,) as in Kernel
    welcome: float  # the logit of the weight of a source whose features are just like the target's
    wariness: float  # how fast that logit falls with their distance

    @staticmethod
    def of(parameters: np.ndarray) -> "Tuning":
        return Tuning(parameters[:-5], parameters[-5:-2], float(parameters[-2]), float(parameters[-1]))

    def weight_logits(self, distances: np.ndarray) -> np.ndarray:
        return self.welcome - self.wariness * distances


def first_guess(features: int) -> np.ndarray:
    """Distances grow as the root of the number of features, so the bandwidths do too."""
    return np.r_[np.full(features, np.log(0.35 * np.sqrt(features))), _MEANS]


def _budget(rows: int, all_rows: int, least: int, most: int, one_in: int) -> int:
    """A family's share of a sample."""
    return int(max(np.clip(all_rows / one_in, least, most) * rows / all_rows, least / 4))


def learn_tuning(evidence: Evidence, profiles: Profiles, rows: np.ndarray) -> tuple[Tuning, np.ndarray]:
    """The kernel for these rows, and by how many nats it improves on the start in each set."""
    data, features = evidence.data, evidence.points.shape[1]
    cloud = Cloud(evidence, *data.sample(rows, _budget(len(rows), len(data), *_POINTS), "cloud"))
    members = np.unique(data.sets[rows])
    members = members[np.argsort(draw(data.seed, "stand-ins", members) / data.sizes[members])[:_MOST_TARGETS]]
    queries = cloud.queries(rows[np.isin(data.sets[rows], members)], _budget(len(rows), len(data), *_QUERIES))
    distances, foreign = profiles.distances(queries.sets, cloud.sets), queries.sets[:, None] != cloud.sets

    def evaluate(parameters: np.ndarray) -> tuple[np.ndarray, Kernel, np.ndarray]:
        tuning = Tuning.of(parameters)
        logits = tuning.weight_logits(distances)
        kernel = Kernel(tuning.log_bandwidths, log_expit(logits) * foreign, tuning.log_blend)
        return *cloud.loss(kernel, queries), logits

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        losses, slopes, logits = evaluate(parameters)
        by_logit = slopes.log_weights * expit(-logits) * foreign
        by_prior = by_logit.sum(), -np.vdot(by_logit, distances)
        return queries.weights @ losses, np.concatenate([slopes.log_bandwidths, slopes.log_blend, by_prior])

    means, spreads = first_guess(features), np.r_[np.full(features, _BANDWIDTH_SPREAD), _SPREADS]
    parameters, _ = minimise(loss, means, spreads, _STEPS)
    start_losses = -queries.starts[np.arange(len(queries.labels)), queries.labels]
    gains = queries.weights * (start_losses - evaluate(parameters)[0])

    # Where the start is already right, the correction is only noise: it counts as far as it has proved itself.
    proof = gains.sum() - (((parameters - means) / spreads) ** 2).sum() / 2 - _CHANCE
    mass, gain, trust = (tuning := Tuning.of(parameters)).log_blend
    blend = np.array([mass, gain + max(log_expit(proof), -10), trust * expit(proof)])
    by_set = np.bincount(queries.sets[queries.targets], gains, data.set_count)
    return replace(tuning, log_blend=blend), expit(proof) * by_set
