"""Which ratings each protocol hides: a mask over the entries of `data.ratings`.

Every draw is a hash of the seed and the ids, so a split does not depend on row order.
"""

from typing import Literal

import numpy as np

from dwpz.evaluation.baselines import popularity
from dwpz.models.inputs import Dataset
from dwpz.numerics.draws import draw

Protocol = Literal["warm", "few", "cold", "time", "paper"]

HIDDEN_SHARE = 0.2
FEW_USERS_SHARE = 0.3
FEW_RATINGS = 10
FEW_ROWS = 20
FEW_TURNS = 4


def warm(data: Dataset, seed: int) -> np.ndarray:
    """A fifth of each user's ratings, but never their last one."""
    owners, lengths = data.ratings.owners, data.ratings.lengths
    return _places(owners, _entry_draws(data, seed)) < _fifth(lengths, data.user_keys, seed)[owners]


def few(data: Dataset, seed: int) -> np.ndarray:
    """All but ten of the ratings of 30% of the users."""
    owners = data.ratings.owners
    chosen = _lowest(draw(seed, "few users", data.user_keys), data.ratings.lengths > FEW_RATINGS, FEW_USERS_SHARE)
    return chosen[owners] & (_places(owners, _entry_draws(data, seed)) >= FEW_RATINGS)


def cold(data: Dataset, seed: int) -> np.ndarray:
    """Every rating of a fifth of the rated items."""
    rated = popularity(data.ratings) > 0
    return _lowest(draw(seed, "cold items", data.item_keys), rated, HIDDEN_SHARE)[data.ratings.columns]


def latest(times: np.ndarray) -> np.ndarray:
    """Everything after one moment, chosen to leave about a fifth."""
    cut_off = np.quantile(times, 1 - HIDDEN_SHARE, method="lower")
    return times > cut_off if cut_off < times.max() else times == cut_off


def half_of_each_class(data: Dataset, seed: int) -> np.ndarray:
    """Half of each user's zeros and half of their ones, rounded down."""
    strata = 2 * data.ratings.owners.astype(np.int64) + (data.ratings.values > 0)
    return _places(strata, _entry_draws(data, seed)) < (np.bincount(strata) // 2)[strata]


def most_active(data: Dataset, count: int) -> np.ndarray:
    """A mask of the users with the most ratings."""
    chosen = np.zeros(len(data.ratings), bool)
    chosen[np.lexsort((data.user_keys, -data.ratings.lengths))[:count]] = True
    return chosen


def warm_sets(data: Dataset, targets: np.ndarray, seed: int) -> np.ndarray:
    """About a fifth of the rows of each set in the mask `targets`."""
    owners, lengths = data.ratings.owners, data.ratings.lengths
    kept = lengths - _fifth(lengths, data.user_keys, seed)
    return (_rows_before_group(data, seed) >= kept[owners]) & targets[owners]


def few_sets(data: Dataset, targets: np.ndarray, seed: int) -> list[np.ndarray]:
    """Up to four splits. In each, some of the target sets keep about twenty rows, and all other sets keep theirs."""
    owners = data.ratings.owners
    spare = (_rows_before_group(data, seed) >= FEW_ROWS) & targets[owners]
    tested = np.unique(owners[spare])
    tested = tested[np.argsort(draw(seed, "few sets", data.user_keys[tested]), kind="stable")]
    return [spare & np.isin(owners, tested[turn::FEW_TURNS]) for turn in range(min(FEW_TURNS, len(tested)))]


def with_whole_groups(data: Dataset, hidden: np.ndarray) -> np.ndarray:
    """A patient who is tested at one site must not be learned from at another."""
    groups = _groups(data)
    return np.isin(groups, groups[hidden])


def _entry_draws(data: Dataset, seed: int) -> np.ndarray:
    return draw(seed, "evaluation", data.user_keys[data.ratings.owners], data.item_keys[data.ratings.columns])


def _places(owners: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """For each entry, how many of its owner's entries have a lower draw."""
    sizes = np.bincount(owners)
    places = np.empty(len(owners), np.int64)
    places[np.argsort(owners + draws / 2, kind="stable")] = np.arange(len(owners))
    return places - (np.cumsum(sizes) - sizes)[owners]


def _fifth(lengths: np.ndarray, keys: np.ndarray, seed: int) -> np.ndarray:
    """Rounded at random, so that users with under five ratings are tested too."""
    return np.minimum(np.floor(HIDDEN_SHARE * lengths + draw(seed, "rounding", keys)), lengths - 1)


def _lowest(draws: np.ndarray, eligible: np.ndarray, share: float) -> np.ndarray:
    """A mask of that share of the eligible, rounded up."""
    candidates = np.flatnonzero(eligible)
    chosen = np.zeros(len(draws), bool)
    chosen[candidates[np.argsort(draws[candidates], kind="stable")[: int(np.ceil(share * len(candidates)))]]] = True
    return chosen


def _groups(data: Dataset) -> np.ndarray:
    """The key of each entry's group. Without groups, each row is its own."""
    return (data.item_keys if data.groups is None else data.groups)[data.ratings.columns]


def _rows_before_group(data: Dataset, seed: int) -> np.ndarray:
    """Shuffle the groups; for each entry, count its set's rows in the groups that come before its own."""
    owners, groups = data.ratings.owners, _groups(data)
    numbers = np.unique(groups, return_inverse=True)[1]
    cells = np.unique(owners * np.int64(len(owners)) + numbers, return_inverse=True)[1]
    before = np.full(cells.max() + 1, len(owners))
    np.minimum.at(before, cells, _places(owners, draw(seed, "evaluation", groups)))
    return before[cells]
