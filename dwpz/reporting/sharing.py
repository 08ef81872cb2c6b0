"""Who gains from others' data, and whose data that is."""

import numpy as np

from dwpz.evaluation.comparison import bands
from dwpz.evaluation.metrics import ratio
from dwpz.models.results import Fits
from dwpz.reporting.charts import Bar, Line, bars, cells
from dwpz.reporting.sample import Sample, titles_of
from dwpz.reporting.tastes import favourites, taste_groups
from dwpz.store.recommender_runs import RecommenderRun


def gains(sample: Sample) -> list[Bar]:
    """In points of soft accuracy, by length of history. Only ratings have a right answer."""
    if sample.people.feedback != "ratings":
        return []
    fitted = sample.fits.flags == 0
    points, by_band = (
        100 * sample.fits.gain[fitted].astype(np.float64),
        dict(bands(sample.people.histories.lengths[fitted])),
    )
    return bars([f"{name} ratings" for name in by_band], [points[band].mean() for band in by_band.values()], "{:+.1f}")


def taste_map(run: RecommenderRun, sample: Sample) -> list[Line]:
    """The mean weight that one taste group gives to a member of another, over the mean that it gives to anyone."""
    groups, panel_rows = taste_groups(sample.people), sample.people.panel_rows
    sizes, sources = np.bincount(groups[groups >= 0]), np.full(sample.fits.weights.width, -1)
    sources[panel_rows[panel_rows >= 0]] = groups[panel_rows >= 0]
    if len(sizes) < 2 or not (sources >= 0).any():
        return []
    others = np.bincount(sources[sources >= 0], minlength=len(sizes))
    others = others - ((groups[:, None] == np.arange(len(sizes))) & (panel_rows[:, None] >= 0))
    given = _given_to_groups(sample.fits, sources, others)
    shares = np.nan_to_num(ratio(given, given.sum(axis=1, keepdims=True)))
    even = others / np.maximum(others.sum(axis=1, keepdims=True), 1) * shares.sum(axis=1, keepdims=True)
    members = [groups == group for group in range(len(sizes))]
    coloured = cells(np.array([ratio(shares[rows].sum(axis=0), even[rows].sum(axis=0)) for rows in members]), 1)
    liked = favourites(sample.people, groups)
    return [
        Line(chr(ord("A") + group), int(size), titles_of(run, liked[group]), coloured[group])
        for group, size in enumerate(sizes)
    ]


def _given_to_groups(fits: Fits, sources: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(people, groups) the sum of the weights of a group's sources, of whom `others` are not the person."""
    listed = fits.weights.keep(sources[fits.weights.columns] >= 0)
    places = listed.owners * others.shape[1] + sources[listed.columns]
    rest = fits.rest_weight.astype(np.float64)
    beyond_rest = np.bincount(places, listed.values - rest[listed.owners], others.size).reshape(others.shape)
    return np.maximum(beyond_rest + rest[:, None] * others, 0)
