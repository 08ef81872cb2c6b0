"""How far new events follow the patterns of earlier ones.

These figures need no model, so the same test on the log's own newest tenth says what to expect on a first night.
"""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.evaluation.baselines import SMOOTHING
from dwpz.models.events import Events
from dwpz.models.inputs import Clock, People
from dwpz.numerics.algebra import times, unit
from dwpz.numerics.draws import draw
from dwpz.numerics.keys import find, find_sorted
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import leading_directions, random_directions
from dwpz.pipeline.gate.arrivals import Arrivals
from dwpz.pipeline.gate.figures import mean_figure, share_below
from dwpz.store.verdicts import Figure

Figures = dict[str, Figure | None]
_BACKTESTED, _MANY_REPEATS, _HAD = 0.1, 0.15, 1e9
_RANK, _ROUNDS, _RIVALS = 32, 3, 8


@dataclass(frozen=True)
class Past:
    """Some users' ratings or purchases."""

    people: People
    item_keys: np.ndarray
    vectors: np.ndarray  # (items, _RANK): near for items that the same users have
    repeats: bool  # whether users often come back to an item, which is then as near to their taste as any can be


def patterns(old: People, item_keys: np.ndarray, clock: Clock, arrivals: Arrivals) -> tuple[Figures, Figures]:
    """The figures of the arrivals, and those of the backtest. `old` holds only ratings or purchases."""
    newest = _newest(old, item_keys, clock)
    if newest.all():
        return {}, {}
    earlier = replace(old, events=old.events.keep(~newest))
    vectors = _item_vectors(earlier.histories, item_keys)
    repeats = len(old.histories.columns) < (1 - _MANY_REPEATS) * len(old.events.items)
    expected = _figures(Past(earlier, item_keys, vectors, repeats), Arrivals.sample(old, item_keys, newest))
    return _figures(Past(old, item_keys, vectors, repeats), arrivals), expected


def _newest(old: People, item_keys: np.ndarray, clock: Clock) -> np.ndarray:
    """A mask of the latest tenth of the events, or of a random tenth if they have no order."""
    events = old.events
    if clock == "position":
        return np.asarray(events.starts[1:][events.owners] - np.arange(len(events.items)) <= _tenths(events))
    moments = np.nan_to_num(events.times)
    if len(moments) and (later := moments > np.quantile(moments, 1 - _BACKTESTED)).mean() > _BACKTESTED / 2:
        return np.asarray(later)
    return draw(0, "backtest", old.keys[events.owners], item_keys[events.items]) < _BACKTESTED


def _tenths(events: Events) -> np.ndarray:
    return np.asarray(np.ceil(_BACKTESTED * events.lengths)[events.owners])


def _item_vectors(histories: Rows, item_keys: np.ndarray) -> np.ndarray:
    holders = np.bincount(histories.columns, minlength=histories.width)
    matrix = histories.with_values((histories.lengths[histories.owners] * holders[histories.columns]) ** -0.5)
    directions = leading_directions(matrix, random_directions(item_keys, _RANK, seed=0), _ROUNDS)
    vectors = unit(times(matrix.transpose(), times(matrix, directions)))
    return np.asarray((vectors - holders @ vectors / holders.sum()) * (holders > 0)[:, None], np.float32)


def _figures(past: Past, arrivals: Arrivals) -> Figures:
    histories = past.people.histories
    holders = np.bincount(histories.columns, minlength=histories.width)
    items = find(past.item_keys, arrivals.items)
    known = (items >= 0) & (holders[items] > 0)
    arrivals, items = arrivals.keep(known), items[known]
    if not len(arrivals):
        return {}
    rows = find_sorted(past.people.keys, arrivals.users)
    figures = {
        "live_popularity": mean_figure(share_below(holders[holders > 0], holders[items]), arrivals.users, items, 0.5),
        "live_taste": _taste(past, rows[rows >= 0], items[rows >= 0]),
    }
    if past.people.feedback == "ratings":
        figures["live_agreement"] = _agreement(histories, rows, items, arrivals)
        figures["live_variety"] = _variety(arrivals)
    return figures


def _taste(past: Past, rows: np.ndarray, items: np.ndarray) -> Figure | None:
    """How often a user's new item is nearer to their history than the item of somebody else's event is."""
    histories = past.people.histories
    tastes = histories.with_values(np.ones(len(histories.columns))).csr() @ past.vectors
    rivals = histories.columns[np.random.default_rng(0).integers(len(histories.columns), size=(len(rows), _RIVALS))]
    both = np.column_stack([items, rivals])
    had = find_sorted(histories.pair_keys, (rows[:, None] * histories.width + both).ravel()).reshape(both.shape) >= 0
    nearness = np.where(had, _HAD, np.einsum("ek,erk->er", tastes[rows], past.vectors[both]))
    usable = past.vectors[both].any(axis=2) & (histories.lengths[rows, None] > 0) & (past.repeats | ~had)
    compared = usable[:, :1] & usable[:, 1:]
    wins = (compared * (1 + np.sign(nearness[:, :1] - nearness[:, 1:])) / 2).sum(axis=1)
    tested = compared.any(axis=1)
    return mean_figure(wins[tested] / compared.sum(axis=1)[tested], rows[tested], items[tested], 0.5)


def _agreement(ratings: Rows, rows: np.ndarray, items: np.ndarray, arrivals: Arrivals) -> Figure | None:
    """The slope of the new ratings on their items' averages, both taken from each user's own average."""
    overall = ratings.values.mean(dtype=np.float64)
    means = (np.bincount(ratings.owners, ratings.values, len(ratings)) + overall) / (ratings.lengths + 1)
    above = np.bincount(ratings.columns, ratings.values - means[ratings.owners], ratings.width)
    effects = (above / (np.bincount(ratings.columns, minlength=ratings.width) + SMOOTHING))[items]
    effects -= effects.mean()
    given = arrivals.values - np.where(rows >= 0, means[rows], overall)
    if effects.std() < 1e-9:
        return None
    return mean_figure(effects * (given - given.mean()) / effects.var(), arrivals.users, items, scale=2.5)


def _variety(arrivals: Arrivals) -> Figure | None:
    """How often two new ratings by one user differ."""
    paired = np.flatnonzero(arrivals.users[1:] == arrivals.users[:-1])
    differ = arrivals.values[paired] != arrivals.values[paired + 1]
    return mean_figure(differ.astype(np.float64), arrivals.users[paired], arrivals.items[paired], scale=0.7)
