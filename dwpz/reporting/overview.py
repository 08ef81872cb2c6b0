"""The data, the features, the catalogue and the timings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dwpz.reporting.charts import Bar, bars, concentration
from dwpz.reporting.sample import Sample
from dwpz.reporting.titles import titles_of
from dwpz.reporting.words import nouns
from dwpz.scoring.baselines import popularity
from dwpz.scoring.comparison import bands
from dwpz.store.runs import Run

MOST_BARS = 12


@dataclass(frozen=True)
class Catalogue:
    coverage: float
    recommended_curve: str
    met_curve: str
    most_recommended: list[Bar]


def values_chart(run: Run) -> list[Bar]:
    """How often each rating or class occurs. Clicks have no scale to show."""
    values = run.data.ratings.values
    if run.plan.feedback == "clicks":
        return []
    distinct, counts = np.unique(values, return_counts=True)
    if run.plan.feedback == "classes":
        common = np.argsort(-counts, kind="stable")[:MOST_BARS]
        labels, counts = [run.data.classes[int(number)] for number in distinct[common]], counts[common]
    elif len(distinct) <= MOST_BARS:
        labels = [f"{value:g}" for value in distinct]
    else:
        counts, edges = np.histogram(values.astype(np.float64), 10)
        labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    return bars(labels, counts / len(values), "{:.1%}")


def history_chart(run: Run, sample: Sample) -> list[Bar]:
    by_band = dict(bands(run.data.ratings.lengths[sample.present]))
    labels = [f"{name} {nouns(run.plan.feedback)['ratings']}" for name in by_band]
    return bars(labels, [len(users) for users in by_band.values()], "{:,}")


def features_chart(run: Run) -> list[Bar]:
    """A narrow kernel makes a feature count, so each gets its share of the inverse bandwidths."""
    if run.plan.feedback == "clicks":  # bandwidths are learned from likes and dislikes
        return []
    sharpness = 1 / np.maximum(run.summary.bandwidths, 1e-9)
    most = np.argsort(-sharpness, kind="stable")[:MOST_BARS]
    return bars([run.summary.feature_names[each] for each in most], sharpness[most] / sharpness.sum(), "{:.0%}")


def catalogue(run: Run) -> Catalogue | None:
    exposure = run.summary.exposure
    if not exposure.any():
        return None
    most = np.argsort(-exposure, kind="stable")[: min(10, np.count_nonzero(exposure))]
    return Catalogue(
        coverage=np.count_nonzero(exposure) / len(exposure),
        recommended_curve=concentration(exposure),
        met_curve=concentration(popularity(run.data.ratings)),
        most_recommended=bars(titles_of(run.ids, most), exposure[most] / len(run.data.ratings), "{:.0%}"),
    )


def timings_chart(run: Run) -> list[Bar]:
    return bars(list(run.manifest.seconds), list(run.manifest.seconds.values()), "{:,.1f} s")
