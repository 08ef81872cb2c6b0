"""Who gains from others' data, and whose data that is."""

from dataclasses import dataclass

import numpy as np

from dwpz.evaluation.comparison import bands
from dwpz.evaluation.metrics import ratio
from dwpz.models.results import Fits
from dwpz.reporting.charts import Bar, bars, shade
from dwpz.reporting.sample import Sample
from dwpz.reporting.tastes import favourites, taste_groups
from dwpz.reporting.titles import titles_of
from dwpz.store.runs import Run

MOST_SETS = 40
MOST_GAINERS = 6
LEAST_WEIGHT = 0.01  # all below this have one colour
LEAST_CONTRAST = 1.25  # the ratio of full colour is at least this, so that nearly equal weights look equal


@dataclass(frozen=True)
class Cell:
    value: float
    colour: str
    dark: bool


@dataclass(frozen=True)
class Line:
    label: str
    size: int
    titles: list[str]
    cells: list[Cell | None]


def gains(run: Run, sample: Sample) -> list[Bar]:
    """In points of soft accuracy: by length of history, or for the sets of a grouped table that gain most."""
    if run.plan.feedback == "clicks":  # which have no right answer
        return []
    fitted = (sample.fits.flags == 0) & sample.targets
    users, points = sample.users[fitted], 100 * sample.fits.gain[fitted].astype(np.float64)
    if run.plan.feedback == "classes":
        most = np.argsort(-points, kind="stable")[:MOST_GAINERS]
        return bars(run.ids.users[users[most]].tolist(), points[most], "{:+.1f}")
    by_band = dict(bands(run.data.ratings.lengths[users]))
    labels = [f"{name} {run.plan.feedback}" for name in by_band]
    return bars(labels, [points[band].mean() for band in by_band.values()], "{:+.1f}")


def taste_map(run: Run, sample: Sample) -> list[Line]:
    """The mean weight that one taste group gives to a member of another, over the mean that it gives to anyone."""
    groups = taste_groups(run.data.ratings, sample)
    sizes = np.bincount(groups[groups >= 0])
    if len(sizes) < 2:
        return []
    others = sizes - (groups[sample.users, None] == np.arange(len(sizes)))
    given = _given_to_groups(sample.fits, groups, others)
    shares = np.nan_to_num(ratio(given, given.sum(axis=1, keepdims=True)))
    even = others / others.sum(axis=1, keepdims=True) * shares.sum(axis=1, keepdims=True)
    members = [groups[sample.users] == group for group in range(len(sizes))]
    cells = _cells(np.array([ratio(shares[rows].sum(axis=0), even[rows].sum(axis=0)) for rows in members]), 1)
    liked = favourites(run.data.ratings, sample.users, groups[sample.users])
    return [
        Line(chr(ord("A") + group), int(size), titles_of(run.ids, liked[group]), cells[group])
        for group, size in enumerate(sizes)
    ]


def set_matrix(run: Run, sample: Sample) -> tuple[list[str], list[Line]]:
    """The names of the largest sets, and for each fitted one the weight that it gives to every other."""
    sizes, fitted = run.data.ratings.lengths, sample.targets
    shown = np.sort(np.lexsort((-sizes[sample.users], ~fitted))[:MOST_SETS])
    rows, sources = shown[fitted[shown]], sample.users[shown]
    weights = np.empty((len(rows), len(sources)))
    for line, row in enumerate(rows):
        everyone = np.full(len(sizes), sample.fits.rest_weight[row], np.float64)
        listed = sample.fits.weights.span(row)
        everyone[sample.fits.weights.columns[listed]] = sample.fits.weights.values[listed]
        everyone[sample.users[row]] = np.nan
        weights[line] = everyone[sources]
    lines = [
        Line(str(run.ids.users[target]), int(sizes[target]), [], cells)
        for target, cells in zip(sample.users[rows], _cells(weights, None), strict=True)
    ]
    return run.ids.users[sources].tolist(), lines


def colour_key(lines: list[Line]) -> list[Cell]:
    """Up to five of a map's cells that read differently, from the least to the greatest."""
    cells = sorted({round(cell.value, 2): cell for line in lines for cell in line.cells if cell}.items())
    places = np.linspace(0, len(cells) - 1, min(len(cells), 5)).astype(int)
    return [cells[place][1] for place in places]


def _given_to_groups(fits: Fits, groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(people, groups) the sum of the weights of a group's members, of whom `others` are not the person."""
    listed = fits.weights.keep(groups[fits.weights.columns] >= 0)
    cells = listed.owners * others.shape[1] + groups[listed.columns]
    rest = fits.rest_weight.astype(np.float64)
    beyond_rest = np.bincount(cells, listed.values - rest[listed.owners], others.size).reshape(others.shape)
    return np.maximum(beyond_rest + rest[:, None] * others, 0)


def _cells(ratios: np.ndarray, neutral: float | None) -> list[list[Cell | None]]:
    """Coloured on a log scale, by how far each is from `neutral`, or else from their geometric mean."""
    logs = np.log(np.maximum(ratios, LEAST_WEIGHT))
    if np.isfinite(logs).any():
        logs -= np.nanmean(logs) if neutral is None else np.log(neutral)
        logs /= max(np.nanquantile(np.abs(logs), 0.95), np.log(LEAST_CONTRAST))
    return [
        [
            None if np.isnan(value) else Cell(value, shade(strength), strength > 0.65)
            for value, strength in zip(values, strengths, strict=True)
        ]
        for values, strengths in zip(ratios, logs, strict=True)
    ]
