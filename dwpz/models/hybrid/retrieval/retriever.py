"""Joins the shared arrays with some people's histories: their fits, their queries and their candidates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.retrieval import histories as own
from dwpz.models.hybrid.retrieval.bandwidths import fit_bandwidths, time_kernel
from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.content import ContentVectors, ExpectedAudience
from dwpz.models.hybrid.retrieval.factors import ItemVectors
from dwpz.models.hybrid.retrieval.histories import HistoryReader, OwnItems, Timeline
from dwpz.models.hybrid.retrieval.neighbours import PanelIndex, fit_weights, nearest
from dwpz.models.hybrid.retrieval.popularity import Popularity, demand
from dwpz.models.hybrid.retrieval.search import WINDOWS, TableQuery
from dwpz.models.inputs import People
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows

# The windows on a history that each item-to-item table is read through: the first WINDOWS that the log can have.
ITEM_TABLES = {
    "cooccurrence": ("all", "liked", "recent", "latest", "last", "rare"),
    "ridge": ("all", "liked", "recent", "latest", "last"),
    "next ridge": ("latest", "last", "recent", "previous"),
    "follows": ("latest", "last", "recent", "previous"),
    "precedes": ("latest", "last", "recent", "previous"),
    "next": ("last", "previous", "latest"),
    "content": ("all", "liked", "latest", "last"),
    "new items": ("all", "liked", "recent"),
}
SEQUENCE_TABLES = ("follows", "precedes", "next", "next ridge")
_LATEST = 16  # events
_SEQUENCE_ITEMS = 48  # the latest items for which the tables of transitions are read
_NEGLIGIBLE = 2e-4  # a row that holds less of the mixture is not read in the search
_DISLIKE = -0.5  # the weight of an item whose only event is a dislike


@dataclass(frozen=True)
class Mixture:
    """The first-stage model: the next item is drawn from one table's sum over one window, or by popularity."""

    weights: Annotated[np.ndarray, Array("2, components", "float32", "For people with no events, then for the rest.")]
    components: tuple[str, ...]
    new_items: int = 0  # how many items with no events the ranker was trained among

    def weight(self, component: str) -> np.ndarray:
        known = component in self.components
        return self.weights[:, self.components.index(component)] if known else np.zeros(2, np.float32)


@dataclass(frozen=True)
class Preferences:
    """What is fitted for each person."""

    weights: Rows  # people by panel: their neighbours, with weights that sum to 1
    bandwidths: np.ndarray  # (people,) float32, in events


@dataclass(frozen=True)
class HistoryView:
    """Some people's histories, as the tables and kernels read them."""

    histories: OwnItems
    preferences: Preferences
    points: Rows  # people by items: the latest of their items
    entries: np.ndarray  # where each of those is in the histories
    windows: dict[str, np.ndarray]  # a weight for each of those
    queries: dict[str, TableQuery]  # by table. Each window's weights make its sum a distribution over the catalogue
    query_windows: dict[str, tuple[str, ...]]
    masses: dict[str, np.ndarray]  # by table: what the first window's sum was divided by

    @property
    def started(self) -> np.ndarray:
        """(people,) 1 for those with any event, else 0: their row of the mixture."""
        return (self.points.lengths > 0).astype(np.intp)


class Retriever:
    def __init__(self, context: Context, prefix: str, timeline: Timeline) -> None:
        """Reads the results of the steps whose names begin with `prefix`."""
        self.config: RetrievalConfig = context.config.retrieval
        self.reader, self.sharing = HistoryReader(context, timeline), context.settings.sharing
        self.rated, self.width = context.summary.feedback == "ratings", context.summary.items
        self._context, self._prefix = context, prefix
        self.popularity: Popularity = self._shared("popularity")
        self.sources: PanelIndex = self._shared("sources")
        self.factors: ItemVectors = self._shared("factors")
        self.content: ContentVectors = context.shared("lists-content")
        self.floor = 0.05 / self.width  # a chance of being next below which differences mean nothing
        self.cold = self.popularity["people"] == 0

    def _shared(self, name: str) -> Any:
        return self._context.shared(self._prefix + name)

    @cached_property
    def sequence_factors(self) -> ItemVectors:
        return self._shared("sequence-factors")

    @cached_property
    def predictions(self) -> ExpectedAudience:
        return self._shared("predictions")

    @cached_property
    def demand(self) -> dict[str, np.ndarray]:
        measures = demand(self.popularity)
        if self.content.vectors.width:
            expected = np.exp(self.predictions.popularity) * self.cold
            measures["expected"] = expected / max(expected.sum(), self.popularity["people"].sum() / 20, 1e-9)
        return {name: values.astype(np.float32) for name, values in measures.items()}

    @property
    def current_demand(self) -> np.ndarray:
        return self.demand.get("recent 1", self.demand["strength"])

    @cached_property
    def tables(self) -> dict[str, Rows]:
        names = ("cooccurrence", "ridge", *(SEQUENCE_TABLES if self.reader.ordered else ()))
        tables = {name: self._shared(name.replace(" ", "-")).rows for name in names}
        if self.content.vectors.width:
            near = self.content.neighbours
            near = near.with_values(near.values**2)
            tables |= {"content": near, "new items": near.keep(self.cold[near.owners]).transpose()}
        if self._context.summary.attributes:
            lifts = self._shared("attributes").rows
            tables["attributes"] = lifts.with_values(lifts.values * self.current_demand[lifts.columns])
        if self.reader.ordered:
            tables["episodes"] = self._shared("episodes").index.items
        return tables | {"neighbours": self.sources.items}

    @cached_property
    def _table_windows(self) -> dict[str, tuple[str, ...]]:
        possible = {
            "all",
            *["liked"] * self.rated,
            *(("recent", "latest", "last", "previous") if self.reader.ordered else ["rare"]),
        }
        wanted = ITEM_TABLES | {"attributes": ("all",), "episodes": ("all",)}
        chosen = {name: tuple(one for one in wanted.get(name, ()) if one in possible)[:WINDOWS] for name in self.tables}
        return chosen | {"neighbours": ("fitted", "equal")}

    @property
    def components(self) -> tuple[str, ...]:
        """The names of the mixture's terms."""
        windows = {"demand": tuple(self.demand)} | self._table_windows
        return tuple(f"{name}, {window}" for name, some in windows.items() for window in some)

    @cached_property
    def _row_masses(self) -> dict[str, np.ndarray]:
        """A row that holds little is padded, so that weak evidence is not blown up into a whole distribution."""
        sums = {name: row_sums(table, np.abs(table.values)) for name, table in self.tables.items()}
        return {name: sum_ + (0.2 * sum_.sum() + 1e-6) / max(np.count_nonzero(sum_), 1) for name, sum_ in sums.items()}

    def bandwidths(self, histories: OwnItems, optimise: bool = True) -> np.ndarray:
        if not (optimise and self.sharing == "learned" and self.reader.ordered):
            return np.full(len(histories.items), self.config.bandwidth, np.float32)
        nearby = histories.items.with_values(histories.table[own.AGE]).keep(histories.latest(self.config.kernel_items))
        return fit_bandwidths(nearby, self.sequence_factors.vectors, self.config)

    def fit(self, people: People, histories: OwnItems, optimise: bool = True) -> Preferences:
        config, latest = self.config, histories.latest(self.config.history_items) & (histories.items.values > 0)
        points, ages = histories.items.keep(latest), histories.table[own.AGE, latest]
        optimise &= self.sharing == "learned"
        bandwidths = self.bandwidths(histories, optimise)
        if self.sharing in ("own", "pooled"):
            return Preferences(Rows.empty(len(people), len(self.sources.items)), bandwidths)
        if self.reader.ordered:
            points = points.with_values(
                points.values * np.sqrt(time_kernel(ages, np.repeat(bandwidths, points.lengths)))
            )
        priors = nearest(points, people.panel_rows, self.sources, config)
        weights = fit_weights(points, priors, self.sources, config) if optimise else priors
        return Preferences(weights, bandwidths)

    def _episodes(self, latest: Rows, people: People) -> Rows:
        episodes = self._shared("episodes")
        found = nearest(latest.keep(latest.values > 0), np.full(len(people), -1), episodes.index, self.config)
        return found.keep(episodes.users[found.columns] != people.panel_rows[found.owners])

    def _windows(self, points: Rows, table: np.ndarray, bandwidths: np.ndarray) -> dict[str, np.ndarray]:
        values, ages, ago = points.values, table[own.AGE], table[own.LAST_BASKET]
        windows = {"all": values}
        if self.rated:
            windows["liked"] = values * (table[own.TASTE] > 0)
        if not self.reader.ordered:
            return windows | {"rare": values * self.demand["strength"][points.columns].clip(1e-7) ** np.float32(-0.5)}
        return windows | {
            "recent": values * time_kernel(ages, np.repeat(bandwidths, points.lengths)),
            "latest": values * ((ages < _LATEST) | (ago == 0)) / (1 + ages),
            "last": values * (ago == 0),
            "previous": values * (ago == 1),
        }

    def read(self, people: People, histories: OwnItems, preferences: Preferences, mixture: Mixture) -> HistoryView:
        latest = histories.latest(self.config.history_items)
        table, points = histories.table[:, latest], histories.items.keep(latest)
        points = points.with_values(np.where(points.values > 0, points.values, _DISLIKE * (table[own.TASTE] < 0)))
        windows, started = self._windows(points, table, preferences.bandwidths), (points.lengths > 0).astype(np.intp)
        queries, names, masses = {}, {}, {}
        for name, rows in self.tables.items():
            if name == "attributes":
                asked, weights = people.attributes, {"all": people.attributes.values}
            elif name == "neighbours":
                asked = preferences.weights
                weights = {"fitted": asked.values, "equal": np.ones_like(asked.values)}
            elif name == "episodes":
                asked = self._episodes(points.with_values(np.sqrt(np.maximum(windows["latest"], 0))), people)
                weights = {"all": asked.values}
            else:
                asked, weights = points, {one: windows[one] for one in ITEM_TABLES[name] if one in windows}
            names[name], padded = tuple(weights)[:WINDOWS], np.zeros((WINDOWS, len(asked.columns)), np.float32)
            padded[: len(names[name])] = [weights[one] for one in names[name]]
            if name in SEQUENCE_TABLES:
                near = table[own.PLACE] < _SEQUENCE_ITEMS
                asked, padded = asked.keep(near), padded[:, near].copy()
            row_masses = self._row_masses[name][asked.columns] if name in ITEM_TABLES else 1
            mixed, lengths = np.zeros(len(asked.columns), np.float32), asked.lengths
            for window, weight in zip(names[name], padded, strict=False):
                mass = row_sums(asked, np.abs(weight) * row_masses) + np.float32(1e-9)
                masses.setdefault(name, mass)
                weight /= np.repeat(mass, lengths)
                mixed += weight * np.repeat(mixture.weight(f"{name}, {window}")[started], lengths)
            queries[name] = TableQuery(rows, asked.with_values(mixed), padded)
        return HistoryView(histories, preferences, points, np.flatnonzero(latest), windows, queries, names, masses)

    def shares(self, mixture: Mixture) -> np.ndarray:
        """(2, items): the part of the mixture that is the same for everyone with no events, and for everyone else."""
        shares = sum(np.outer(mixture.weight(f"demand, {name}"), values) for name, values in self.demand.items())
        # The table of attributes holds only how a group differs from everyone.
        shares = shares + np.outer(mixture.weight("attributes, all"), self.current_demand)
        return (shares * (1 + 1e-3 * self.reader.shuffle) + 1e-12 * self.reader.shuffle).astype(np.float32)

    def search_terms(self, view: HistoryView) -> list[tuple[Rows, Rows]]:
        """For each table, the rows that matter to the mixture with their weights, and the table."""
        terms = []
        for name, query in view.queries.items():
            masses = self._row_masses[name][query.rows.columns] if name in ITEM_TABLES else 1
            terms.append((query.rows.keep(np.abs(query.rows.values) * masses > _NEGLIGIBLE), query.table))
        return terms
