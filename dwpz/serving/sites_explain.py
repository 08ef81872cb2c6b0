"""One row's class probabilities as a table of parts."""

from typing import Any

import numpy as np
import polars as pl

from dwpz.models.classifier import ClassParts, SetFit
from dwpz.models.labelled.features import FeatureTable
from dwpz.store.sites_runs import SitesRun

_MOST_FEATURES, _MOST_SOURCES = 30, 10  # that are named unless the user says

Line = tuple[dict[str, Any], np.ndarray]  # its cells, and what it adds to each class


def parts_table(run: SitesRun, target: int, row: FeatureTable, hidden: np.ndarray, top: int | None) -> pl.DataFrame:
    """The base rate, the features, the target's own rows and the other sets. `hidden` sets are never named."""
    fit = run.fit_of(target)
    parts = run.model.explain(fit, run.sources.encoding.encode(row))
    lines = [
        ({"part": "base rate"}, parts.base_rate),
        *_features(run, parts, row, top),
        *_sets(run, parts, fit, target, hidden, top),
    ]
    lines.append(({"part": "total", "evidence": parts.evidence.sum()}, np.sum([added for _, added in lines], axis=0)))
    classes = [f"p_{name}" for name in run.sources.classes]
    schema = {"part": str, "feature": str, "value": str, "source": str} | dict.fromkeys(
        ["weight", "evidence", *classes], float
    )
    return pl.DataFrame([cells | dict(zip(classes, added.tolist(), strict=True)) for cells, added in lines], schema)


def by_feature(run: SitesRun, parts: ClassParts) -> np.ndarray:
    """(features, classes) in the order of the run's encoding; no rows for a model that has no base model."""
    firsts = np.flatnonzero(np.diff(run.sources.encoding.origins, prepend=-1))
    return np.add.reduceat(parts.by_input, firsts) if len(parts.by_input) else parts.by_input


def _largest(added: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    return among[np.argsort(-np.abs(added[among]).sum(axis=1), kind="stable")[:count]]


def _features(run: SitesRun, parts: ClassParts, row: FeatureTable, top: int | None) -> list[Line]:
    values = {
        column.name: None
        if np.isnan(value)
        else f"{value:.10g}"
        if column.categories is None
        else column.categories[int(value)]
        for column, value in zip(row.columns, row.values[0].tolist(), strict=True)
    }
    added, names = by_feature(run, parts), [feature.name for feature in run.sources.encoding.features]
    named = _largest(added, np.arange(len(added)), top or _MOST_FEATURES)
    lines = [({"part": "feature", "feature": names[at], "value": values[names[at]]}, added[at]) for at in named]
    rest = np.delete(added, named, axis=0)
    return [*lines, ({"part": "other features"}, rest.sum(axis=0))] if len(rest) else lines


def _sets(
    run: SitesRun, parts: ClassParts, fit: SetFit, target: int, hidden: np.ndarray, top: int | None
) -> list[Line]:
    names, sets = run.sources.names, parts.sets
    sources = np.flatnonzero((sets >= 0) & (sets != target) & ~hidden[sets])
    named, weights = (
        np.r_[np.flatnonzero(sets == target), _largest(parts.by_set, sources, top or _MOST_SOURCES)],
        fit.weights_of(len(names)),
    )
    lines: list[Line] = []
    for at in named:
        cells = {"source": str(names[sets[at]]), "weight": float(weights[sets[at]]), "evidence": parts.evidence[at]}
        lines.append(({"part": "own rows" if sets[at] == target else "source", **cells}, parts.by_set[at]))
    rest = np.setdiff1d(np.arange(len(sets)), named)
    others = {"part": "other sets", "evidence": parts.evidence[rest].sum()}, parts.by_set[rest].sum(axis=0)
    return [*lines, others] if len(rest) else lines
