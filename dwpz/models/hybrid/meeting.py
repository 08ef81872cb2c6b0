"""The chance that the next item a person meets is this one: the factor that turns p_like into a list's score."""

from collections.abc import Sequence

import numpy as np

from dwpz.models.hybrid import candidates as kind
from dwpz.models.hybrid import correction
from dwpz.models.hybrid.blend import FORETOLD, OWN_NEAR, Reading
from dwpz.models.hybrid.candidates import Candidates
from dwpz.models.hybrid.network import Examples, Network, log_logistic, train
from dwpz.models.hybrid.profiles import Profiles
from dwpz.models.hybrid.start import Start
from dwpz.numerics.algebra import dots, row_sums
from dwpz.numerics.rows import Rows

_MISSES_KEPT = 0.3
_SATURATION = 80  # someone who meets many items cannot meet the likeliest ones more than once
_IMPORTANCE = 0.7  # one person's candidates are not independent
_VANISHED_HIT = 0.2  # a rehearsal turns popular items into new ones far more often than life does
# What each signal of `describe` is worth before any example is seen.
_GATES = np.array([-5.0, 0.4, 0.2, 0.4, 0.2, 0.5, 0.2, -0.5, 0, 0, 0, 0, 0, 0])


def describe(
    start: Start, profiles: Profiles, found: Candidates, reading: Reading, logits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The network's context and signals, each spread over about one unit. `logits` are of a like."""
    evidence, items, people, sums = found.evidence.T, found.items.columns, found.items.owners, reading.sums.T
    smooth, sharp = np.log(np.maximum(evidence[[kind.SMOOTH, kind.RIDGE]] / found.peaks[:, people], 0) + 0.05) + 1
    signals = np.array(
        [
            np.ones(len(items)),
            np.arcsinh(20 * evidence[kind.RIDGE]),
            sharp,
            smooth,
            np.log1p(4 * evidence[kind.NEAR]),
            np.sqrt(np.sqrt(evidence[kind.KIN])),
            np.log1p(start.counts[items], dtype=np.float32) - start.usual_popularity,
            np.log((profiles.labels.lengths + 2) / 30)[people],
            3 * np.sqrt(np.sqrt(evidence[kind.CLOSEST])) - 0.7,
            2 * dots(found.items, profiles.audience, start.audience) - 0.7,
            0.4 * np.clip(logits, -5, 5),
            0.3 * np.log(sums[correction.OWN_MASS] / reading.own_pull + 0.03),
            0.4 * np.log(sums[correction.BROAD_MASS] + 0.1),
            0.5 * np.log1p(sums[correction.LISTED_COUNT]) - 1,
        ],
        np.float32,
    )
    return np.vstack([signals[1:], reading.context, reading.signals[FORETOLD:OWN_NEAR]]), signals


def meeting_examples(
    context: np.ndarray,
    signals: np.ndarray,
    items: Rows,
    logits: np.ndarray,
    unseen: Rows,
    like_at: float,
    vanished: np.ndarray,
) -> Examples:
    """Which candidates are among the hidden likes. Offsets allow for how many were hidden, and for liking."""
    hits = np.isin(items.pair_keys, unseen.pair_keys[unseen.values >= np.float32(like_at)])
    hidden = row_sums(unseen, ~vanished[unseen.columns])[items.owners]
    kept = np.flatnonzero((hidden > 0) & (hits | (np.random.default_rng(0).random(len(hits)) < _MISSES_KEPT)))
    hits, hidden = hits[kept], hidden[kept]
    importance = _IMPORTANCE * np.where(vanished[items.columns[kept]] & hits, np.float32(_VANISHED_HIT), np.float32(1))
    offsets = np.log(hidden / (1 + hidden / _SATURATION) / _MISSES_KEPT) + log_logistic(logits[kept])
    return Examples(context.take(kept, axis=1), signals.take(kept, axis=1), offsets, hits, importance)


def train_meeting(examples: Sequence[Examples]) -> Network:
    return train(examples, _GATES, hidden=6, freedom=0.2, steps=100)
