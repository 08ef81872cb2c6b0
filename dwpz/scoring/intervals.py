"""Means over users, with bootstrap intervals."""

import numpy as np

from dwpz.scoring.metrics import Tally, ratio

RESAMPLES = 1000
MOST_LOTS = 2000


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
        return ratio(self._sum(np.nan_to_num(values)), self._sum(np.isfinite(values)))

    def means(self, tally: Tally) -> dict[str, np.ndarray]:
        """Like `mean`, for each metric that some user has."""
        means = {name: self.mean(values) for name, values in tally.metrics.items()}
        if tally.calibration is not None:
            weights, stated, happened = tally.calibration.transpose(1, 2, 0)
            gaps = sum(np.abs(self._sum(gap)) for gap in stated - happened)
            errors = ratio(np.asarray(gaps), self._sum(weights.sum(axis=0)))
            # Resampling adds noise, and so adds to every absolute gap. That bias is taken out.
            errors[1:] = np.maximum(errors[1:] - np.nanmedian(errors[1:]) + errors[0], 0)
            means["calibration_error"] = errors
        return {name: values for name, values in means.items() if np.isfinite(values[0])}

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return self._counts @ np.bincount(self._lots, values[self._users])


def interval(means: np.ndarray) -> list[float]:
    """The middle 95% of the resamples."""
    return np.nanpercentile(means[1:], [2.5, 97.5]).tolist()
