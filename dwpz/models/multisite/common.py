"""Everything that is learned once, from all sets, before any target is fitted."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.inputs import Sharing
from dwpz.models.multisite.correction import Evidence
from dwpz.models.multisite.families import find_families
from dwpz.models.multisite.labelled import Labelled
from dwpz.models.multisite.likeness import Profiles, learn_profiles, learn_sharpness
from dwpz.models.multisite.scaling import Scaled, Scaling, learn_scaling
from dwpz.models.multisite.screening import choose_design
from dwpz.models.multisite.start import Rule, learn_rule, log_probabilities
from dwpz.models.multisite.terms import Design
from dwpz.models.multisite.tuning import Tuning, learn_tuning


@dataclass(frozen=True)
class Common:
    scaling: Scaling
    design: Design
    profiles: Profiles
    families: np.ndarray  # (sets,) -1 for a set with no rows
    sharpness: float  # of the votes by which features suggest a family
    rules: tuple[Rule, ...]  # by family
    tunings: tuple[Tuning, ...]  # by family
    worth: np.ndarray  # (sets,) nats by which its family's left-out predictions beat each set's class rates
    starts: np.ndarray  # (rows, classes) float32, as in Evidence


def _by_rates(data: Labelled, rows: np.ndarray) -> np.ndarray:
    """The left-out log probability of each label from class rates alone: each set's, shrunk as far as is best."""
    labels, sets, units, shares = data.labels[rows], data.sets[rows], data.units[rows], data.shares[rows]

    def total(cells: np.ndarray) -> np.ndarray:
        return np.bincount(cells, shares)[cells]

    hidden, hidden_alike = total(units), total(np.unique(units * data.classes + labels, return_inverse=True)[1])
    overall = (total(labels) - hidden_alike + 0.5) / (shares.sum() - hidden + data.classes / 2)
    alike, others = total(sets * data.classes + labels) - hidden_alike, total(sets) - hidden
    chances = ((alike + mass * overall) / (others + mass) for mass in (1, 10, 100, 10_000))
    return max(map(np.log, chances), key=shares.dot)


def _survey(data: Labelled, scaling: Scaling, scaled: Scaled, sharing: Sharing) -> tuple[Design, np.ndarray, Profiles]:
    """The terms, the families and the profiles. All three take the rows to be independent."""
    if len(rows := data.independent()) < len(data):
        data, scaled = data.only(rows), scaled.take(rows)
    design = choose_design(data, scaling, scaled)
    families = np.where(data.sizes > 0, 0, -1) if sharing == "pooled" else find_families(data, scaled, design)
    return design, families, learn_profiles(data, scaled, design)


def learn_common(data: Labelled, sharing: Sharing) -> Common:
    scaling = learn_scaling(data)
    scaled = scaling.apply(data.table, data.positions)
    design, families, profiles = _survey(data, scaling, scaled, sharing)
    starts = np.zeros((len(data), data.classes), np.float32)
    evidence = Evidence(data, scaled.normal, starts)
    rules, tunings, worth = [], [], np.zeros(data.set_count)
    for family in range(families.max() + 1):
        rows = np.flatnonzero(families[data.sets] == family)
        rule, logits = learn_rule(data, scaled, design, rows)
        starts[rows] = log_probabilities(logits, data.classes)
        rules.append(rule)
        tuning, improvement = learn_tuning(evidence, profiles, rows)
        tunings.append(tuning)
        gains = data.shares[rows] * (starts[rows, data.labels[rows]] - _by_rates(data, rows))
        worth += improvement + np.bincount(data.sets[rows], gains, data.set_count)
    sharpness = learn_sharpness(profiles, families)
    return Common(scaling, design, profiles, families, sharpness, tuple(rules), tuple(tunings), worth, starts)
