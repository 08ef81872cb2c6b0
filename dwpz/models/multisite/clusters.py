"""Sorts the sets into clusters that follow one rule, so that opposed or noisy sets never blur each other's base model.

A set's rule is a linear model of its labels on the most telling terms. It is its cluster's rule plus a deviation,
and the clusters follow a Chinese restaurant process. All of it is Gaussian, so each comparison is in closed form.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from dwpz.models.labelled.rows import LabelledRows, runs_of
from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.models.multisite.base_model.basis import CURVE, LINEAR, PolynomialBasis
from dwpz.models.multisite.base_model.screening import contrasts
from dwpz.numerics.jit import kernel

NEW_CLUSTER = 0.2  # its prior weight, where a set weighs 1
_OPENINGS = (20.0, 2.0, NEW_CLUSTER)  # that weight in each sweep: mergers undo a generous start, but nothing splits
_CLOSE = 0.5  # how much of the stronger of two rules the other must hold
_DEVIATION = 0.02  # the share of a rule's variance that is the set's own
_CAUTION = 2.5  # standard errors taken off each term's signal, or pure noise would be sorted into clusters
_TERMS = 24
_MOST_CLUSTERS = 24
_MOST_ROWS, _ENOUGH_ROWS = 100_000, 200  # to read in all, and from each set that has them


@kernel(reorder=True)
def _add_evidence(precisions: np.ndarray, scores: np.ndarray, freedom: int, out: np.ndarray) -> None:
    """(score' precision^-1 score - freedom log det precision) / 2, by a Cholesky factorisation in place.

    The matrices are so small that calling LAPACK for each would take most of the time.
    """
    for group in range(len(out)):
        lower, score = precisions[group], scores[group]
        for i in range(len(lower)):
            for j in range(i + 1):
                rest = lower[i, j]
                for k in range(j):
                    rest -= lower[i, k] * lower[j, k]
                lower[i, j] = rest / lower[j, j] if j < i else math.sqrt(rest)
            out[group] -= freedom * math.log(lower[i, i])
            for c in range(score.shape[1]):
                for k in range(i):
                    score[i, c] -= lower[i, k] * score[k, c]
                score[i, c] /= lower[i, i]
                out[group] += score[i, c] ** 2 / 2


@dataclass(frozen=True)
class _Statistics:
    """What each set, or group of sets, says of its cluster's rule, whose prior is made standard."""

    precisions: np.ndarray  # (sets, terms, terms)
    scores: np.ndarray  # (sets, terms, contrasts)
    freedom: int  # the number of classes less one

    def evidence(self) -> np.ndarray:
        out = np.zeros(len(self.scores))
        _add_evidence(self.precisions + np.eye(self.scores.shape[1]), self.scores.copy(), self.freedom, out)
        return out

    def summed(self, members: np.ndarray) -> "_Statistics":
        """For groups of sets, each a row of the (groups, sets) mask."""
        parts = (np.tensordot(members.astype(float), part, 1) for part in (self.precisions, self.scores))
        return _Statistics(next(parts), next(parts), self.freedom)

    def joined(self, these: np.ndarray, other: "_Statistics", those: np.ndarray | int) -> "_Statistics":
        precisions = self.precisions[these] + other.precisions[those]
        return _Statistics(precisions, self.scores[these] + other.scores[those], self.freedom)


def _statistics(data: LabelledRows, scaled: ScaledInputs, basis: PolynomialBasis) -> _Statistics:
    """For each set that has rows."""
    rows = np.arange(len(data))
    rows = rows[rows % (data.sizes // max(_MOST_ROWS // data.set_count, _ENOUGH_ROWS) + 1)[data.sets] == 0]
    terms, labels, runs = basis.expand(scaled.take(rows)).T, contrasts(data, rows), runs_of(data.sets[rows])
    firsts, sizes = [run.start for run in runs], np.array([run.stop - run.start for run in runs])
    terms -= np.repeat(np.add.reduceat(terms, firsts, axis=1) / sizes.astype(np.float32), sizes, axis=1)
    freedom = data.classes - 1
    seen = ((np.add.reduceat(data.one_hot(rows), firsts) > 0).sum(axis=1) - 1) / freedom
    scores = np.array([terms[:, run] @ labels[run] for run in runs], np.float64)

    # Each term's prior variance is how far its score exceeds that of noise.
    spreads = np.add.reduceat(terms**2, firsts, axis=1) / sizes
    excess = (1 / sizes) @ (scores**2).sum(axis=2) / freedom - spreads @ seen
    noise, linear = 2 * spreads**2 @ seen / freedom, basis.kinds == LINEAR
    diffuse = (excess[linear].sum() - _CAUTION * np.sqrt(noise[linear].sum())) / max(linear.sum(), 1)
    excess = np.maximum(excess - _CAUTION * np.sqrt(noise), diffuse * linear / 2)  # many faint features count together
    excess[basis.kinds == CURVE] *= basis.curves[:, 1] > 1  # the first order nearly repeats the feature
    excess[spreads.max(axis=1) < 1e-9] = 0  # a term that is constant within every set
    kept = np.argsort(-excess, kind="stable")[: min(_TERMS, np.count_nonzero(excess > 0))]
    scales = np.sqrt(excess[kept] / ((spreads * (spreads + 0.1)) @ sizes)[kept])[:, None]

    terms = terms[kept] * scales.astype(np.float64)
    precisions = seen[:, None, None] * np.array([terms[:, run] @ terms[:, run].T for run in runs])
    blur = np.linalg.inv(np.eye(len(kept)) + _DEVIATION * precisions)
    return _Statistics(blur @ precisions, blur @ (scores[:, kept] * scales), freedom)


def _assign(sets: _Statistics, order: np.ndarray) -> np.ndarray:
    """Move each set in turn to its most probable cluster, a few times over."""
    chosen, counts, evidence = np.full(len(order), -1), np.zeros(_MOST_CLUSTERS), np.zeros(_MOST_CLUSTERS)
    clusters = sets.summed(np.zeros((_MOST_CLUSTERS, len(order)), bool))

    def move(member: int, sign: int) -> None:
        counts[chosen[member]] += sign
        clusters.precisions[chosen[member]] += sign * sets.precisions[member]
        clusters.scores[chosen[member]] += sign * sets.scores[member]

    for opening in _OPENINGS:
        for member in order:
            if (left := chosen[member]) >= 0:
                move(member, -1)
                evidence[left] = _Statistics(
                    clusters.precisions[[left]], clusters.scores[[left]], sets.freedom
                ).evidence()[0]
            options = np.append(np.flatnonzero(counts), np.flatnonzero(counts == 0)[:1])
            joined = clusters.joined(options, sets, member).evidence()
            best = np.argmax(joined - evidence[options] + np.log(np.where(counts[options], counts[options], opening)))
            chosen[member], evidence[options[best]] = options[best], joined[best]
            move(member, 1)
    return chosen


def _next_merger(sets: _Statistics, chosen: np.ndarray) -> tuple[int, int] | None:
    """Two clusters that cannot be told apart, or failing that, two whose rules are close enough to help each other."""
    names, counts = np.unique(chosen, return_counts=True)
    if len(names) < 2:
        return None
    clusters, (a, b) = sets.summed(names[:, None] == chosen), np.triu_indices(len(names), 1)
    apart = clusters.evidence() + gammaln(counts)
    together = clusters.joined(a, clusters, b).evidence() + gammaln(counts[a] + counts[b])
    merits = together - apart[a] - apart[b] - np.log(NEW_CLUSTER)
    if merits.max() < 0:
        rules = np.linalg.solve(clusters.precisions + np.eye(clusters.precisions.shape[1]), clusters.scores)
        overlaps = np.einsum("aic,bic->ab", rules, clusters.precisions.sum(axis=0) @ rules)
        merits = overlaps[a, b] / np.maximum(overlaps[a, a], overlaps[b, b]).clip(1e-12) - _CLOSE
    best = np.argmax(merits)
    return (names[a[best]], names[b[best]]) if merits[best] >= 0 else None


def find_clusters(data: LabelledRows, scaled: ScaledInputs, basis: PolynomialBasis) -> np.ndarray:
    """(sets,) each set's cluster, numbered from 0, or -1 for a set with no rows."""
    members, clusters = np.flatnonzero(data.sizes), np.where(data.sizes > 0, 0, -1)
    if len(members) < 2 or data.classes < 2:
        return clusters
    sets = _statistics(data, scaled, basis)
    if not sets.scores.shape[1]:
        return clusters
    chosen = _assign(sets, np.argsort(-data.sizes[members], kind="stable"))
    while pair := _next_merger(sets, chosen):
        chosen[chosen == pair[1]] = pair[0]
    clusters[members] = np.unique(chosen, return_inverse=True)[1]
    return clusters
