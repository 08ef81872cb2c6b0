"""Class probabilities for many rows, as tasks. A worker loads the model and a few sets' fits, never the table."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np
import polars as pl

from dwpz.io.formats.tables import Source
from dwpz.models.labelled.features import FeatureTable
from dwpz.pipeline.cluster.session import ClusterOptions, open_tasks
from dwpz.serving.sites import Sites
from dwpz.store.runs import Run
from dwpz.store.sites_runs import SitesRun

_TASK_ROWS, _INLINE_ROWS = 65_536, 500_000


def predict_sites(run: Run, source: Source, **cluster_options: Unpack[ClusterOptions]) -> Iterator[pl.DataFrame]:
    """The frame of `Sites.predict`."""

    def classify(targets: np.ndarray, features: FeatureTable) -> np.ndarray:
        pieces = np.array_split(order := np.argsort(targets, kind="stable"), len(targets) // _TASK_ROWS + 1)
        parts = ((targets[rows], features.take(rows)) for rows in pieces)
        with open_tasks(run.store, "inline" if len(order) <= _INLINE_ROWS else "processes", **cluster_options) as tasks:
            found = np.vstack(list(tasks.stream("predict-rows", _classify, parts, SitesRun(run.store, run.plan))))
        return found[np.argsort(order)]

    yield Sites(run).predict(source, classify)


def _classify(run: SitesRun, part: tuple[np.ndarray, FeatureTable]) -> np.ndarray:
    return run.classify(*part)
