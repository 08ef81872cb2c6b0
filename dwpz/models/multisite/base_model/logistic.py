"""Mixed logistic regression with Gaussian priors, by Newton's method.

scikit-learn's has no random effects, offsets or per-term priors, and gives neither the evidence nor left-out scores.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dwpz.models.labelled.rows import firsts_of, runs_of

_LONGEST_MOVE = 1.5  # root mean square change of the logits in one step
_SETTLED = 0.1
_MOST_STEPS = 25
_MOST_RECOIL = 20  # bounds how far leaving a unit out moves its logits, in multiples of the first-order move


@dataclass
class MixedLogistic:
    """logit = offsets + terms @ slopes + varying @ effects[set]. Slopes and effects have priors around 0."""

    terms: np.ndarray  # (rows, terms) float64
    hits: np.ndarray  # (rows,) bool
    weights: np.ndarray  # (rows,)
    offsets: np.ndarray  # (rows,)
    variances: np.ndarray  # (terms,) of the slopes
    sets: np.ndarray  # (rows,) ascending
    varying: np.ndarray  # (rows, effects) float64: what each set has its own slopes for
    covariance: np.ndarray  # (effects, effects) of those

    @staticmethod
    def fixed(terms: np.ndarray, hits: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> "MixedLogistic":
        """With no random effects, and standard normal priors."""
        one_set, nothing = np.zeros(len(hits), np.int64), np.zeros((len(hits), 0))
        return MixedLogistic(terms, hits, weights, offsets, np.ones(terms.shape[1]), one_set, nothing, np.eye(0))

    def __post_init__(self) -> None:
        self._runs, self._firsts = runs_of(self.sets), firsts_of(self.sets)
        self._sizes = np.diff(self._firsts, append=len(self.sets))
        self.slopes, self.effects = np.zeros(self.terms.shape[1]), np.zeros((len(self._runs), self.varying.shape[1]))
        self.logits = self.offsets.astype(np.float64)

    def vary(self, varying: np.ndarray, covariance: np.ndarray) -> None:
        """Add random effects, which start at 0. The new `covariance` is that of all."""
        self.varying, self.covariance = np.hstack([self.varying, varying]), covariance
        self.effects = np.pad(self.effects, [(0, 0), (0, varying.shape[1])])

    def _by_set(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.array([left[run].T @ right[run] for run in self._runs])

    def _within_sets(self, left: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        return np.concatenate([left[run] @ matrix for run, matrix in zip(self._runs, matrices, strict=True)])

    def _step(self) -> bool:
        """One step, with the effects eliminated so that it is linear in the number of sets. True once settled."""
        chance = expit(self.logits)
        self.misses, self.curvature = self.weights * (self.hits - chance), self.weights * chance * (1 - chance)
        root = np.sqrt(self.curvature)[:, None]
        terms, varying, self._effect_precision = self.terms * root, self.varying * root, np.linalg.inv(self.covariance)
        self._information, cross = self._by_set(varying, varying), self._by_set(varying, terms)
        self._effect_variance = np.linalg.inv(self._information + self._effect_precision)
        self._coupling = self._effect_variance @ cross  # how each set's effects give way to the slopes
        precision = terms.T @ terms - np.tensordot(cross, self._coupling, ((0, 1), (0, 1)))
        self._slope_variance = np.linalg.inv(precision + np.diag(1 / self.variances))

        set_gradient = np.add.reduceat(self.varying * self.misses[:, None], self._firsts)
        set_gradient -= self.effects @ self._effect_precision
        gradient = self.misses @ self.terms - self.slopes / self.variances - np.tensordot(set_gradient, self._coupling)
        slope_move, own_move = self._slope_variance @ gradient, np.matvec(self._effect_variance, set_gradient)
        set_move = own_move - self._coupling @ slope_move
        move = self.terms @ slope_move + np.vecdot(self.varying, np.repeat(set_move, self._sizes, axis=0))
        length = _LONGEST_MOVE / max(np.sqrt(np.mean(move**2)), _LONGEST_MOVE)
        if np.abs(move).max() > 1:  # the curvature changes too little over a shorter step to overshoot
            before = self._cost()
            while length > 1e-3 and self._cost(length * move, length * slope_move, length * set_move) > before:
                length /= 2
        self.slopes += length * slope_move
        self.effects += length * set_move
        self.logits += length * move
        return bool(gradient @ slope_move + np.vdot(set_gradient, own_move) < _SETTLED)

    def _cost(
        self, move: np.ndarray | float = 0, slope_move: np.ndarray | float = 0, set_move: np.ndarray | float = 0
    ) -> float:
        slopes, effects = self.slopes + slope_move, self.effects + set_move
        prior = slopes**2 @ (1 / self.variances) + np.vdot(effects @ self._effect_precision, effects)
        return float(self.weights @ log_losses(self.logits + move, self.hits) + prior / 2)

    def solve(self, most_steps: int = _MOST_STEPS) -> "MixedLogistic":
        for _ in range(most_steps):
            if self._step():
                break
        return self

    def learn_variances(self, kinds: np.ndarray, guesses: np.ndarray) -> None:
        """One round of MacKay's evidence updates, with a variance for each kind of term. A guess counts as one term."""
        determined = 1 - np.diag(self._slope_variance) / self.variances
        squares, counts = (np.bincount(kinds, values, len(guesses)) for values in (self.slopes**2, determined))
        self.variances = ((squares + guesses) / (counts + 1))[kinds]

    def learn_covariance(self, guess: np.ndarray, guess_sets: float, rounds: int) -> None:
        """Expectation maximisation on each set's quadratic likelihood. The guess counts as so many sets."""
        evidence = np.matvec(self._information + self._effect_precision, self.effects)
        unsure = np.tensordot(self._coupling @ self._slope_variance, self._coupling, ((0, 2), (0, 2)))
        for _ in range(rounds):
            variances = np.linalg.inv(self._information + np.linalg.inv(self.covariance))
            means = np.matvec(variances, evidence)
            scatter = means.T @ means + variances.sum(axis=0) + unsure + guess_sets * guess
            self.covariance = (scatter + scatter.T) / 2 / (len(means) + guess_sets)

    def evidence(self) -> float:
        """Laplace's approximation to the log probability of the labels."""
        narrowing = np.linalg.slogdet(self._slope_variance / self.variances)[1]
        narrowing += np.linalg.slogdet(self._effect_variance @ self._effect_precision)[1].sum()
        return float(narrowing / 2 - self._cost())

    def centred(self) -> np.ndarray:
        """(rows, terms) the terms, less what each set's effects would take over from them."""
        return self.terms - self._within_sets(self.varying, self._coupling)

    def left_out(self, units: np.ndarray) -> np.ndarray:
        """Each row's logit had its unit been left out, by one Newton step. `units` ascend, each within a set."""
        firsts, centred = firsts_of(units), self.centred()
        rows = np.hstack([centred, self.varying])
        reach = np.hstack([centred @ self._slope_variance, self._within_sets(self.varying, self._effect_variance)])
        if len(firsts) == len(units):
            variance = np.vecdot(reach, rows)
            return self.logits - variance * self.misses / np.maximum(1 - variance * self.curvature, 1 / _MOST_RECOIL)

        # The same, as a geometric series, so that the cost is linear in a unit's size.
        sizes, moves = np.diff(firsts, append=len(units)), np.zeros(len(units))
        for _ in range(_MOST_RECOIL):
            gradients = np.add.reduceat(rows * (self.misses + self.curvature * moves)[:, None], firsts)
            before, moves = moves, np.vecdot(reach, np.repeat(gradients, sizes, axis=0))
            if np.abs(moves - before).max() < 1e-3:
                break
        return self.logits - moves


def log_losses(logits: np.ndarray, hits: np.ndarray) -> np.ndarray:
    wrong = np.where(hits, -logits, logits)
    return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
