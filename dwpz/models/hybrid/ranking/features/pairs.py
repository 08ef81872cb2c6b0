"""Features of a person and an item together: Parzen sums over the person's history. Also gathers all features."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.hybrid.ranking.features.items import item_features
from dwpz.models.hybrid.ranking.features.people import person_features, repeat_features
from dwpz.models.hybrid.ranking.features.scales import Features, floored_log, signed_log
from dwpz.models.hybrid.retrieval.content import overlaps
from dwpz.models.hybrid.retrieval.counts import scale_rows
from dwpz.models.hybrid.retrieval.factors import SHARPNESS, cosines, kernel_masses
from dwpz.models.hybrid.retrieval.histories import PLACE
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.retriever import ITEM_TABLES, Retriever
from dwpz.models.hybrid.retrieval.search import SHARPENED, STRONGEST, locate, reverse_sums, table_sums
from dwpz.models.hybrid.retrieval.views import HistoryView
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

# The linear weights before any example is seen: for items that are new to a person, and for their own.
DISCOVERY_PRIORS = {
    "mixture, chance": 1.0,
    "season, lift": 0.7,
    "trend, 1": 0.3,
    "popularity, new": -3.0,
    "new items, evidence": 0.6,
    "new items, coverage": 2.0,
}
REPEAT_PRIORS = {"habit, share": 1.0, "season, lift": 0.5}
_SMALL = np.float32(3e-4)  # a share of a person's next item below which differences mean little


@dataclass(frozen=True)
class TableSums:
    """The tables' sums at some candidates."""

    shares: Features  # by component of the mixture
    sharpened: Features  # by item-to-item table: the sum of squares
    strongest: dict[str, tuple[np.ndarray, np.ndarray]]  # by item-to-item table: the largest term, and its own item


def gather(retriever: Retriever, view: HistoryView, asked: Rows) -> TableSums:
    shares = {f"demand, {name}": values[asked.columns] for name, values in retriever.demand.items()}
    sharpened, strongest = {}, {}
    for name, query in view.queries.items():
        credited = query.rows.with_values(view.credits.get(name, query.rows.values))
        sums, items = table_sums(replace(query, rows=credited), asked)
        shares |= {f"{name}, {window}": sums[at] for at, window in enumerate(retriever.windows[name])}
        if name in ITEM_TABLES:
            sharpened[name], strongest[name] = sums[SHARPENED], (sums[STRONGEST], items)
    if "attributes" in view.queries:  # the table holds only how a group differs from everyone
        shares["attributes, all"] = shares["attributes, all"] + retriever.current_demand[asked.columns]
    if retriever.sharing == "pooled":  # everyone is a neighbour, with the same weight
        shares |= dict.fromkeys(("neighbours, fitted", "neighbours, equal"), shares["demand, strength"])
    return TableSums(shares, sharpened, strongest)


def _cosines(family: str, names: tuple[str, ...], view: HistoryView, asked: Rows, vectors: np.ndarray) -> Features:
    windows = {name: view.windows[name] for name in names if name in view.windows}
    found = cosines(view.points, np.array(list(windows.values()), np.float32), asked, vectors)
    return {f"{family}, {name}": row for name, row in zip(windows, found, strict=True)}


def _latent_features(retriever: Retriever, view: HistoryView, asked: Rows) -> Features:
    """What reaches past a table's own rows: kernels on the factors, and the rows of the candidates themselves."""
    ordered, vectors = retriever.reader.ordered, retriever.factors.vectors
    near = view.histories.table[PLACE, view.entries] < retriever.config.kernel_items // (2 if ordered else 1)

    def points(window: str) -> Rows:
        kept = view.points.with_values(np.maximum(view.windows[window], 0)).keep(near)
        return scale_rows(kept, 1 / (row_sums(kept, kept.values) + 1e-9))

    recent = points("recent" if ordered else "all")
    features = _cosines("factors", ("all", "liked", "recent", "latest"), view, asked, vectors)
    for sharpness, masses in zip(SHARPNESS, kernel_masses(recent, asked, vectors), strict=True):
        features[f"factors, kernel {sharpness:g}"] = floored_log(masses, 1e-4)
    for name, own in {"cooccurrence": recent, **({"precedes": points("latest")} if ordered else {})}.items():
        masses = retriever.row_masses[name]
        direct, indirect = reverse_sums(
            retriever.tables[name], scale_rows(own, 1 / (row_sums(own, own.values * masses[own.columns]) + 1e-9)), asked
        )
        features[f"{name}, reverse"] = signed_log(direct / _SMALL)
        features[f"{name}, two steps"] = floored_log(indirect / masses[asked.columns], 1e-5)
    if ordered:
        windows = "recent", "latest", "last", "previous"
        features |= _cosines("sequence", windows, view, asked, retriever.sequence_factors.vectors)
    return features


def _content_features(retriever: Retriever, view: HistoryView, asked: Rows, sums: TableSums) -> Features:
    points, names = view.points, ("all", next(name for name in ("latest", "liked", "rare") if name in view.windows))
    totals = [row_sums(points, np.abs(view.windows[name]))[points.owners] + 1e-6 for name in names]
    weights = np.array([view.windows[name] for name in names], np.float32) / np.array(totals, np.float32)
    found, lifts = np.zeros((2, len(asked.columns)), np.float32), {}
    for number, (block, usual) in enumerate(retriever.content_blocks):
        part, usual = overlaps(points, weights, asked, block), usual[asked.columns]
        lifts[f"content, block {number}"] = (part.sum(axis=0) - 2 * usual) / (
            np.abs(part).sum(axis=0) + 2 * np.abs(usual) + 1e-3
        )
        found += part
    linked = sums.shares["new items, all"] * np.repeat(view.masses["new items"], asked.lengths)
    window = "recent" if retriever.reader.ordered else "all"
    return {
        **lifts,
        **{f"content, overlap {name}": row for name, row in zip(names, found, strict=True)},
        **_cosines("content, audience", (window,), view, asked, retriever.predictions.vectors),
        "new items, evidence": signed_log(100 * linked),
        "new items, coverage": linked / retriever.row_masses["content"][asked.columns],
    }


@dataclass(frozen=True)
class Description:
    features: Features  # of every candidate
    sums: TableSums
    started: np.ndarray  # whether the candidate's person has any event. The mixture alone serves those with none
    own: np.ndarray  # the candidates that are the person's own items
    repeats: Features  # of those alone, and including `features`


class Describer:
    def __init__(self, retriever: Retriever, mixture: Mixture) -> None:
        self._retriever, self._mixture, self._items = retriever, mixture, item_features(retriever)

    def __call__(self, view: HistoryView, asked: Rows) -> Description:
        """No row of `asked` holds an item twice. A candidate's features do not depend on the other candidates."""
        retriever, lengths, items = self._retriever, asked.lengths, asked.columns.astype(np.intp)
        sums, started = gather(retriever, view, asked), np.repeat(view.started, lengths) > 0
        features, chance = {}, np.zeros(len(items), np.float32)
        for name, shares in sums.shares.items():
            without, given = self._mixture.weight(name)
            chance += (given if started.all() else np.where(started, given, without)) * shares
            if name.startswith("attributes"):
                features[name] = floored_log(shares, 1e-6) - floored_log(retriever.current_demand[items], 1e-6)
            elif not name.startswith("demand"):
                features[name] = signed_log(shares / _SMALL)
        features["mixture, chance"] = floored_log(chance, retriever.floor)
        features |= {f"{name}, sharpened": signed_log(1e5 * squares) for name, squares in sums.sharpened.items()}
        features |= _latent_features(retriever, view, asked)
        if retriever.content.vectors.width:
            features |= _content_features(retriever, view, asked, sums)
        features |= {name: values[items] for name, values in self._items.items()}
        features |= {name: np.repeat(values, lengths) for name, values in person_features(retriever, view).items()}
        entries = locate(view.histories.items, asked)
        had = np.flatnonzero(entries >= 0)
        repeats = {name: values[had] for name, values in features.items()}
        return Description(
            features, sums, started, had, repeats | repeat_features(retriever, view.histories, entries[had])
        )
