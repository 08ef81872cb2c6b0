"""Everything that is learned once, from all sets, before any target is fitted."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.inputs import Sharing
from dwpz.models.labelled.rows import LabelledRows
from dwpz.models.labelled.scaling import InputScaling, ScaledInputs
from dwpz.models.multisite.base_model.basis import PolynomialBasis
from dwpz.models.multisite.base_model.learning import learn_base_model
from dwpz.models.multisite.base_model.rules import ClusterRule, log_probabilities
from dwpz.models.multisite.base_model.screening import choose_basis
from dwpz.models.multisite.base_model.terms import BaseTerms
from dwpz.models.multisite.clusters import find_clusters
from dwpz.models.multisite.config import MultisiteConfig
from dwpz.models.multisite.kernel.correction import KernelRows, ScoredRows
from dwpz.models.multisite.kernel.tuning import KernelTuning, learn_tuning
from dwpz.models.multisite.similarity import SetProfiles, learn_sharpness
from dwpz.numerics.declarations import Array


@dataclass(frozen=True)
class SharedModel:
    classes: int
    scaling: InputScaling
    terms: BaseTerms
    profiles: SetProfiles
    clusters: Annotated[np.ndarray, Array("sources", "int64", "Each set's cluster, or -1 for a set with no rows.")]
    sharpness: float  # of the votes by which inputs suggest a cluster
    rules: tuple[ClusterRule, ...]  # by cluster
    tunings: tuple[KernelTuning, ...]  # by cluster
    skill: Annotated[np.ndarray, Array("sources", "float64", "Nats by which left-out predictions beat class rates.")]
    reference: KernelRows


def _by_rates(data: LabelledRows, rows: np.ndarray) -> np.ndarray:
    """The left-out log probability of each label from class rates alone: each set's, shrunk as far as is best."""
    labels, sets, units, weights = data.labels[rows], data.sets[rows], data.units[rows], data.weights[rows]

    def total(cells: np.ndarray) -> np.ndarray:
        return np.bincount(cells, weights)[cells]

    hidden, hidden_alike = total(units), total(np.unique(units * data.classes + labels, return_inverse=True)[1])
    overall = (total(labels) - hidden_alike + 0.5) / (weights.sum() - hidden + data.classes / 2)
    alike, others = total(sets * data.classes + labels) - hidden_alike, total(sets) - hidden
    chances = ((alike + mass * overall) / (others + mass) for mass in (1, 10, 100, 10_000))
    return max(map(np.log, chances), key=weights.dot)


def _survey(
    data: LabelledRows, scaling: InputScaling, scaled: ScaledInputs, sharing: Sharing
) -> tuple[PolynomialBasis, np.ndarray, SetProfiles]:
    """The basis, the clusters and the profiles. All three take the rows to be independent."""
    if len(rows := data.independent()) < len(data):
        data, scaled = data.only(rows), scaled.take(rows)
    basis = choose_basis(data, scaling, scaled)
    clusters = np.where(data.sizes > 0, 0, -1) if sharing == "pooled" else find_clusters(data, scaled, basis)
    return basis, clusters, SetProfiles.learn(data, scaled, basis)


def learn_shared(data: LabelledRows, sharing: Sharing, config: MultisiteConfig) -> SharedModel:
    scaling = InputScaling.learn(data)
    scaled = scaling.apply(data.inputs)
    basis, clusters, profiles = _survey(data, scaling, scaled, sharing)
    base = learn_base_model(data, scaled, basis, clusters, sharing, config)
    scored = ScoredRows(data, scaled, log_probabilities(base.left_out, data.classes))

    # In a large table the trees find what the kernel would, so it gets fewer rows and must earn its cost.
    large = len(data) > 5 * config.reference_rows
    size, tunings, skill = config.reference_rows // (4 if large else 1), [], np.zeros(data.set_count)
    for cluster in range(len(base.rules)):
        rows = np.flatnonzero(clusters[data.sets] == cluster)
        tuning, improvement = learn_tuning(scored, profiles, rows, size, len(data) > size)
        gains = data.weights[rows] * (scored.base[rows, data.labels[rows]] - _by_rates(data, rows))
        skill += improvement + np.bincount(data.sets[rows], gains, data.set_count)
        tunings.append(tuning)
    reference, sharpness = scored.kernel_rows(*data.sample(size, "reference")), learn_sharpness(profiles, clusters)
    return SharedModel(
        data.classes, scaling, base.terms, profiles, clusters, sharpness, base.rules, tuple(tunings), skill, reference
    )
