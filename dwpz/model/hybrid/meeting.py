"""The chance that the next item a person meets is this one: the factor that turns p_like into a list's score."""

import numpy as np

from dwpz.model.hybrid import candidates as kind
from dwpz.model.hybrid.algebra import dots, row_sums
from dwpz.model.hybrid.blend import Reading
from dwpz.model.hybrid.candidates import Candidates
from dwpz.model.hybrid.network import Examples, Network, train
from dwpz.model.hybrid.profiles import Profiles
from dwpz.model.hybrid.start import Start
from dwpz.model.rows import Rows

_MISSES_KEPT = 0.3
HIDDEN = 16
FREEDOM = 0.2
STEPS = 70
VAN = 0.1
# Of the log chance, on a constant, the ridge's evidence, near items', kin's, popularity and the log of history's length.
_GATES = np.array([-5.0, 0.7, 0.3, 1.0, 0.3, -0.5])


def describe(
    start: Start, profiles: Profiles, found: Candidates, reading: Reading, logits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The network's context and signals. `logits` are of a like."""
    evidence, items, people, histories = found.evidence.T, found.items.columns, found.items.owners, profiles.labels
    mainstream = row_sums(histories, start.popularity[histories.columns]) / np.maximum(histories.lengths, 1)
    usual = np.float32(start.counts @ start.popularity / max(start.counts.sum(), 1))
    popularity = np.log1p(start.counts[items], dtype=np.float32) - usual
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
        np.where(histories.lengths > 0, mainstream - usual, 0)[people],
        logits,
    ]
    return np.vstack([signals[1:], np.array(more, np.float32), reading.context, reading.signals[1:4]]), signals


def train_meeting(
    described: tuple[np.ndarray, np.ndarray],
    items: Rows,
    wanted: Rows,
    unseen: Rows,
    log_like: np.ndarray,
    vanished: np.ndarray,
) -> Network:
    """Learn which candidates are among the `wanted`: those of the `unseen` items that were liked."""
    hits = np.isin(items.pair_keys, wanted.pair_keys)
    hidden = row_sums(unseen, ~vanished[unseen.columns])[items.owners]
    kept = np.flatnonzero((hidden > 0) & (hits | (np.random.default_rng(0).random(len(hits)) < _MISSES_KEPT)))
    # The rehearsal turns popular items into new ones far more often than life does.
    importance = (
        np.where(vanished[items.columns[kept]] & hits[kept], VAN, 1) / np.sqrt(np.minimum(hidden[kept], 20)) * 2
    )
    offsets = np.log(hidden[kept] / _MISSES_KEPT) + log_like[kept]
    context, signals = (np.ascontiguousarray(part[:, kept]) for part in described)
    examples = Examples(context, signals, offsets.astype(np.float32), hits[kept], importance.astype(np.float32))
    return train(examples, _GATES, HIDDEN, FREEDOM, STEPS)
