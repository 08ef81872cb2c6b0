"""Sorts the sets into families that follow one rule, so that opposed or noisy sets never blur each other's start.

A set's rule is a linear model of its labels on the most telling terms. It is its family's rule plus a deviation,
and the families follow a Chinese restaurant process. All of it is Gaussian, so each comparison is in closed form.
"""

import numpy as np
from scipy.special import gammaln

from dwpz.model.grouped.labelled import Labelled
from dwpz.model.grouped.scaling import Scaling
from dwpz.model.grouped.terms import Design, contrasts

# The prior weight of a new family in each sweep, where a set weighs 1. Mergers undo a generous start; nothing splits.
_OPENINGS = (20.0, 2.0, 0.2)
_CLOSE = 0.5  # how much of the stronger of two rules the other must hold
_DEVIATION = 0.02  # the share of a rule's variance that is the set's own
_CAUTION = 2.5  # standard errors taken off each term's signal, or pure noise would be sorted into families
_TERMS = 20
_MOST_FAMILIES = 24
_MOST_ROWS = 2_000  # of each set


def _examples(data: Labelled, scaling: Scaling, design: Design, member: int) -> tuple[np.ndarray, np.ndarray, float]:
    """One set's centred terms, its contrasts, and the share of the class contrasts that it has seen."""
    rows = data.rows_of(member)[:: -(-data.sizes[member] // _MOST_ROWS)]
    terms, labels = design.expand(scaling, data.values(rows)), contrasts(data, rows)
    return terms - terms.mean(axis=0), labels, (len(np.unique(data.labels[rows])) - 1) / (data.classes - 1)


def _messages(data: Labelled, scaling: Scaling, design: Design, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each set says of its family's rule, whose prior is made standard: a precision and a pull."""
    excess = scale = noise = np.full(len(design.kinds), 1e-9)
    for member in members:
        terms, labels, seen = _examples(data, scaling, design, member)
        squares = (terms**2).sum(axis=0)
        excess = excess + (((terms.T @ labels) ** 2).sum(axis=1) / (data.classes - 1) - seen * squares) / len(terms)
        scale = scale + squares * (squares / len(terms) + 0.1)
        noise = noise + 2 * seen * (squares / len(terms)) ** 2 / (data.classes - 1)
    excess = excess - _CAUTION * np.sqrt(noise)
    variances = np.maximum(excess / scale, 1e-6)
    kept = np.argsort(-excess, kind="stable")[:_TERMS]

    precisions, pulls = [], []
    for member in members:
        terms, labels, seen = _examples(data, scaling, design, member)
        terms = terms[:, kept] * np.sqrt(variances[kept])
        precisions.append(seen * terms.T @ terms)
        pulls.append(terms.T @ labels)
    blur = np.linalg.inv(np.eye(len(kept)) + _DEVIATION * np.array(precisions))
    return blur @ precisions, blur @ pulls


def _evidence(precisions: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    precisions = precisions + np.eye(precisions.shape[-1])
    fit = (pulls * np.linalg.solve(precisions, pulls)).sum(axis=(1, 2))
    return (fit - (pulls.shape[-1] - 1) * np.linalg.slogdet(precisions)[1]) / 2


def _seat(precisions: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """Move each set in turn to its most probable family, a few times over."""
    chosen, counts = np.full(len(pulls), -1), np.zeros(_MOST_FAMILIES)
    precision, pull = np.zeros((_MOST_FAMILIES, *precisions.shape[1:])), np.zeros((_MOST_FAMILIES, *pulls.shape[1:]))

    def move(member: int, sign: int) -> None:
        counts[chosen[member]] += sign
        precision[chosen[member]] += sign * precisions[member]
        pull[chosen[member]] += sign * pulls[member]

    for opening in _OPENINGS:
        for member in range(len(chosen)):
            if chosen[member] >= 0:
                move(member, -1)
            options = np.r_[np.flatnonzero(counts), np.flatnonzero(counts == 0)[:1]]
            joined = _evidence(precision[options] + precisions[member], pull[options] + pulls[member])
            gains = joined - _evidence(precision[options], pull[options])
            chosen[member] = options[np.argmax(gains + np.log(np.where(counts[options], counts[options], opening)))]
            move(member, 1)
    return chosen


def _next_merger(chosen: np.ndarray, precisions: np.ndarray, pulls: np.ndarray) -> tuple[int, int] | None:
    """Two families that cannot be told apart, or failing that, two whose rules are close enough to help each other."""
    names, counts = np.unique(chosen, return_counts=True)
    if len(names) < 2:
        return None
    precision, pull = (np.array([part[chosen == name].sum(axis=0) for name in names]) for part in (precisions, pulls))
    a, b = np.triu_indices(len(names), 1)
    apart = _evidence(precision, pull) + gammaln(counts) + np.log(_OPENINGS[-1])
    together = _evidence(precision[a] + precision[b], pull[a] + pull[b]) + np.log(_OPENINGS[-1])
    scores = together - apart[a] - apart[b] + gammaln(counts[a] + counts[b])
    if scores.max() < 0:
        rules = np.linalg.solve(precision + np.eye(precision.shape[1]), pull)
        overlaps = np.einsum("aic,bic->ab", rules, precision.sum(axis=0) @ rules)
        scores = overlaps[a, b] / np.maximum(overlaps[a, a], overlaps[b, b]).clip(1e-12) - _CLOSE
    best = np.argmax(scores)
    return (names[a[best]], names[b[best]]) if scores[best] >= 0 else None


def find_families(data: Labelled, scaling: Scaling, design: Design) -> np.ndarray:
    """(sets,) each set's family, numbered from 0, or -1 for a set with no rows."""
    members = np.argsort(-data.sizes, kind="stable")[: np.count_nonzero(data.sizes)]
    families = np.where(data.sizes > 0, 0, -1)
    if len(members) < 2 or data.classes < 2 or not len(design.kinds):
        return families
    precisions, pulls = _messages(data, scaling, design, members)
    chosen = _seat(precisions, pulls)
    while pair := _next_merger(chosen, precisions, pulls):
        chosen[chosen == pair[1]] = pair[0]
    families[members] = np.unique(chosen, return_inverse=True)[1]
    return families
