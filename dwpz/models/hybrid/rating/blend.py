"""Turns the base model and the Parzen sums into a calibrated probability of a like."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.rating.base.factorization import predicted
from dwpz.models.hybrid.rating.config import BlendConfig
from dwpz.models.hybrid.rating.kernel.correction import Raters, ResidualKernel
from dwpz.models.hybrid.rating.kernel.parameters import KernelPrior, UserParameters
from dwpz.models.hybrid.rating.kernel.sums import NEIGHBOUR_SHRINKAGE
from dwpz.models.hybrid.rating.network import GatedNetwork, Named, logistic, train
from dwpz.numerics.algebra import dots, row_sums
from dwpz.numerics.rows import Rows

SLOPE = 1.7  # of the logit by the label, in units of noise, if noise were Gaussian
BROAD_SHRINKAGE = 3.0
_RECENT = 10.0  # ratings: the scale of a sitting
_NOISE_CONFIDENCE = 8.0  # in the shared noise, in ratings' worth
_OFFSETS = ("constant", "unrated")  # the signals that are no evidence, and so are not scaled


@dataclass(frozen=True)
class BlendInputs:
    """What is known at some (person, item) pairs. The logit of a like is the sum of the signals, each times a gate."""

    sums: np.ndarray  # (pairs,) SUMS
    own_shrinkage: np.ndarray  # (pairs,)
    context: Named  # how much evidence there is, and of what kind
    signals: Named  # what it says
    scale: np.ndarray  # (pairs,): the same signal says more of a user who is easier to predict
    levels: Named  # (ratings,): each own rating's part in the signals that are the same for all items

    @property
    def scaled_signals(self) -> Named:
        return {name: signal if name in _OFFSETS else signal * self.scale for name, signal in self.signals.items()}


def _noise_and_levels(kernel: ResidualKernel, raters: Raters, like_at: float) -> tuple[np.ndarray, Named]:
    """The variance of each person's errors, and the parts of what their ratings say about how easily they like."""
    base, profiles, histories = kernel.base, raters.profiles, raters.profiles.histories
    ratings, residuals = histories.ratings, profiles.residuals.values
    lengths, liked = ratings.lengths, ratings.values >= np.float32(like_at)

    def repeated(by_person: np.ndarray) -> np.ndarray:
        return np.repeat(by_person, lengths)

    errors = residuals * (1 + np.add(*profiles.leverages(base, ratings)))  # about those of leaving each out
    noise = (row_sums(ratings, errors**2) + _NOISE_CONFIDENCE * base.factorization.noise) / (
        lengths + _NOISE_CONFIDENCE
    )
    chances = logistic(SLOPE * (profiles.labels.values - errors - base.scale.cut(like_at)) / repeated(np.sqrt(noise)))
    # The smoothed log odds of a like are 2 artanh(balance), which each rating shares in by its sign.
    balance = (2 * row_sums(ratings, liked) - lengths) / (lengths + 2)
    each = np.divide(np.arctanh(balance), balance, out=np.ones(len(balance)), where=balance != 0) / (lengths + 2)
    levels = {
        "own likes": np.where(liked, 1, -1) * repeated(each),
        "own unexpected likes": (liked - chances) / repeated(row_sums(ratings, chances * (1 - chances)) + 2),
    }
    if kernel.space.timed:
        recency = np.exp(-histories.ages() / _RECENT)
        levels["own recent"] = residuals * recency / repeated(row_sums(ratings, recency) + 3)
    return noise, levels


def _person_context(kernel: ResidualKernel, raters: Raters) -> Named:
    base, profiles = kernel.base, raters.profiles
    ratings = profiles.histories.ratings
    lengths, labels = ratings.lengths, profiles.labels.values
    centred = labels - np.repeat(row_sums(ratings, labels) / np.maximum(lengths, 1), lengths)

    def mean(values: np.ndarray) -> np.ndarray:
        return row_sums(ratings, values) / (lengths + 2)

    return {
        "log ratings": np.log(lengths + 2.0),
        "mean label": mean(labels),
        "log label variance": np.log((row_sums(ratings, centred**2) + 2) / (lengths + 3)),
        "mean popularity": mean(base.popularity[ratings.columns] - base.usual_popularity),
        "mean item bias": mean(base.factorization.items.bias[ratings.columns]),
    }


def blend_inputs(
    kernel: ResidualKernel, raters: Raters, parameters: UserParameters, prior: KernelPrior, asked: Rows, like_at: float
) -> BlendInputs:
    base, profiles, sums = kernel.base, raters.profiles, kernel.sums(raters, parameters, prior, asked)
    items, people, factors, cut = asked.columns, asked.owners, base.factorization.items, base.scale.cut(like_at)
    cold = base.counts[items] == 0
    shrinkage = np.exp(np.where(cold, prior.cold_log_shrinkage, prior.coefficients.own_log_shrinkage), dtype=np.float32)
    own_mass, their_mass = sums["own_mass"] + shrinkage, sums["neighbour_mass"] + sums["rest_mass"]

    # What is expected of this person before their ratings are read: from content alone, then with the item's ratings.
    from_content = base.content_bias[items] + profiles.prior[people, 0] - cut
    expected = predicted(asked, profiles.prior, factors) - cut
    personal = dots(asked, profiles.factors.mean - profiles.prior, factors.as_inputs.mean)
    signals = {
        "constant": np.ones(len(items), np.float32),
        "unrated": cold,  # items that get rated at all are better than their content says
        "content": from_content,
        "item ratings": expected - from_content,
        "own factors": personal,
        "own near": sums["own_sum"] / own_mass,
        "own shift": sums["own_shift"] / own_mass,
        "own bias shift": (sums["own_bias"] - sums["own_mass"] * factors.bias[items]) / own_mass,
        "own broad": sums["broad_sum"] / (sums["broad_mass"] + BROAD_SHRINKAGE),
        "neighbours": sums["neighbour_sum"] / (their_mass + NEIGHBOUR_SHRINKAGE),
    }
    noise, levels = _noise_and_levels(kernel, raters, like_at)
    signals |= {name: row_sums(profiles.labels, parts)[people] for name, parts in levels.items()}
    context = {name: values.astype(np.float32)[people] for name, values in _person_context(kernel, raters).items()}
    of_person, of_item = profiles.leverages(base, asked)
    context |= {
        "log user variance": np.log(of_person + 0.02),
        "log item variance": np.log(of_item + 0.02),
        "unrated": cold,
        "popularity": base.popularity[items],
        "log near mass": np.log(sums["own_mass"] / shrinkage + 0.03),
        "log broad mass": np.log(sums["broad_mass"] + 0.1),
        "log neighbours": np.log1p(sums["neighbour_count"]),
        "base prediction": expected + personal,
    }
    usual = base.factorization.noise
    scale = np.sqrt(0.5 * (usual + 1) / (noise[people] + usual * (of_person + of_item)), dtype=np.float32)
    return BlendInputs(sums, shrinkage, context, signals, scale, levels)


def train_blend(
    inputs: BlendInputs,
    liked: np.ndarray,
    importance: np.ndarray,
    prior: KernelPrior,
    noise: float,
    config: BlendConfig,
) -> GatedNetwork:
    """With no examples it is the corrected base model, read as a Gaussian."""
    shared, slope = prior.coefficients, SLOPE / np.sqrt(0.5 * (noise + 1))
    gains = {
        "content": 1.0,
        "item ratings": 1.0,
        "own factors": 1.0,
        "own near": shared.own_gain,
        "own shift": shared.own_gain * shared.taste_override,
        "own bias shift": 0.15,
        "own broad": 0.25,
        "neighbours": shared.neighbour_gain,
    }
    gates = {name: gain * slope for name, gain in gains.items()}
    return train(inputs.context, inputs.scaled_signals, liked, importance, gates, config, switch="unrated")
