"""How unlike two sets' inputs are. It needs no labels, so twenty rows already say a good deal."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.special import softmax

from dwpz.models.labelled.rows import LabelledRows, chunks, firsts_of
from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.models.multisite.base_model.basis import PolynomialBasis
from dwpz.numerics.declarations import Array

_RIDGE = 0.05
_SHARPNESSES = np.array([0.5, 1, 2, 4, 8, 16, 32])
_MOST_JUDGES = 200
_SURPRISE = 0.01  # the share of a vote that goes to all sets alike, so that labels can overrule inputs
_SMALLEST_UNIT = 0.5  # sets that hardly differ are not made to look far apart


@dataclass(frozen=True)
class SetProfiles:
    """Each set's mean ranks, their squares and its gap rates, whitened by how they vary within sets."""

    means: Annotated[np.ndarray, Array("sets, moments", "float64", "In units of a typical distance between two sets.")]
    sizes: Annotated[np.ndarray, Array("sets", "int64", "The rows behind each mean.")]
    centre: Annotated[np.ndarray, Array("moments", "float64", "The mean of all rows.")]
    whitening: Annotated[np.ndarray, Array("moments, moments", "float64", "From centred moments to `means`.")]
    row_noise: float  # the squared length that sampling alone gives the mean of one row

    @staticmethod
    def learn(data: LabelledRows, scaled: ScaledInputs, basis: PolynomialBasis) -> "SetProfiles":
        width = 2 * len(basis.linear) + len(basis.gaps)
        sums, products = np.zeros((data.set_count, width)), np.zeros((width, width))
        for part in chunks(len(data)):
            moments, firsts = _moments(scaled.take(part), basis), firsts_of(data.sets[part])
            sums[data.sets[part][firsts]] += np.add.reduceat(moments, firsts, axis=1).T
            products += moments @ moments.T
        sizes, centre = np.maximum(data.sizes, 1), sums.sum(axis=0) / len(data)
        means = sums / sizes[:, None]
        variances, axes = np.linalg.eigh((products - sums.T @ means) / max(len(data) - np.count_nonzero(data.sizes), 1))
        whitening, noise = axes / np.sqrt(variances + _RIDGE), (variances / (variances + _RIDGE)).sum()
        means = (means - centre) @ whitening
        unit = max(2 * np.mean(((means**2).sum(axis=1) - noise / sizes)[data.sizes > 0]), _SMALLEST_UNIT)
        return SetProfiles(means / np.sqrt(unit), sizes, centre, whitening / np.sqrt(unit), float(noise / unit))

    def take(self, sets: np.ndarray) -> "SetProfiles":
        return replace(self, means=self.means[sets], sizes=self.sizes[sets])

    def of_rows(self, scaled: ScaledInputs, basis: PolynomialBasis) -> "SetProfiles":
        """The profile of one more set, which has at least one row."""
        mean = (_moments(scaled, basis).mean(axis=1) - self.centre) @ self.whitening
        return replace(self, means=mean[None], sizes=np.array([len(scaled)]))

    def distances(self, sources: "SetProfiles") -> np.ndarray:
        """(sets, sources) squared distances less their sampling noise, so some are a little below 0."""
        lengths = [(side.means**2).sum(axis=1) - self.row_noise / side.sizes for side in (self, sources)]
        return lengths[0][:, None] + lengths[1] - 2 * self.means @ sources.means.T

    def votes(self, sources: "SetProfiles", sharpness: float, itself: np.ndarray | bool = False) -> np.ndarray:
        """(sets, sources) each set's vote, split among the sources by how like it they look. `itself` masks some."""
        blur = 2 * self.row_noise / self.sizes[:, None] / max(self.means.shape[1], 1)
        votes = softmax(np.where(itself, -np.inf, -self.distances(sources) / (1 / sharpness + blur)), axis=1)
        return (1 - _SURPRISE) * votes + _SURPRISE / len(sources.sizes)


def _moments(scaled: ScaledInputs, basis: PolynomialBasis) -> np.ndarray:
    ranks = scaled.ranks.T[basis.linear] * np.float32(3**0.5)
    return np.vstack([ranks, ranks**2, 2 * scaled.gaps.T[basis.gaps]], dtype=np.float64)


def learn_sharpness(profiles: SetProfiles, clusters: np.ndarray) -> float:
    """How closely votes should follow similarity, judged by how well they find each set's own cluster."""
    sets = np.flatnonzero(clusters >= 0)
    judges = sets[np.bincount(clusters[sets])[clusters[sets]] > 1]
    if not clusters.max() or not len(judges):
        return float(_SHARPNESSES[0])
    judges = judges[:: len(judges) // _MOST_JUDGES + 1]
    together, itself = clusters[judges, None] == clusters[sets], judges[:, None] == sets
    votes = (profiles.take(judges).votes(profiles.take(sets), sharpness, itself) for sharpness in _SHARPNESSES)
    scores = [np.log((vote * together).sum(axis=1)).sum() for vote in votes]
    return float(np.exp(softmax(scores - np.log(_SHARPNESSES)) @ np.log(_SHARPNESSES)))
