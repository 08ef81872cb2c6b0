"""Item-to-item ridge regressions among the most popular items. Unlike counts, they discount items that say the same."""

import numpy as np

from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.counts import Similarity, scale_rows
from dwpz.numerics.algebra import RowArrays, arrays_of, column_counts
from dwpz.numerics.jit import kernel
from dwpz.numerics.rows import Rows

_PAIRS = 400_000_000  # bounds the time to count co-occurrence
_FEWEST_USERS = 5  # of an item that is regressed
_REACH = 24  # events


@kernel
def _add_pairs(rows: RowArrays, across: RowArrays, gram: np.ndarray) -> None:
    """The lower triangle of rows @ rows.T. The columns of `across`, which is the transpose, ascend."""
    for row in range(len(gram)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value, column = rows.values[entry], rows.columns[entry]
            for other in range(np.uint64(across.starts[column]), np.uint64(across.starts[column + 1])):
                if across.columns[other] > row:
                    break
                gram[row, np.uint32(across.columns[other])] += value * across.values[other]


@kernel
def _add_sequences(
    events: RowArrays, baskets: np.ndarray, decay: np.ndarray, onward: np.ndarray, gram: np.ndarray
) -> None:
    """Count pairs by how close they are: in `onward` from the earlier to the later, and in `gram` within a basket."""
    for person in range(len(events.starts) - 1):
        end = events.starts[person + 1]
        for earlier in range(events.starts[person], end):
            for later in range(earlier + 1, end if end < earlier + len(decay) else earlier + len(decay)):
                counts = gram if baskets[earlier] == baskets[later] else onward
                weight = events.values[earlier] * events.values[later] * decay[later - earlier]
                counts[events.columns[earlier], events.columns[later]] += weight


def _head(counts: np.ndarray, shuffle: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-counts - shuffle)[: min(most, np.count_nonzero(counts >= _FEWEST_USERS))]


def _inverse(lower: np.ndarray, penalty: float) -> np.ndarray:
    """Of the symmetric matrix with this lower triangle, plus the penalty."""
    from scipy.linalg import lapack

    # With many users the penalty grows too, which keeps near-twins within float32's reach.
    matrix = lower + np.diag(penalty * (1 + 1e-5 * lower.diagonal()))
    half = lapack.spotri(lapack.spotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
    np.fill_diagonal(half, half.diagonal() / 2)
    return half + half.T


def _largest(weights: np.ndarray, head: np.ndarray, width: int, config: RetrievalConfig) -> Rows:
    np.fill_diagonal(weights, 0)
    most, order = min(config.ridge_entries, len(head)), np.argsort(head)
    kept = np.argpartition(-np.abs(weights), most - 1, axis=1)[:, :most]
    values = np.take_along_axis(weights, kept, axis=1)
    return Rows.from_lengths(
        np.bincount(head, minlength=width) * most, head[kept[order]].ravel(), values[order].ravel(), width
    )


def ease(histories: Rows, shuffle: np.ndarray, config: RetrievalConfig) -> Similarity:
    """Steck's EASE, which regresses each item on the others."""
    width = histories.width
    head = _head(column_counts(histories), shuffle, config.ridge_items)
    if len(head) < 2:
        return Similarity(Rows.empty(width, width))
    damped = scale_rows(histories, (50 / (histories.lengths + 10)) ** 0.25).csr()[:, head]
    damped = damped[: max(np.searchsorted(np.cumsum(np.diff(damped.indptr) ** 2.0), _PAIRS), 1)]
    holders, gram = Rows.from_csr(damped.T.tocsr()), np.zeros((len(head), len(head)), np.float32)
    _add_pairs(arrays_of(holders), arrays_of(holders.transpose()), gram)
    inverse = _inverse(gram, config.ridge_penalty)
    return Similarity(_largest(inverse / -inverse.diagonal(), head, width, config))


def sequence_ridge(events: Rows, baskets: np.ndarray, shuffle: np.ndarray, config: RetrievalConfig) -> Similarity:
    """Regresses the next item on the decayed history. `events` are people by items in order of time."""
    width = events.width
    head = _head(column_counts(events), shuffle, config.ridge_items)
    if len(head) < 2:
        return Similarity(Rows.empty(width, width))
    places = np.full(width, -1, np.int32)
    places[head] = np.arange(len(head))
    kept = places[events.columns] >= 0
    sequences = Rows(events.starts, places[events.columns], events.values, len(head)).keep(kept)
    onward, gram = np.zeros((2, len(head), len(head)), np.float32)
    decay = (config.sequence_decay ** np.arange(_REACH) * (1 - np.arange(_REACH) / _REACH)).astype(np.float32)
    _add_sequences(arrays_of(sequences), baskets[kept], decay, onward, gram)
    gram += onward
    gram = gram + gram.T + np.diag(np.bincount(sequences.columns, sequences.values**2, len(head)).astype(np.float32))
    return Similarity(_largest(_inverse(gram, config.sequence_penalty) @ onward, head, width, config))
