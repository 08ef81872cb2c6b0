"""Sets systems side by side: over all sets, by their sizes, and for each set. Intervals are over the hidden rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from dwpz.evaluation.comparison import MODEL, Figures, bands, calibration_curve
from dwpz.evaluation.sites.metrics import Estimate, HiddenRows, calibration, over_parts, score_sets

_FEWEST_UNITS = 3  # fewer give no interval


def compare_sets(
    rows: HiddenRows, answers: Mapping[str, np.ndarray], names: Sequence[str], trained_on: np.ndarray
) -> dict[str, Figures]:
    """`answers` are each system's (rows, classes), and `trained_on` counts the rows that each set kept."""
    scores = {system: score_sets(rows, probabilities) for system, probabilities in answers.items()}
    sized, band_of = dict(bands(trained_on)), np.zeros(len(names), np.int64)
    for band, members in enumerate(sized.values()):
        band_of[members] = band
    overall, by_band, by_set = (
        _figures(rows, answers, scores, parts) for parts in (0 * band_of, band_of, np.arange(len(names)))
    )
    bands_about = [{"history": name, "users": len(members)} for name, members in sized.items()]
    sets_about = [
        {"set": name, "rows": int(kept), "hidden": int(hidden)}
        for name, kept, hidden in zip(names, trained_on, rows.sizes, strict=True)
    ]
    return {
        system: overall[system][0]
        | {
            "calibration": calibration_curve(calibration(rows, probabilities, 0 * band_of)[1]),
            "by_history": [about | figures for about, figures in zip(bands_about, by_band[system], strict=True)],
            "by_set": [about | figures for about, figures in zip(sets_about, by_set[system], strict=True)],
        }
        for system, probabilities in answers.items()
    }


def _figures(
    rows: HiddenRows, answers: Mapping[str, np.ndarray], scores: Mapping[str, dict[str, Estimate]], parts: np.ndarray
) -> dict[str, list[Figures]]:
    """For each system, a dictionary for each part of the sets."""
    cells, cell_of = np.unique(parts[rows.sets] * np.int64(len(rows.sets)) + rows.units, return_inverse=True)
    owners = cells // len(rows.sets)
    units = np.bincount(owners)
    quantile = np.where(units >= _FEWEST_UNITS, stdtrit(np.maximum(units - 1, 1), 0.975), np.nan)

    def variance(influence: np.ndarray) -> np.ndarray:
        return np.bincount(owners, np.bincount(cell_of, influence) ** 2)

    estimates = {
        system: {name: over_parts(estimate, rows, parts) for name, estimate in scores[system].items()}
        | {"calibration_error": calibration(rows, probabilities, parts)[0]}
        for system, probabilities in answers.items()
    }
    found: dict[str, list[Figures]] = {}
    for system, metrics in estimates.items():
        intervals, differences = {}, {}
        for name, mine in metrics.items():
            model, reach = estimates[MODEL][name], np.where(mine.support > 1, quantile, np.nan)
            intervals[name] = _interval(name, mine, variance(mine.influence), quantile)
            margin = reach * np.sqrt(variance(model.influence - mine.influence))
            differences[name] = (model.values - mine.values)[:, None] + margin[:, None] * [-1, 1]
        values = {name: estimate.values for name, estimate in metrics.items()}
        tables = {"intervals": intervals} | ({} if system == MODEL else {"learned_minus_this": differences})
        found[system] = [
            _at(values, part) | {key: _at(each, part) for key, each in tables.items()} for part in range(len(units))
        ]
    return found


def _at(figures: dict[str, np.ndarray], part: int) -> Figures:
    return {name: values[part].tolist() for name, values in figures.items() if np.isfinite(values[part]).all()}


def _interval(name: str, estimate: Estimate, variance: np.ndarray, quantile: np.ndarray) -> np.ndarray:
    """(parts, 2). For a share it is Wilson's, so that a few rows that were all right do not claim certainty."""
    centre, margin = estimate.values, quantile * np.sqrt(variance)
    if name in ("auc", "accuracy"):
        spread = centre * (1 - centre)
        rows = np.maximum(estimate.support, 1)
        measured = np.maximum(variance / np.maximum(spread, 1e-9), (variance > 0) / (4 * rows))
        doubt = quantile**2 * np.where((spread > 1e-9) & (rows > 1), measured, 1 / rows)
        centre, margin = (
            (centre + doubt / 2) / (1 + doubt),
            np.sqrt(doubt * spread.clip(0) + doubt**2 / 4) / (1 + doubt),
        )
    return (centre[:, None] + margin[:, None] * [-1, 1]).clip(0, None if name == "log_loss" else 1)
