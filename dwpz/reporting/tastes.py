"""Groups users by their histories alone, so that the map of weights names nobody and has one size for any run."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from dwpz.models.inputs import People
from dwpz.numerics.rows import Rows

MOST_GROUPS = 8
DIMENSIONS = 8
USERS_A_GROUP = 15
LEAST_CROWD = 5  # nothing is shown of fewer users than this, or a group's favourites could be one person's history


def taste_groups(people: People) -> np.ndarray:
    """(users,) a group's number, with similar groups next to each other; -1 for a user who is in none."""
    wanted = min(MOST_GROUPS, len(people) // USERS_A_GROUP)
    if wanted < 2 or not len(people.histories.columns):
        return np.full(len(people), -1)
    keenness = _keenness(people).csr()
    directions = randomized_svd(normalize(keenness), DIMENSIONS, random_state=0)[2]
    places = normalize(keenness @ directions.T)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # identical users make fewer groups
        clusters = KMeans(wanted, n_init=3, random_state=0).fit(places)
    centres = clusters.cluster_centers_ - clusters.cluster_centers_.mean(axis=0)
    order = np.argsort(np.linalg.svd(centres)[0][:, 0])
    order = order[np.bincount(clusters.labels_, minlength=wanted)[order] >= LEAST_CROWD]
    numbers = np.full(wanted, -1)
    numbers[order] = np.arange(len(order))
    return np.asarray(numbers[clusters.labels_])


def favourites(people: People, groups: np.ndarray) -> list[np.ndarray]:
    """For each group, the two items whose fans are most often in it, beyond chance."""
    keenness = _keenness(people)
    fans = keenness.keep(keenness.values >= 1)
    everywhere = np.bincount(fans.columns, minlength=fans.width) / len(people)
    found = []
    for group in range(groups.max() + 1):
        counts = np.bincount(fans.columns[groups[fans.owners] == group], minlength=fans.width)
        excess = np.where(counts >= LEAST_CROWD, counts / (groups == group).sum() - everywhere, 0)
        best = np.argsort(-excess, kind="stable")[:2]
        found.append(best[excess[best] > 0])
    return found


def _keenness(people: People) -> Rows:
    """One for having an item at all, plus how far its rating is above the user's own mean, in their own spread."""
    ratings = people.histories
    if people.feedback != "ratings":
        return ratings.with_values(np.ones(len(ratings.values)))
    owners, counts = ratings.owners, np.maximum(ratings.lengths, 1)
    above = ratings.values - (np.bincount(owners, ratings.values, len(ratings)) / counts)[owners]
    spread = np.sqrt(np.bincount(owners, above**2, len(ratings)) / counts)
    return ratings.with_values(1 + above / np.where(spread > 0, spread, 1)[owners])
