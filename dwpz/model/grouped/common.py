"""Everything that is learned once, from all sets, before any target is fitted."""

from dataclasses import dataclass

import numpy as np

from dwpz.model.grouped.correction import Evidence
from dwpz.model.grouped.families import find_families
from dwpz.model.grouped.labelled import Labelled
from dwpz.model.grouped.likeness import Profiles, learn_profiles, learn_sharpness
from dwpz.model.grouped.scaling import Scaling, learn_scaling
from dwpz.model.grouped.start import Rule, learn_rule, log_probabilities
from dwpz.model.grouped.terms import Design, choose_design
from dwpz.model.grouped.tuning import Tuning, learn_tuning
from dwpz.model.inputs import Sharing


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
    labels, sets = data.labels[rows], data.sets[rows]
    cells = sets * data.classes + labels
    alike, overall = (
        np.bincount(cells)[cells] - 1,
        (np.bincount(labels)[labels] - 0.5) / (len(rows) - 1 + data.classes / 2),
    )
    chances = ((alike + mass * overall) / (data.sizes[sets] - 1 + mass) for mass in (1, 10, 100, 10_000))
    return max(map(np.log, chances), key=np.sum)


def learn_common(data: Labelled, sharing: Sharing) -> Common:
    scaling = learn_scaling(data)
    scaled = scaling.apply(data.table, data.positions)
    design = choose_design(data, scaling, scaled)
    families = np.where(data.sizes > 0, 0, -1) if sharing == "pooled" else find_families(data, scaled, design)
    profiles = learn_profiles(data, scaled, design)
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
        gains = starts[rows, data.labels[rows]] - _by_rates(data, rows)
        worth += improvement + np.bincount(data.sets[rows], gains, data.set_count)
    sharpness = learn_sharpness(profiles, families)
    return Common(scaling, design, profiles, families, sharpness, tuple(rules), tuple(tunings), worth, starts)
