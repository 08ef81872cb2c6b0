"""Area under the ROC curve, for many people at once."""

import numpy as np


def auc_by_row(starts: np.ndarray, scores: np.ndarray, liked: np.ndarray) -> np.ndarray:
    """(rows,) the chance that a row's liked entry outscores one that is not liked; a tie counts half.

    Row r holds the entries from starts[r] up to starts[r + 1]. A row that lacks either class gets NaN.
    """
    lengths = np.diff(starts)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    order = np.lexsort((scores, owners))
    scores, liked = scores[order], np.asarray(liked, bool)[order]

    opens_tie = np.ones(len(scores), bool)
    opens_tie[1:] = (scores[1:] != scores[:-1]) | (owners[1:] != owners[:-1])
    edges = np.append(np.flatnonzero(opens_tie), len(scores))
    middles = (edges[:-1] + edges[1:] - 1) / 2
    beaten = middles[np.cumsum(opens_tie) - 1] - starts[owners]

    likes = np.bincount(owners[liked], minlength=len(lengths))
    wins = np.bincount(owners[liked], beaten[liked], len(lengths)) - likes * (likes - 1) / 2
    pairs = likes * (lengths - likes)
    return np.divide(wins, pairs, out=np.full(len(lengths), np.nan), where=pairs > 0)
