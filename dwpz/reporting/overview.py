"""The data, the features, the catalogue and the timings."""

from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np

from dwpz.evaluation.baselines import popularity
from dwpz.evaluation.comparison import bands
from dwpz.models.multisite.model import Grouped
from dwpz.models.records import take
from dwpz.reporting.charts import Bar, bars, concentration
from dwpz.reporting.sample import Sample
from dwpz.reporting.titles import titles_of
from dwpz.reporting.words import nouns
from dwpz.store.runs import Run

MOST_BARS = 12
_PROBED_SETS, _PROBES, _LEAST_PROBES = 8, 8_000, 8  # rows predicted in all, and at least for each set and column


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


def features_chart(run: Run, sample: Sample) -> list[Bar]:
    if run.plan.feedback == "clicks":  # bandwidths are learned from likes and dislikes
        return []
    if run.plan.feedback == "classes":
        names, amounts = _influence(run, sample)
    else:  # a narrow kernel makes a feature count
        names, amounts = list(run.summary.feature_names), 1 / np.maximum(run.summary.bandwidths, 1e-9)
    most = np.argsort(-amounts, kind="stable")[:MOST_BARS]
    return bars([names[each] for each in most], amounts[most] / (amounts.sum() or 1), "{:.0%}")


def _influence(run: Run, sample: Sample) -> tuple[list[str], np.ndarray]:
    """Of each column, on some of the sets. Bandwidths would miss all that the start has learned."""
    model, fitted = cast(Grouped, run.model), np.flatnonzero(sample.targets)
    chosen, amounts = fitted[:: len(fitted) // _PROBED_SETS + 1], np.zeros(len(model.columns))
    for one in chosen[:, None]:
        count = max(_PROBES // (len(chosen) * len(amounts)), _LEAST_PROBES)
        amounts += model.influence(run.data.people(sample.users[one]), take(sample.fits, one), count)
    return model.columns, amounts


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
    seconds, noun = run.manifest.seconds, nouns(run.plan.feedback)
    return bars([noun.get(phase, phase) for phase in seconds], list(seconds.values()), "{:,.1f} s")
