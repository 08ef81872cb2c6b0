"""A categorical column becomes one column of 0 and 1 for each of its common categories."""

import numpy as np

_MOST = 64


def common_categories(codes: np.ndarray) -> np.ndarray:
    """Commonest first, from each row's category number, or -1 for a gap. A category met once can teach nothing."""
    counts = np.bincount(codes[codes >= 0])
    return np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts > 1), _MOST)]


def indicators(codes: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """A gap, or a rare or new category, is 0 throughout. There is always a column, to hold the feature's bandwidth."""
    return codes[:, None] == categories if len(categories) else np.zeros((len(codes), 1), bool)
