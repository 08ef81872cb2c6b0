"""Turns the start and the Parzen sums into a calibrated probability of a like."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid import correction
from dwpz.models.hybrid.network import Examples, Network, train
from dwpz.models.hybrid.parzen import Parzen, Shared
from dwpz.models.hybrid.profiles import Profiles
from dwpz.numerics.algebra import dots, row_sums
from dwpz.numerics.rows import Rows

# Rows of the signals. The logit of a like is their sum, each times a gate.
CONSTANT, FORETOLD, RATED, OWN_FACTORS, OWN_NEAR, OWN_BROAD, CROWD, OWN_SHIFT, UNRATED = range(9)
_SIGNALS, _INPUTS = 9, 12
SLOPE = 1.7  # of the logit by the label, in units of noise, if noise were Gaussian
BROAD_PULL = 3.0


@dataclass(frozen=True)
class Reading:
    """The model's inputs at some (person, item) pairs."""

    sums: np.ndarray  # (pairs, SUMS)
    own_pull: np.ndarray  # (pairs,)
    context: np.ndarray  # (inputs, pairs) float32: how much evidence there is, and of what kind
    signals: np.ndarray  # (signals, pairs) float32: what it says


def read(parzen: Parzen, profiles: Profiles, shared: Shared, asked: Rows, sums: np.ndarray, like_at: float) -> Reading:
    profiler, start, histories = parzen.profiler, parzen.profiler.start, profiles.people.histories
    items, people, column = asked.columns, asked.owners, sums.T
    counts, lengths = start.counts[items], histories.lengths
    own_pull = np.where(counts > 0, np.exp(shared.tail[correction.OWN_PULL]), shared.cold_pull)
    crowd_mass = column[correction.LISTED_MASS] + column[correction.REST_MASS]

    # What is expected of this person before their ratings are read: from content alone, then with the item's ratings.
    foretold = start.foretold[items, 0] + profiles.prior[people, 0] - start.scale.cut(like_at)
    expected = profiler.expected(asked, profiles.prior) - start.scale.cut(like_at)
    personal = dots(asked, profiles.factors.mean - profiles.prior, profiler.partner.mean)
    signals = [
        np.ones(len(items)),
        foretold,
        expected - foretold,
        personal,
        column[correction.OWN_SUM] / (column[correction.OWN_MASS] + own_pull),
        column[correction.BROAD_SUM] / (column[correction.BROAD_MASS] + BROAD_PULL),
        column[correction.CROWD_SUM] / (crowd_mass + correction.CROWD_PULL),
        column[correction.OWN_SHIFT] / (column[correction.OWN_MASS] + own_pull),
        counts == 0,  # those that get rated at all are better than their content says
    ]

    likes = row_sums(histories, histories.values >= np.float32(like_at))
    scatter = row_sums(profiles.residuals, profiles.residuals.values**2) + 3 * start.factors.noise
    by_person = np.array(
        [
            np.log(lengths + 2.0),
            np.log((likes + 1) / (lengths - likes + 1)),
            row_sums(histories, profiles.labels.values) / (lengths + 2),
            np.log(scatter / (profiles.residuals.lengths + 3)),
            row_sums(histories, start.popularity[histories.columns] - start.usual_popularity) / (lengths + 2),
            row_sums(histories, profiler.quality[histories.columns]) / (lengths + 2),
        ],
        np.float32,
    )
    context = [
        *by_person[:, people],
        counts == 0,
        start.popularity[items],
        np.log(column[correction.OWN_MASS] / own_pull + 0.03),
        np.log(column[correction.BROAD_MASS] + 0.1),
        np.log1p(column[correction.LISTED_COUNT]),
        expected + personal,
    ]
    return Reading(sums, own_pull, np.array(context, np.float32), np.array(signals, np.float32))


def blend_examples(reading: Reading, asked: Rows, like_at: float) -> Examples:
    importance = np.minimum(2, (6 / asked.lengths[asked.owners]) ** 0.5)  # so that heavy users do not decide everything
    liked = asked.values >= np.float32(like_at)
    return Examples(
        reading.context, reading.signals, np.zeros(len(liked), np.float32), liked, importance.astype(np.float32)
    )


def train_blend(examples: Sequence[Examples], shared: Shared, noise: float) -> Network:
    """With no examples it is the corrected start, read as a Gaussian."""
    own, crowd, overrule = shared.tail[[correction.OWN_GAIN, correction.CROWD_GAIN, correction.OVERRULE]]
    gates = np.array([0, 1, 1, 1, own, 0, crowd, own * overrule, 0]) * SLOPE / np.sqrt(0.5 * (noise + 1))
    return train(examples, gates, hidden=8, freedom=0.25, steps=80)


def certain_blend() -> Network:
    """For clicks, where whatever is met is liked."""
    second = np.zeros((_SIGNALS, 1), np.float32)
    second[CONSTANT] = 30
    return Network(np.zeros(1, np.float32), np.ones(1, np.float32), np.zeros((0, _INPUTS + 1), np.float32), second)
