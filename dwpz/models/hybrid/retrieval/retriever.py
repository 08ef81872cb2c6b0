"""Retrieval's shared arrays as one object, which also fits each person's neighbours and bandwidth."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.retrieval import histories as own
from dwpz.models.hybrid.retrieval.bandwidths import fit_bandwidths, time_kernel
from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.content import ContentVectors, ExpectedAudience
from dwpz.models.hybrid.retrieval.factors import ItemVectors
from dwpz.models.hybrid.retrieval.histories import HistoryReader, OwnItems, Timeline
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.neighbours import Episodes, PanelIndex, fit_weights, nearest
from dwpz.models.hybrid.retrieval.popularity import Popularity, demand
from dwpz.models.hybrid.retrieval.search import WINDOWS
from dwpz.models.inputs import People
from dwpz.numerics.algebra import row_sums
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


@dataclass(frozen=True)
class Preferences:
    """What is fitted for each person."""

    weights: Rows  # people by panel: their neighbours, with weights that sum to 1
    bandwidths: np.ndarray  # (people,) float32, in events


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
        self.history_items = self.config.history_items if self.reader.ordered else self.config.unordered_items
        self.floor = 0.05 / self.width  # a chance of being next below which differences mean nothing
        self.cold = self.popularity["people"] == 0

    def _shared(self, name: str) -> Any:
        return self._context.shared(self._prefix + name)

    @cached_property
    def sequence_factors(self) -> ItemVectors:
        return self._shared("sequence-factors")

    @cached_property
    def episodes(self) -> Episodes:
        return self._shared("episodes")

    @cached_property
    def predictions(self) -> ExpectedAudience:
        return self._shared("predictions")

    @cached_property
    def content_blocks(self) -> list[tuple[Rows, np.ndarray]]:
        """For each block of columns, the items' vectors and each one's overlap with the average event."""
        vectors, blocks = self.content.vectors, []
        for first, end in pairwise(self.content.bounds):
            block = vectors.keep((vectors.columns >= first) & (vectors.columns < end))
            average = np.bincount(block.columns, block.values * self.demand["strength"][block.owners], block.width)
            blocks.append((block, row_sums(block, block.values * average[block.columns]) * (self.sharing != "own")))
        return blocks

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
        if self.reader.ordered and self.sharing != "own":
            tables["episodes"] = self.episodes.sequels
        return tables | {"neighbours": self.sources.items}

    @cached_property
    def windows(self) -> dict[str, tuple[str, ...]]:
        """By table, the windows that it is read through."""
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
        windows = {"demand": tuple(self.demand)} | self.windows
        return tuple(f"{name}, {window}" for name, some in windows.items() for window in some)

    @cached_property
    def row_masses(self) -> dict[str, np.ndarray]:
        """A row that holds little is padded, so that weak evidence is not blown up into a whole distribution."""
        sums = {
            name: row_sums(table, np.abs(table.values)) for name, table in self.tables.items() if name in ITEM_TABLES
        }
        return {name: sum_ + (0.2 * sum_.sum() + 1e-6) / max(np.count_nonzero(sum_), 1) for name, sum_ in sums.items()}

    def bandwidths(self, histories: OwnItems, optimise: bool = True) -> np.ndarray:
        if not (optimise and self.sharing == "learned" and self.reader.ordered):
            return np.full(len(histories.items), self.config.bandwidth, np.float32)
        nearby = histories.items.with_values(histories.table[own.AGE]).keep(histories.latest(self.config.kernel_items))
        return fit_bandwidths(nearby, self.sequence_factors.vectors, self.config)

    def fit(self, people: People, histories: OwnItems, optimise: bool = True) -> Preferences:
        config, latest = self.config, histories.latest(self.history_items) & (histories.items.values > 0)
        points, ages = histories.items.keep(latest), histories.table[own.AGE, latest]
        optimise &= self.sharing == "learned"
        bandwidths = self.bandwidths(histories, optimise)
        if self.sharing in ("own", "pooled"):
            return Preferences(Rows.empty(len(people), len(self.sources.items)), bandwidths)
        if self.reader.ordered:
            points = points.with_values(
                points.values * np.sqrt(time_kernel(ages, np.repeat(bandwidths, points.lengths)))
            )
        priors = nearest(points, people.panel_rows, self.sources.holders, config)
        weights = fit_weights(points, priors, self.sources, config) if optimise else priors
        return Preferences(weights, bandwidths)

    def shares(self, mixture: Mixture) -> np.ndarray:
        """(2, items): the part of the mixture that is the same for everyone with no events, and for everyone else."""
        shares = sum(np.outer(mixture.weight(f"demand, {name}"), values) for name, values in self.demand.items())
        # The table of attributes holds only how a group differs from everyone.
        shares = shares + np.outer(mixture.weight("attributes, all"), self.current_demand)
        return (shares * (1 + 1e-3 * self.reader.shuffle) + 1e-12 * self.reader.shuffle).astype(np.float32)
