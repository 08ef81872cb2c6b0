"""The data, the features, the catalogue and the timings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dwpz.evaluation.baselines import popularity
from dwpz.evaluation.comparison import bands
from dwpz.reporting.charts import Bar, bars, concentration
from dwpz.reporting.sample import Sample, titles_of
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import Run

MOST_BARS = 12


@dataclass(frozen=True)
class Exposure:
    coverage: float
    recommended_curve: str
    chosen_curve: str
    most_recommended: list[Bar]


def values_chart(sample: Sample) -> list[Bar]:
    """How often each rating occurs."""
    values = sample.people.histories.values
    if sample.people.feedback != "ratings" or not len(values):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= MOST_BARS:
        labels = [f"{value:g}" for value in distinct]
    else:
        counts, edges = np.histogram(values.astype(np.float64), 10)
        labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    return bars(labels, counts / len(values), "{:.1%}")


def history_chart(sample: Sample) -> list[Bar]:
    by_band = dict(bands(sample.people.histories.lengths))
    shares = [len(users) / len(sample.ids) for users in by_band.values()]
    return bars([f"{name} items" for name in by_band], shares, "{:.1%}")


def features_chart(run: RecommenderRun) -> list[Bar]:
    """A narrow kernel makes a feature count. Bandwidths of features are learned from likes and dislikes."""
    if run.log.summary.feedback != "ratings":
        return []
    names, amounts = run.summary.feature_names, 1 / np.maximum(run.summary.bandwidths, 1e-9)
    most = np.argsort(-amounts, kind="stable")[:MOST_BARS]
    return bars([names[each] for each in most], amounts[most] / (amounts.sum() or 1), "{:.0%}")


def exposure(run: RecommenderRun, sample: Sample) -> Exposure | None:
    counts = run.summary.exposure
    if not counts.any():
        return None
    most = np.argsort(-counts, kind="stable")[: min(10, np.count_nonzero(counts))]
    return Exposure(
        coverage=np.count_nonzero(counts) / len(counts),
        recommended_curve=concentration(counts),
        chosen_curve=concentration(popularity(sample.people.histories)),
        most_recommended=bars(titles_of(run, most), counts[most] / run.log.summary.users, "{:.0%}"),
    )


def timings_chart(run: Run) -> list[Bar]:
    seconds = run.manifest.seconds
    return bars(list(seconds), list(seconds.values()), "{:,.1f} s")
