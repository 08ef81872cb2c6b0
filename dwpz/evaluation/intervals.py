"""Means over users, with bootstrap intervals."""

import numpy as np
from scipy.special import ndtri, stdtrit

from dwpz.evaluation.metrics import Tally, ratio

RESAMPLES = 1000
MOST_LOTS = 2000
LEAST_USERS = 3  # fewer give no interval


class Bootstrap:
    """Resamples the same users for every system, so that differences between systems are paired.

    Past 2,000 users, they are dealt at random into 2,000 lots, which are resampled whole. Users are independent, so
    the variance is the same, and the cost no longer grows with users times resamples.
    """

    def __init__(self, users: np.ndarray, seed: int) -> None:
        random = np.random.default_rng(seed % 2**64)
        self._users = users
        self._lots = random.permutation(len(users)) % MOST_LOTS
        lots = min(len(users), MOST_LOTS)
        resamples = random.multinomial(lots, np.full(lots, 1 / lots), RESAMPLES)
        self._counts = np.vstack([np.ones(lots), resamples])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(1 + RESAMPLES,) the mean over the users who have a value, and then the same in each resample."""
        users = self._sum(np.isfinite(values))
        means = ratio(self._sum(np.nan_to_num(values)), users)
        return _widened(means, means[0], users[0])

    def means(self, tally: Tally) -> dict[str, np.ndarray]:
        """Like `mean`, for each metric that some user has."""
        means = {name: self.mean(values) for name, values in tally.metrics.items()}
        if tally.calibration is not None:
            weights, stated, happened = tally.calibration.transpose(1, 2, 0)
            gaps = sum(np.abs(self._sum(gap)) for gap in stated - happened)
            errors = ratio(np.asarray(gaps), self._sum(weights.sum(axis=0)))
            # Resampling adds noise, and so adds to every absolute gap. Centring on the median takes that bias out.
            means["calibration_error"] = _widened(errors, np.median(errors), len(self._users))
        return {name: values for name, values in means.items() if np.isfinite(values[0])}

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return self._counts @ np.bincount(self._lots, values[self._users])


def intervals(means: dict[str, np.ndarray]) -> dict[str, list[float]]:
    """The middle 95% of the resamples, for each metric that enough users have."""
    return {
        name: np.nanpercentile(values[1:], [2.5, 97.5]).tolist()
        for name, values in means.items()
        if np.isfinite(values[1:]).any()
    }


def _widened(means: np.ndarray, centre: float, users: float) -> np.ndarray:
    """Resampling a few users understates their spread. Student's correction is under 2% from 100 users on."""
    factor = np.sqrt(users / (users - 1)) * stdtrit(users - 1, 0.975) / ndtri(0.975) if users >= LEAST_USERS else np.nan
    return np.append(means[0], means[0] + factor * (means[1:] - centre))
