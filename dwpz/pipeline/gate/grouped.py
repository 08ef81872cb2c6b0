"""Measures what has changed in a grouped table, and scores the served run on its new rows."""

from dataclasses import replace

import numpy as np

from dwpz.data.grouped.table import GroupedTable, feature_table
from dwpz.data.ids import keys_of, positions, text_array
from dwpz.errors import InputError, StoreError
from dwpz.pipeline.gate.evidence import Evidence
from dwpz.pipeline.gate.figures import auc_figure
from dwpz.store.runs import Run
from dwpz.store.sites import load_table
from dwpz.store.sites_runs import SitesRun
from dwpz.store.snapshots import forgotten
from dwpz.store.verdicts import Figure

_MOST_ROWS = 5_000
_KEPT_PROMISE = 0.8  # of its own expected lead over chance: a classifier is a little overconfident on new rows


def measure_table(served: Run, before: str, after: str) -> Evidence:
    old, new = load_table(served.store, before), load_table(served.store, after)
    remembered = ~forgotten(served.store, keys_of(old.set_names))
    sizes = {"rows": (int(old.sizes[remembered].sum()), len(new)), "sets": (int(remembered.sum()), len(new.set_names))}
    shared = old.columns().keys() & new.columns().keys()
    if not shared or not remembered.any():
        return Evidence(sizes, rewritten=float(not shared))
    earlier, later = _digests(old, shared)[remembered[old.sets]], _digests(new, shared)
    arrived = np.flatnonzero(~np.isin(later, earlier))
    evidence = Evidence(sizes, len(arrived), float(np.mean(~np.isin(earlier, later))))
    # A new set may differ from all others in any way, so only the rows of fitted sets are a test.
    fitted = text_array(served.plan.settings.targets) if served.plan.settings.targets else old.set_names
    arrived = arrived[(positions(fitted, new.set_names) >= 0)[new.sets[arrived]]]
    rows = arrived[np.argsort(later[arrived])[:_MOST_ROWS]]
    return _with_live_auc(evidence, SitesRun(served.store, served.plan), new, rows) if len(rows) else evidence


def _digests(table: GroupedTable, names: set[str]) -> np.ndarray:
    """A column that was added or removed changes no row."""
    columns = {name: values for name, values in table.columns().items() if name in names}
    return replace(table, features=feature_table(columns), groups=table.groups[:0]).digests()


def _with_live_auc(evidence: Evidence, run: SitesRun, table: GroupedTable, rows: np.ndarray) -> Evidence:
    """Each class against the rest, with no credit for knowing which classes are common."""
    try:
        stated = run.probabilities(table.set_names[table.sets[rows]], table.features.take(rows))
    except (InputError, StoreError):  # a feature is gone, or the run has no model
        return evidence
    classes = np.arange(stated.shape[1])[stated.shape[1] == 2 :]
    true = positions(text_array(run.sources.classes), table.classes)[table.labels[rows], None] == classes
    scores, stated = (stated - stated.mean(axis=0))[:, classes].ravel(), stated[:, classes].ravel()
    clusters = np.repeat(table.groups[rows] if len(table.groups) else rows, len(classes))
    if (figure := auc_figure(scores, true.ravel(), clusters, clusters)) is None:
        return evidence
    # The paper's probabilities are not calibrated, so they promise nothing, and only earlier nights count.
    promised = {} if run.plan.settings.model == "paper" else {"live_auc": _promised_auc(scores, stated)}
    return replace(evidence, figures={"live_auc": figure}, expected=promised)


def _promised_auc(scores: np.ndarray, stated: np.ndarray) -> Figure:
    """What the AUC would be if labels fell as the probabilities say."""
    chances = stated[np.argsort(scores)].astype(np.float64)
    beaten = np.cumsum(1 - chances) - (1 - chances) / 2
    auc = chances @ beaten / max(chances.sum() * (1 - chances).sum(), 1e-9)
    return Figure(float(0.5 + _KEPT_PROMISE * (auc - 0.5)), 0.02)
