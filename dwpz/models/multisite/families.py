"""Sorts the sets into families that follow one rule, so that opposed or noisy sets never blur each other's start.

A set's rule is a linear model of its labels on the most telling terms. It is its family's rule plus a deviation,
and the families follow a Chinese restaurant process. All of it is Gaussian, so each comparison is in closed form.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from dwpz.models.multisite.labelled import Labelled, runs_of
from dwpz.models.multisite.scaling import Scaled
from dwpz.models.multisite.screening import contrasts
from dwpz.models.multisite.terms import BEND, LINEAR, Design
from dwpz.numerics.jit import kernel

NEW_FAMILY = 0.2  # its prior weight, where a set weighs 1
_OPENINGS = (20.0, 2.0, NEW_FAMILY)  # that weight in each sweep: mergers undo a generous start, but nothing splits
_CLOSE = 0.5  # how much of the stronger of two rules the other must hold
_DEVIATION = 0.02  # the share of a rule's variance that is the set's own
_CAUTION = 2.5  # standard errors taken off each term's signal, or pure noise would be sorted into families
_TERMS = 24
_MOST_FAMILIES = 24
_MOST_ROWS, _ENOUGH_ROWS = 100_000, 200  # listened to in all, and from each set that has them


@kernel(reorder=True)
def _add_evidence(precisions: np.ndarray, pulls: np.ndarray, freedom: int, out: np.ndarray) -> None:
    """(pull' precision^-1 pull - freedom log det precision) / 2, by a Cholesky factorisation in place.

    The matrices are so small that calling LAPACK for each would take most of the time.
    """
    for group in range(len(out)):
        lower, pull = precisions[group], pulls[group]
        for i in range(len(lower)):
            for j in range(i + 1):
                rest = lower[i, j]
                for k in range(j):
                    rest -= lower[i, k] * lower[j, k]
                lower[i, j] = rest / lower[j, j] if j < i else math.sqrt(rest)
            out[group] -= freedom * math.log(lower[i, i])
            for c in range(pull.shape[1]):
                for k in range(i):
                    pull[i, c] -= lower[i, k] * pull[k, c]
                pull[i, c] /= lower[i, i]
                out[group] += pull[i, c] ** 2 / 2


@dataclass(frozen=True)
class _Messages:
    """What each set, or group of sets, says of its family's rule, whose prior is made standard."""

    precisions: np.ndarray  # (sets, terms, terms)
    pulls: np.ndarray  # (sets, terms, contrasts)
    freedom: int  # the number of classes less one

    def evidence(self) -> np.ndarray:
        out = np.zeros(len(self.pulls))
        _add_evidence(self.precisions + np.eye(self.pulls.shape[1]), self.pulls.copy(), self.freedom, out)
        return out

    def summed(self, members: np.ndarray) -> "_Messages":
        """For groups of sets, each a row of the (groups, sets) mask."""
        parts = (np.tensordot(members.astype(float), part, 1) for part in (self.precisions, self.pulls))
        return _Messages(next(parts), next(parts), self.freedom)

    def joined(self, these: np.ndarray, other: "_Messages", those: np.ndarray | int) -> "_Messages":
        precisions = self.precisions[these] + other.precisions[those]
        return _Messages(precisions, self.pulls[these] + other.pulls[those], self.freedom)


def _listen(data: Labelled, scaled: Scaled, design: Design) -> _Messages:
    """One message for each set that has rows."""
    rows = np.arange(len(data))
    rows = rows[rows % (data.sizes // max(_MOST_ROWS // data.set_count, _ENOUGH_ROWS) + 1)[data.sets] == 0]
    terms, labels, runs = design.expand(scaled.take(rows)).T, contrasts(data, rows), runs_of(data.sets[rows])
    firsts, sizes = [run.start for run in runs], np.array([run.stop - run.start for run in runs])
    terms -= np.repeat(np.add.reduceat(terms, firsts, axis=1) / sizes.astype(np.float32), sizes, axis=1)
    freedom = data.classes - 1
    seen = ((np.add.reduceat(data.one_hot(rows), firsts) > 0).sum(axis=1) - 1) / freedom
    pulls = np.array([terms[:, run] @ labels[run] for run in runs], np.float64)

    # Each term's prior variance is how much more it pulls than noise would.
    spreads = np.add.reduceat(terms**2, firsts, axis=1) / sizes
    excess = (1 / sizes) @ (pulls**2).sum(axis=2) / freedom - spreads @ seen
    noise, linear = 2 * spreads**2 @ seen / freedom, design.kinds == LINEAR
    diffuse = (excess[linear].sum() - _CAUTION * np.sqrt(noise[linear].sum())) / max(linear.sum(), 1)
    excess = np.maximum(excess - _CAUTION * np.sqrt(noise), diffuse * linear / 2)  # many faint features count together
    excess[design.kinds == BEND] *= design.bends[:, 1] > 1  # the first order nearly repeats the feature
    kept = np.argsort(-excess, kind="stable")[: min(_TERMS, np.count_nonzero(excess > 0))]
    scales = np.sqrt(excess[kept] / ((spreads * (spreads + 0.1)) @ sizes)[kept])[:, None]

    terms = terms[kept] * scales.astype(np.float64)
    precisions = seen[:, None, None] * np.array([terms[:, run] @ terms[:, run].T for run in runs])
    blur = np.linalg.inv(np.eye(len(kept)) + _DEVIATION * precisions)
    return _Messages(blur @ precisions, blur @ (pulls[:, kept] * scales), freedom)


def _seat(sets: _Messages, order: np.ndarray) -> np.ndarray:
    """Move each set in turn to its most probable family, a few times over."""
    chosen, counts, evidence = np.full(len(order), -1), np.zeros(_MOST_FAMILIES), np.zeros(_MOST_FAMILIES)
    families = sets.summed(np.zeros((_MOST_FAMILIES, len(order)), bool))

    def move(member: int, sign: int) -> None:
        counts[chosen[member]] += sign
        families.precisions[chosen[member]] += sign * sets.precisions[member]
        families.pulls[chosen[member]] += sign * sets.pulls[member]

    for opening in _OPENINGS:
        for member in order:
            if (left := chosen[member]) >= 0:
                move(member, -1)
                evidence[left] = _Messages(
                    families.precisions[[left]], families.pulls[[left]], sets.freedom
                ).evidence()[0]
            options = np.append(np.flatnonzero(counts), np.flatnonzero(counts == 0)[:1])
            joined = families.joined(options, sets, member).evidence()
            best = np.argmax(joined - evidence[options] + np.log(np.where(counts[options], counts[options], opening)))
            chosen[member], evidence[options[best]] = options[best], joined[best]
            move(member, 1)
    return chosen


def _next_merger(sets: _Messages, chosen: np.ndarray) -> tuple[int, int] | None:
    """Two families that cannot be told apart, or failing that, two whose rules are close enough to help each other."""
    names, counts = np.unique(chosen, return_counts=True)
    if len(names) < 2:
        return None
    families, (a, b) = sets.summed(names[:, None] == chosen), np.triu_indices(len(names), 1)
    apart = families.evidence() + gammaln(counts)
    together = families.joined(a, families, b).evidence() + gammaln(counts[a] + counts[b])
    scores = together - apart[a] - apart[b] - np.log(NEW_FAMILY)
    if scores.max() < 0:
        rules = np.linalg.solve(families.precisions + np.eye(families.precisions.shape[1]), families.pulls)
        overlaps = np.einsum("aic,bic->ab", rules, families.precisions.sum(axis=0) @ rules)
        scores = overlaps[a, b] / np.maximum(overlaps[a, a], overlaps[b, b]).clip(1e-12) - _CLOSE
    best = np.argmax(scores)
    return (names[a[best]], names[b[best]]) if scores[best] >= 0 else None


def find_families(data: Labelled, scaled: Scaled, design: Design) -> np.ndarray:
    """(sets,) each set's family, numbered from 0, or -1 for a set with no rows."""
    members, families = np.flatnonzero(data.sizes), np.where(data.sizes > 0, 0, -1)
    if len(members) < 2 or data.classes < 2:
        return families
    sets = _listen(data, scaled, design)
    if not sets.pulls.shape[1]:
        return families
    chosen = _seat(sets, np.argsort(-data.sizes[members], kind="stable"))
    while pair := _next_merger(sets, chosen):
        chosen[chosen == pair[1]] = pair[0]
    families[members] = np.unique(chosen, return_inverse=True)[1]
    return families
