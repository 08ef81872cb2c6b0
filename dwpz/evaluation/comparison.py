"""Sets systems side by side, in the plain dictionaries that `dwpz evaluate --json` prints."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dwpz.evaluation.intervals import Bootstrap, intervals
from dwpz.evaluation.metrics import Tally

Figures = dict[str, Any]

MODEL = "learned"
BAND_ENDS = (0, 4, 10, 30, 100, 300)


def compare(tallies: Mapping[str, Tally], history: np.ndarray, items: int, seed: int) -> dict[str, Figures]:
    """`history` counts each user's training items, and `items` those that a list could hold."""
    covered = {system: _with_coverage(tally, items) for system, tally in tallies.items()}
    systems = side_by_side(covered, np.arange(len(history)), seed)
    by_band = [(name, len(users), side_by_side(tallies, users, seed)) for name, users in bands(history)]
    for system, figures in systems.items():
        if (bins := tallies[system].calibration) is not None:
            figures["calibration"] = calibration_curve(bins)
        figures["by_history"] = [{"history": name, "users": users, **band[system]} for name, users, band in by_band]
    return systems


def _with_coverage(tally: Tally, items: int) -> Tally:
    """It belongs to all users together, so a band has none."""
    return tally if tally.listed is None else tally | Tally({"coverage": tally.listed.coverage(items)})


def bands(history: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The name and the users of each band of history lengths that has any."""
    band_of = np.searchsorted(BAND_ENDS, history)
    for band in np.unique(band_of):
        users = np.flatnonzero(band_of == band)
        least, most = history[users].min(), history[users].max()
        yield (f"{least:,}" if least == most else f"{least:,} to {most:,}"), users


def calibration_curve(bins: np.ndarray) -> list[dict[str, float]]:
    weights, stated, happened = bins.sum(axis=0, dtype=np.float64)
    return [
        {"predicted": float(p / weight), "observed": float(seen / weight), "share": float(weight / weights.sum())}
        for weight, p, seen in zip(weights, stated, happened, strict=True)
        if weight > 0
    ]


def side_by_side(tallies: Mapping[str, Tally], users: np.ndarray, seed: int) -> dict[str, Figures]:
    """Each system's means over these users, their intervals, and the intervals of the model's difference from them."""
    bootstrap = Bootstrap(users, seed)
    means = {system: bootstrap.means(tally) for system, tally in tallies.items()}
    systems: dict[str, Figures] = {}
    for system, metrics in means.items():
        systems[system] = {name: float(values[0]) for name, values in metrics.items()}
        possible = {name: values.clip(0, None if name == "log_loss" else 1) for name, values in metrics.items()}
        systems[system]["intervals"] = intervals(possible)
        systems[system]["defined_for"] = {
            name: int(np.isfinite(values[users]).sum()) for name, values in tallies[system].metrics.items()
        }
        if system != MODEL:
            differences = {name: means[MODEL][name] - values for name, values in metrics.items()}
            systems[system]["learned_minus_this"] = intervals(differences)
    return systems
