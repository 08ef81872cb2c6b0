"""Logistic regression with Gaussian priors and an intercept for each set, by Newton's method.

scikit-learn's takes no offsets or per-term priors, and gives neither the evidence nor left-out scores.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dwpz.models.multisite.labelled import firsts_of, runs_of

_LONGEST_MOVE = 1.5  # root mean square change of the logits in one step
_SETTLED = 0.1
_MOST_STEPS = 25
_MOST_RECOIL = 20  # bounds how far leaving a unit out moves its logits, in multiples of the first-order move


@dataclass
class Logistic:
    """logit = offsets + terms @ slopes + intercepts[sets]. Each slope and intercept has a prior around 0."""

    terms: np.ndarray  # (rows, terms) fastest in column order; the products are taken at its precision
    hits: np.ndarray  # (rows,) bool
    weights: np.ndarray  # (rows,)
    sets: np.ndarray  # (rows,) ascending from 0, with none skipped
    offsets: np.ndarray  # (rows,)
    variances: np.ndarray  # (terms,)
    set_variance: float

    def __post_init__(self) -> None:
        self._firsts = firsts_of(self.sets)
        self.slopes, self.intercepts = np.zeros(self.terms.shape[1]), np.zeros(len(self._firsts))
        self.logits, self._weighted = self.offsets.astype(np.float64), np.empty_like(self.terms.T)

    def _by_set(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._firsts, axis=-1)

    def _step(self) -> bool:
        """One step, with the intercepts eliminated so that it is linear in the number of sets. True once settled."""
        chance = expit(self.logits)
        self._misses, self._curvature = self.weights * (self.hits - chance), self.weights * chance * (1 - chance)
        kind = self.terms.dtype
        weighted = np.multiply(self.terms.T, self._curvature.astype(kind), out=self._weighted)
        self._set_precision = self._by_set(self._curvature) + 1 / self.set_variance
        self._set_means = self._by_set(weighted).T / self._set_precision[:, None]
        precision = weighted @ self.terms - (self._set_means.T * self._set_precision) @ self._set_means
        self._covariance = np.linalg.inv(precision + np.diag(1 / self.variances))

        set_pull = self._by_set(self._misses) - self.intercepts / self.set_variance
        pull = self._misses.astype(kind) @ self.terms - self.slopes / self.variances - set_pull @ self._set_means
        slope_move = self._covariance @ pull
        set_move = set_pull / self._set_precision - self._set_means @ slope_move
        move = self.terms @ slope_move.astype(kind) + set_move[self.sets]
        length = _LONGEST_MOVE / max(np.sqrt(np.mean(move**2)), _LONGEST_MOVE)
        if np.abs(move).max() > 1:  # the curvature changes too little over a shorter step to overshoot
            before = self._cost(0, 0, 0)
            while length > 1e-3 and self._cost(length * move, length * slope_move, length * set_move) > before:
                length /= 2
        self.slopes += length * slope_move
        self.intercepts += length * set_move
        self.logits += length * move
        return bool(pull @ slope_move + set_pull**2 @ (1 / self._set_precision) < _SETTLED)

    def _cost(self, move: np.ndarray | float, slope_move: np.ndarray | float, set_move: np.ndarray | float) -> float:
        wrong = np.where(self.hits, -1.0, 1.0) * (self.logits + move)
        loss = self.weights @ (np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong))))
        slopes, intercepts = self.slopes + slope_move, self.intercepts + set_move
        return float(loss + (slopes**2 @ (1 / self.variances) + intercepts @ intercepts / self.set_variance) / 2)

    def solve(self, most_steps: int = _MOST_STEPS) -> "Logistic":
        for _ in range(most_steps):
            if self._step():
                break
        return self

    def learn_variances(self, kinds: np.ndarray, guesses: np.ndarray, set_guess: float) -> None:
        """One round of MacKay's evidence updates, with a variance for each kind of term. A guess counts as one term."""
        determined = 1 - np.diag(self._covariance) / self.variances
        squares, counts = (np.bincount(kinds, values, len(guesses)) for values in (self.slopes**2, determined))
        self.variances = ((squares + guesses) / (counts + 1))[kinds]
        doubt = 1 / self._set_precision + ((self._set_means @ self._covariance) * self._set_means).sum(axis=1)
        determined = 1 - doubt / self.set_variance
        self.set_variance = float((self.intercepts @ self.intercepts + set_guess) / (determined.sum() + 1))

    def evidence(self) -> float:
        """Laplace's approximation to the log probability of the labels."""
        narrowing = np.linalg.slogdet(self._covariance / self.variances)[1]
        return float((narrowing - np.log(self._set_precision * self.set_variance).sum()) / 2 - self._cost(0, 0, 0))

    def left_out(self, units: np.ndarray) -> np.ndarray:
        """Each row's logit had its unit been left out, by one Newton step. `units` ascend, each within a set."""
        kind, firsts = self.terms.dtype, firsts_of(units)
        centred = self.terms.T - self._set_means.T.astype(kind)[:, self.sets]
        reach, set_doubt = self._covariance.astype(kind) @ centred, 1 / self._set_precision[self.sets]
        if len(firsts) == len(units):
            doubt = np.einsum("ij,ij->j", reach, centred) + set_doubt
            return self.logits - doubt * self._misses / np.maximum(1 - doubt * self._curvature, 1 / _MOST_RECOIL)

        # The same, as a geometric series, so that the cost is linear in a unit's size.
        sizes, moves = np.diff(firsts, append=len(units)), np.zeros(len(units))
        for _ in range(_MOST_RECOIL):
            misses = (self._misses + self._curvature * moves).astype(kind)
            pulls = np.repeat(np.add.reduceat(centred * misses, firsts, axis=1), sizes, axis=1)
            set_pulls = np.repeat(np.add.reduceat(misses, firsts), sizes)
            before, moves = moves, np.einsum("ij,ij->j", reach, pulls) + set_doubt * set_pulls
            if np.abs(moves - before).max() < 1e-3:
                break
        return self.logits - moves

    def disagreement(self, columns: np.ndarray) -> tuple[float, float]:
        """Sums whose ratio estimates the variance between sets of the slopes of these columns."""
        excess = scale = 0.0
        for member, rows in enumerate(runs_of(self.sets)):
            terms = self.terms[rows, columns] - self._set_means[member, columns]
            information, pull = (terms.T * self._curvature[rows]) @ terms, self._misses[rows] @ terms
            excess += pull @ pull - self._misses[rows] ** 2 @ (terms**2).sum(axis=1)
            scale += (information**2).sum()
        return excess, scale

    def strength_variance(self, guess: float) -> float:
        """Between sets, of a factor on all the slopes. The guess has a standard error of about its own size."""
        scores = self.terms @ self.slopes.astype(self.terms.dtype) - (self._set_means @ self.slopes)[self.sets]
        information, pulls = self._by_set(self._curvature * scores**2), self._by_set(self._misses * scores)
        votes = (guess / (1 + guess * information)) ** 2 / 2
        return max(float((votes @ (pulls**2 - information) + guess) / (votes @ information**2 + 1)), 0.0)
