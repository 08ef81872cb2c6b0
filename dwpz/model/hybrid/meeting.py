"""The chance that the next item a person meets is this one: the factor that turns p_like into a list's score."""

from collections.abc import Sequence

import numpy as np

from dwpz.model.hybrid import candidates as kind
from dwpz.model.hybrid.algebra import dots, row_sums
from dwpz.model.hybrid.blend import Reading
from dwpz.model.hybrid.candidates import Candidates
from dwpz.model.hybrid.network import Examples, Network, log_logistic, train
from dwpz.model.hybrid.profiles import Profiles
from dwpz.model.hybrid.start import Start
from dwpz.model.rows import Rows

_MISSES_KEPT = 0.3
HIDDEN = 12
FREEDOM = 0.2
STEPS = 70
_VANISHED_HIT = 0.1  # a rehearsal turns popular items into new ones far more often than life does
# Of the log chance, on a constant, the ridge's evidence, near items', kin's, popularity and the log of history's length.
_GATES = np.array([-5.0, 0.7, 0.3, 1.0, 0.3, -0.5])


def describe(
    start: Start, profiles: Profiles, found: Candidates, reading: Reading, logits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The network's context and signals. `logits` are of a like."""
    evidence, items, people, histories = found.evidence.T, found.items.columns, found.items.owners, profiles.labels
    popularity = np.log1p(start.counts[items], dtype=np.float32) - start.usual_popularity
    signals = np.array(
        [
            np.ones(len(items)),
            np.arcsinh(20 * evidence[kind.RIDGE]),
            np.log1p(4 * evidence[kind.NEAR]),
            np.sqrt(np.sqrt(evidence[kind.KIN])),
            popularity,
            np.log((histories.lengths + 2) / 30)[people],
        ],
        np.float32,
    )
    more = [
        np.sqrt(np.sqrt(evidence[kind.CLOSEST])),
        dots(found.items, profiles.audience, start.audience),
        logits,
    ]
    return np.vstack([signals[1:], np.array(more, np.float32), reading.context, reading.signals[1:4]]), signals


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
    importance = 2 / np.sqrt(np.minimum(hidden[kept], 20))
    importance[vanished[items.columns[kept]] & hits[kept]] *= _VANISHED_HIT
    offsets = np.log(hidden[kept] / _MISSES_KEPT) + log_logistic(logits[kept])
    return Examples(context.take(kept, axis=1), signals.take(kept, axis=1), offsets, hits[kept], importance)


def train_meeting(examples: Sequence[Examples]) -> Network:
    return train(examples, _GATES, hidden=HIDDEN, freedom=FREEDOM, steps=STEPS)
