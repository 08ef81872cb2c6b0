"""Grouped rows with a planted rule."""

from dataclasses import dataclass

import numpy as np
import polars as pl

RULES = {
    "linear": lambda x: 2 * x[:, 0] + 1.4 * x[:, 1] - x[:, 2],
    "cross": lambda x: 4 * x[:, 0] * x[:, 1],
    "ring": lambda x: 3 * (x[:, 0] ** 2 + x[:, 1] ** 2 - 1.4),
}
FINE_RULES = {"checks": lambda x: 6 * np.sin(3 * x[:, 0]) * np.sin(3 * x[:, 1])}
SAME, NOISE, FLIPPED = 1, 0, -1


@dataclass
class Planted:
    """Set 0 is the target, with twenty rows."""

    x: np.ndarray
    y: np.ndarray
    sets: np.ndarray
    kinds: np.ndarray  # by set
    test_x: np.ndarray
    test_y: np.ndarray


def planted_sets(sources, rule="linear", rows=150, seed=0):
    random, kinds = np.random.default_rng(seed), np.array([SAME, *sources])
    sets = np.repeat(np.arange(len(kinds)), [20, *[rows] * len(sources)])
    x = random.normal(size=(len(sets) + 800, 4))
    y = ((RULES | FINE_RULES)[rule](x) * np.r_[kinds[sets], np.ones(800)] + random.logistic(size=len(x)) > 0).astype(
        int
    )
    return Planted(x[:-800], y[:-800], sets, kinds, x[-800:], y[-800:])


def clinic_table(seed=0):
    """Three classes, a category, gaps and two visits for each patient. `east` follows another rule."""
    random = np.random.default_rng(seed)
    sites = np.repeat(["new", "007", "north", "east"], [20, 120, 120, 120])
    age, dose = random.normal(50, 10, len(sites)), random.lognormal(size=len(sites))
    ward = random.choice(["a", "b", "c"], len(sites))
    score = (age - 50) / 4 + 3 * (ward == "b") - 1 + random.logistic(size=len(sites))
    grade = np.digitize(np.where(sites == "east", -score, score), [-1.5, 1.5])
    return pl.DataFrame(
        {
            "visit": [f"v{number:03}" for number in range(len(sites))],
            "site": sites,
            "patient": np.arange(len(sites)) // 2,
            "ward": ward,
            "age": age,
            "dose": pl.Series(np.where(random.random(len(sites)) < 0.2, np.nan, dose), nan_to_null=True),
            "grade": np.array(["none", "mild", "severe"])[grade],
        }
    )
