"""Each set's accuracy, with how much each of its rows sways it: the influence that gives the intervals."""

from dataclasses import dataclass

import numpy as np

from dwpz.evaluation.metrics import BINS, LEAST_PROBABILITY, ratio


@dataclass(frozen=True)
class HiddenRows:
    sets: np.ndarray  # (rows,) from 0, with none skipped
    units: np.ndarray  # (rows,) from 0: the rows of a unit are not independent
    labels: np.ndarray  # (rows,)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.sets)


@dataclass(frozen=True)
class Estimate:
    """A figure's error is about the sum of its rows' influences, so its variance is that of the sum."""

    values: np.ndarray  # (sets,) or (parts,) NaN where it is undefined
    influence: np.ndarray  # (rows,)
    support: np.ndarray  # like `values`: the rows that it rests on; for AUC, those of the rarer class


def class_shares(sets: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(sets, classes) each set's own share of each class, counting one more row of each."""
    counts = np.bincount(sets * np.int64(shape[1]) + labels, minlength=shape[0] * shape[1]).reshape(shape) + 1
    return counts / counts.sum(axis=1, keepdims=True)


def score_sets(rows: HiddenRows, probabilities: np.ndarray) -> dict[str, Estimate]:
    truth = probabilities[np.arange(len(rows.labels)), rows.labels]
    by_row = {
        "log_loss": -np.log(np.maximum(truth, LEAST_PROBABILITY)),
        "soft_accuracy": truth,
        "accuracy": (probabilities.argmax(axis=1) == rows.labels).astype(np.float64),
    }
    return {"auc": _mean_auc(rows, probabilities)} | {name: _mean(rows, values) for name, values in by_row.items()}


def _influence(values: np.ndarray, means: np.ndarray, sets: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """On a mean of `counts` values. A value that is alone shows no spread, so it is compared with other sets'."""
    centres = np.where(counts > 1, means[sets], np.nanmean(means) if np.isfinite(means).any() else np.nan)
    return np.nan_to_num((values - centres) / np.sqrt(counts * np.maximum(counts - 1, 1)))


def _mean(rows: HiddenRows, values: np.ndarray) -> Estimate:
    means = np.bincount(rows.sets, values) / rows.sizes
    return Estimate(means, _influence(values, means, rows.sets, rows.sizes[rows.sets]), rows.sizes)


def _auc(rows: HiddenRows, scores: np.ndarray, hits: np.ndarray) -> Estimate:
    """DeLong's: a row's placement is the share of the other class that it is in order with. A tie counts half."""
    sets, ranks = rows.sets, np.unique(scores, return_inverse=True)[1]
    keys, placements = sets * np.int64(len(sets)) + ranks, np.empty(len(sets))
    counts = np.bincount(2 * sets + hits, minlength=2 * len(rows.sizes)).reshape(-1, 2)
    for side in (False, True):
        mine, others = hits == side, np.sort(keys[hits != side])
        below = sum(np.searchsorted(others, keys[mine], end) for end in ("left", "right")) / 2
        share = ratio(below - np.searchsorted(others, keys[mine] - ranks[mine]), counts[sets[mine], 1 - side])
        placements[mine] = share if side else 1 - share
    values = ratio(np.bincount(sets[hits], placements[hits], len(counts)), counts[:, 1])
    return Estimate(values, _influence(placements, values, sets, counts[sets, hits.astype(int)]), counts.min(axis=1))


def _mean_auc(rows: HiddenRows, probabilities: np.ndarray) -> Estimate:
    """Over the classes that a set has, each against the rest."""
    classes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    each = [_auc(rows, probabilities[:, label], rows.labels == label) for label in classes]
    defined = np.sum([np.isfinite(one.values) for one in each], axis=0)
    influence = np.sum([one.influence for one in each], axis=0) / np.maximum(defined, 1)[rows.sets]
    values = ratio(np.nansum([one.values for one in each], axis=0), defined)
    return Estimate(values, influence, np.max([one.support for one in each], axis=0))


def over_parts(estimate: Estimate, rows: HiddenRows, parts: np.ndarray) -> Estimate:
    """The mean over the sets in each part. `parts` gives each set's, from 0."""
    defined = np.bincount(parts, np.isfinite(estimate.values))
    values = ratio(np.bincount(parts, np.nan_to_num(estimate.values)), defined)
    influence = estimate.influence / np.maximum(defined, 1)[parts[rows.sets]]
    return Estimate(values, influence, np.bincount(parts, estimate.support))


def calibration(rows: HiddenRows, probabilities: np.ndarray, parts: np.ndarray) -> tuple[Estimate, np.ndarray]:
    """Each part's error, and its (3, BINS) sums of weight, of chances and of outcomes. Every set counts equally.

    With two classes it is that of the second, and with more that of the likeliest.
    """
    chosen = np.ones(len(rows.sets), int) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    stated, happened, part = probabilities[np.arange(len(chosen)), chosen], rows.labels == chosen, parts[rows.sets]
    weights = 1 / (rows.sizes * np.bincount(parts)[parts])[rows.sets]
    cells = part * BINS + np.minimum((stated * BINS).astype(np.int64), BINS - 1)
    sums = np.array([np.bincount(cells, weights * each, (parts.max() + 1) * BINS) for each in (1, stated, happened)])
    signed = np.where(sums[1] < sums[2], -1, 1)[cells] * (stated - happened)
    errors = np.bincount(part, weights * signed)
    estimate = Estimate(errors, weights * (signed - errors[part]), np.bincount(part))
    return estimate, sums.reshape(3, -1, BINS).transpose(1, 0, 2)
