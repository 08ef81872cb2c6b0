"""Products of a sparse matrix with its own transpose, of which only a bounded part is ever held."""

import numpy as np

from dwpz.numerics.jit import kernel
from dwpz.numerics.rows import Rows


@kernel
def offer(scores: np.ndarray, names: np.ndarray, score: float, name: int) -> None:
    """Insert into a list kept best first, dropping its last. The caller has checked that `score` beats that."""
    slot = len(scores) - 1
    while slot > 0 and scores[slot - 1] < score:
        scores[slot], names[slot] = scores[slot - 1], names[slot - 1]
        slot -= 1
    scores[slot], names[slot] = score, name


@kernel
def _product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    across_starts: np.ndarray,
    across_columns: np.ndarray,
    across_values: np.ndarray,
    sums: np.ndarray,
    touched: np.ndarray,
    best: np.ndarray,
    names: np.ndarray,
) -> None:
    """With a row of `sums` for each row, fill it. With only one, keep each row's best in `best` and `names`."""
    for row in range(len(starts) - 1):
        into, count = sums[row % len(sums)], 0
        for entry in range(starts[row], starts[row + 1]):
            value, column = values[entry], columns[entry]
            for other in range(np.uint64(across_starts[column]), np.uint64(across_starts[column + 1])):
                name = np.uint32(across_columns[other])
                touched[count] = name
                count += into[name] == 0
                into[name] += value * across_values[other]
        for k in range(count if len(best) else 0):
            found = touched[k]
            if into[found] > best[row, -1] and found != row:
                offer(best[row], names[row], into[found], found)
            into[found] = 0


def _multiply(rows: Rows, sums: np.ndarray, best: np.ndarray) -> np.ndarray:
    across, names = rows.transpose(), np.zeros(best.shape, np.int32)
    both = rows.starts, rows.columns, rows.values, across.starts, across.columns, across.values
    _product(*both, sums, np.empty(len(rows) + 1, np.int32), best, names)
    return names


def gram(rows: Rows) -> np.ndarray:
    """rows @ rows.T, dense. All values are positive."""
    sums = np.zeros((len(rows), len(rows)), np.float32)
    _multiply(rows, sums, np.zeros((0, 1), np.float32))
    return sums


def strongest(rows: Rows, count: int) -> Rows:
    """The `count` largest entries in each row of rows @ rows.T, off its diagonal. All values are positive."""
    best = np.zeros((len(rows), count), np.float32)
    names = _multiply(rows, np.zeros((1, len(rows)), np.float32), best)
    return Rows.from_lengths((best > 0).sum(axis=1), names[best > 0], best[best > 0], len(rows))
