"""How unlike two sets' features are. It needs no labels, so twenty rows already say a good deal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dwpz.models.multisite.labelled import Labelled, chunks, firsts_of
from dwpz.models.multisite.scaling import Scaled
from dwpz.models.multisite.terms import Design

_RIDGE = 0.05
_SHARPNESSES = np.array([0.5, 1, 2, 4, 8, 16, 32])
_MOST_JUDGES = 200
_SURPRISE = 0.01  # the share of a vote that goes to all sets alike, so that labels can overrule features
_SMALLEST_UNIT = 0.5  # sets that hardly differ are not made to look far apart


@dataclass(frozen=True)
class Profiles:
    means: np.ndarray  # (sets, moments) in units of a typical distance between two sets
    noise: np.ndarray  # (sets,) the squared length that sampling alone gives each mean

    def distances(self, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """(targets, sources) squared distances less their sampling noise, so some are a little below 0."""
        lengths = [(self.means[sets] ** 2).sum(axis=1) - self.noise[sets] for sets in (targets, sources)]
        return lengths[0][:, None] + lengths[1] - 2 * self.means[targets] @ self.means[sources].T

    def votes(self, targets: np.ndarray, sources: np.ndarray, sharpness: float) -> np.ndarray:
        """(targets, sources) each target's vote, split among the other sets by how like it they look."""
        blur = 2 * self.noise[targets, None] / max(self.means.shape[1], 1)
        scores = -self.distances(targets, sources) / (1 / sharpness + blur)
        votes = softmax(np.where(targets[:, None] == sources, -np.inf, scores), axis=1)
        return (1 - _SURPRISE) * votes + _SURPRISE / len(sources)


def learn_sharpness(profiles: Profiles, families: np.ndarray) -> float:
    """How closely votes should follow likeness, judged by how well they find each set's own family."""
    sets = np.flatnonzero(families >= 0)
    judges = sets[np.bincount(families[sets])[families[sets]] > 1]
    if not families.max() or not len(judges):
        return _SHARPNESSES[0]
    judges = judges[:: len(judges) // _MOST_JUDGES + 1]
    kin = families[judges, None] == families[sets]
    scores = [np.log((profiles.votes(judges, sets, one) * kin).sum(axis=1)).sum() for one in _SHARPNESSES]
    return float(np.exp(softmax(scores - np.log(_SHARPNESSES)) @ np.log(_SHARPNESSES)))


def learn_profiles(data: Labelled, scaled: Scaled, design: Design) -> Profiles:
    """Each set's mean ranks, their squares and its gap rates, whitened by how they vary within sets."""
    width = 2 * len(design.linear) + len(design.gaps)
    sums, products = np.zeros((data.set_count, width)), np.zeros((width, width))
    for rows in chunks(np.arange(len(data))):
        ranks = scaled.ranks[rows].T[design.linear] * np.float32(3**0.5)
        moments = np.vstack([ranks, ranks**2, 2 * scaled.gaps[rows].T[design.gaps]], dtype=np.float64)
        firsts = firsts_of(data.sets[rows])
        sums[data.sets[rows[firsts]]] += np.add.reduceat(moments, firsts, axis=1).T
        products += moments @ moments.T
    sizes = np.maximum(data.sizes, 1)
    means = sums / sizes[:, None]
    within = (products - sums.T @ means) / max(len(data) - np.count_nonzero(data.sizes), 1)
    variances, axes = np.linalg.eigh(within)
    means = (means - sums.sum(axis=0) / len(data)) @ axes / np.sqrt(variances + _RIDGE)
    noise = (variances / (variances + _RIDGE)).sum() / sizes
    unit = max(2 * np.mean(((means**2).sum(axis=1) - noise)[data.sizes > 0]), _SMALLEST_UNIT)
    return Profiles(means / np.sqrt(unit), noise / unit)
