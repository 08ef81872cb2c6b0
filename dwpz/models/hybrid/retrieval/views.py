"""People's histories as queries on the tables: which rows count for each person, and how much in each window."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.retrieval import histories as own
from dwpz.models.hybrid.retrieval.bandwidths import time_kernel
from dwpz.models.hybrid.retrieval.histories import OwnItems
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.neighbours import nearest_episodes
from dwpz.models.hybrid.retrieval.retriever import ITEM_TABLES, SEQUENCE_TABLES, Preferences, Retriever
from dwpz.models.hybrid.retrieval.search import WINDOWS, TableQuery
from dwpz.models.inputs import People
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

_LATEST = 16  # events
_SEQUENCE_ITEMS = 48  # the latest items for which the tables of transitions are read
_DISLIKE = -0.5  # the weight of an item whose last event is a dislike
_NEGLIGIBLE = 2e-4  # a row that holds less of the mixture is not read in the search


@dataclass(frozen=True)
class HistoryView:
    histories: OwnItems
    preferences: Preferences
    points: Rows  # people by items: the latest of their items
    entries: np.ndarray  # where each of those is in the histories
    windows: dict[str, np.ndarray]  # a weight for each of those
    queries: dict[str, TableQuery]  # by table. Each window's weights make its sum a distribution over the catalogue
    credits: dict[str, np.ndarray]  # by item-to-item table: each row's weight as a reason, which is 0 for a dislike
    masses: dict[str, np.ndarray]  # by table: what the first window's sum was divided by

    @property
    def started(self) -> np.ndarray:
        """(people,) 1 for those with any event, else 0: their row of the mixture."""
        return (self.points.lengths > 0).astype(np.intp)

    def search_terms(self, retriever: Retriever) -> list[tuple[Rows, Rows]]:
        """For each table, the rows that matter to the mixture with their weights, and the table."""
        terms = []
        for name, query in self.queries.items():
            masses = retriever.row_masses[name][query.rows.columns] if name in ITEM_TABLES else 1
            terms.append((query.rows.keep(np.abs(query.rows.values) * masses > _NEGLIGIBLE), query.table))
        return terms


def _windows(retriever: Retriever, points: Rows, table: np.ndarray, bandwidths: np.ndarray) -> dict[str, np.ndarray]:
    values, ages, ago = points.values, table[own.AGE], table[own.LAST_BASKET]
    windows = {"all": values}
    if retriever.rated:
        windows["liked"] = values * (table[own.TASTE] > 0)
    if not retriever.reader.ordered:
        return windows | {"rare": values / np.sqrt(retriever.demand["strength"][points.columns].clip(1e-7))}
    return windows | {
        "recent": values * time_kernel(ages, np.repeat(bandwidths, points.lengths)),
        "latest": values * ((ages < _LATEST) | (ago == 0)) / (1 + ages),
        "last": values * (ago == 0),
        "previous": values * (ago == 1),
    }


def view_of(
    retriever: Retriever, people: People, histories: OwnItems, preferences: Preferences, mixture: Mixture
) -> HistoryView:
    latest = histories.latest(retriever.history_items)
    table, points = histories.table[:, latest], histories.items.keep(latest)
    points = points.with_values(np.where(points.values > 0, points.values, _DISLIKE * (table[own.TASTE] < 0)))
    windows, queries, credits = _windows(retriever, points, table, preferences.bandwidths), {}, {}
    masses: dict[str, np.ndarray] = {}
    started, near = (points.lengths > 0).astype(np.intp), table[own.PLACE] < _SEQUENCE_ITEMS

    def rows_and_weights(name: str) -> tuple[Rows, list[np.ndarray]]:
        if name == "attributes":
            return people.attributes, [people.attributes.values]
        if name == "neighbours":
            return preferences.weights, [preferences.weights.values, np.ones_like(preferences.weights.values)]
        if name == "episodes":
            context = points.with_values(windows["latest"]).keep(table[own.PLACE] < retriever.config.episode_events)
            found = nearest_episodes(context, people.panel_rows, retriever.episodes, retriever.config)
            return found, [found.values]
        if name in SEQUENCE_TABLES:
            return points.keep(near), [windows[window][near] for window in retriever.windows[name]]
        return points, [windows[window] for window in retriever.windows[name]]

    for name in retriever.tables:
        rows, weights = rows_and_weights(name)
        row_masses = retriever.row_masses[name][rows.columns] if name in ITEM_TABLES else 1
        scaled, lengths = np.zeros((WINDOWS + 1, len(rows.columns)), np.float32), rows.lengths
        for at, (window, weight) in enumerate(zip(retriever.windows[name], weights, strict=True)):
            mass = row_sums(rows, np.abs(weight) * row_masses) + np.float32(1e-9)
            mass = np.ones_like(mass) if name == "attributes" else mass  # each attribute adds its own lift
            masses.setdefault(name, mass)
            scaled[at] = weight / np.repeat(mass, lengths)
            scaled[-1] += scaled[at] * np.repeat(mixture.weight(f"{name}, {window}")[started], lengths)
        queries[name] = TableQuery(retriever.tables[name], rows.with_values(scaled[-1]), scaled[:-1])
        if name in ITEM_TABLES:
            credits[name] = scaled[-1] * (table[own.TASTE, near if name in SEQUENCE_TABLES else slice(None)] >= 0)
    return HistoryView(histories, preferences, points, np.flatnonzero(latest), windows, queries, credits, masses)
