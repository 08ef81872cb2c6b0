"""The named features of a candidate. The part of a name before its comma is its family, which explanations group by."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.retrieval import histories as own
from dwpz.models.hybrid.retrieval.content import overlaps
from dwpz.models.hybrid.retrieval.factors import SHARPNESS, cosines, kernel_masses
from dwpz.models.hybrid.retrieval.histories import BASKET_HALF_LIVES, HALF_LIVES, OwnItems
from dwpz.models.hybrid.retrieval.popularity import TREND_HALF_LIVES
from dwpz.models.hybrid.retrieval.retriever import ITEM_TABLES, HistoryView, Mixture, Retriever
from dwpz.models.hybrid.retrieval.search import SHARPENED, STRONGEST, locate, reverse_sums, table_sums
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

Features = dict[str, np.ndarray]

# The linear weights before any example is seen: for items that are new to a person, and for their own.
DISCOVERY_PRIORS = {"mixture, chance": 1.0, "season, lift": 0.7, "trend, 1": 0.3, "popularity, new": -1.5, "new items, coverage": 3.0}
REPEAT_PRIORS = {"habit, share": 1.0, "season, lift": 0.5}
_SMALL = np.float32(3e-4)  # a share of a person's next item below which differences mean little


def _log(values: np.ndarray, floor: float) -> np.ndarray:
    return np.log(np.maximum(values, 0, dtype=np.float32) + np.float32(floor))


def _signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log(1 + np.abs(values)), values)


def item_features(retriever: Retriever) -> Features:
    counted, timed = retriever.popularity, not np.isnan(retriever.reader.timeline.now)
    people, strength = counted["people"], counted["strength"]

    def mean(name: str, doubt: float = 3) -> np.ndarray:
        return (counted[name] + doubt * counted[name].sum() / max(people.sum(), 1e-9)) / (people + doubt)

    def lift(part: np.ndarray, whole: np.ndarray, doubt: float = 1) -> np.ndarray:
        return np.log((part + doubt) / (whole * part.sum() / max(whole.sum(), 1e-9) + doubt))

    features = {
        "popularity, users": np.log(strength + 0.5),
        "factors, length": _log(retriever.factors.lengths, 1e-3),
        "popularity, history length": mean("history length"),
        "popularity, light users": lift(counted["light users"], strength, 0.5),
        "popularity, repeaters": _log(mean("repeaters", 5), 0.01),
        "popularity, repeats": _log(mean("repeats", 5), 0.01),
    }
    features |= {f"appeal, {name}": mean(name, 5) for name in ("likes", "dislikes") if counted[name].any()}
    if retriever.reader.ordered:
        features["popularity, stage"] = mean("stage")
        features |= {f"popularity, {name}": lift(counted[name], strength, 0.2) for name in ("openings", "closings")}
    if timed:
        for life in TREND_HALF_LIVES:
            features[f"trend, {life:g}"] = lift(counted[f"recent {life:g}"], strength)
        features["trend, sales"] = _log(counted["recent 0.25"] / max(counted["recent 0.25"].sum(), 1e-9), 1e-6)
        features["trend, rise"] = lift(counted["recent 0.25"], counted["recent 1"])
        features["trend, age"] = _log(np.minimum(counted.extremes[0], 3), 0.1)
        features["trend, silence"] = _log(np.minimum(-counted.extremes[1], 3), 0.03)
        features["season, lift"] = lift(counted["a year ago, after"], counted["a year ago, before"], 3)
        for name in ("content", "cooccurrence"):
            if (near := retriever.tables.get(name)) is not None:
                total = row_sums(near, near.values * features["trend, rise"][near.columns])
                features[f"trend, rise by {name}"] = total / (row_sums(near, near.values) + 1e-6)
    if retriever.content.vectors.width:
        near = retriever.tables["content"]
        total = row_sums(near, near.values * features["popularity, users"][near.columns])
        features["content, popularity of neighbours"] = total / (
            row_sums(near, near.values * ~retriever.cold[near.columns]) + 1e-3
        )
        features["content, expected popularity"] = retriever.predictions.popularity * retriever.cold
        features["content, expected appeal"] = retriever.predictions.appeal * retriever.cold
        features["popularity, new"] = retriever.cold
    return {name: values.astype(np.float32) for name, values in features.items()}


def person_features(retriever: Retriever, view: HistoryView) -> Features:
    histories, table = view.histories, view.histories.table
    items, preferences = histories.items.lengths.astype(np.float32), view.preferences
    popularity = _log(retriever.popularity["strength"][histories.items.columns], 0.5)
    features = {
        "person, items": _log(items, 0.5),
        "person, popularity": histories.totals(popularity) / (items + 1e-3),
        "person, repeats": _log(histories.totals(table[own.VISITS] - 1) / (items + 2), 0.02),
        "person, cooccurrence": _log(view.masses["cooccurrence"] / (items + 1), 1e-3),
        "person, neighbours": _log(row_sums(preferences.weights, preferences.weights.values**2), 0.01),
    }
    if retriever.rated:
        features["person, likes"] = histories.totals(table[own.TASTE]) / (items + 2)
    if retriever.reader.ordered:
        latest = view.windows["latest"]
        features["person, baskets"] = _log(histories.baskets, 0.5)
        features["person, last basket"] = _log(histories.totals(table[own.LAST_BASKET] == 0), 0.5)
        features["person, bandwidth"] = np.log(preferences.bandwidths)
        total = row_sums(view.points, np.abs(latest)) + 1e-6
        features["person, latest popularity"] = row_sums(view.points, latest * popularity[view.entries]) / total
    if not np.isnan(retriever.reader.timeline.now):
        for name, column, entry in (("absence", own.LAST_TIME, 0), ("tenure", own.FIRST_TIME, -1)):
            ends = histories.items.starts[:-1] if entry == 0 else histories.items.starts[1:] - 1
            features[f"person, {name}"] = _log(np.append(table[column], 0)[ends] * (items > 0), 0.05)
        features["person, activity"] = _log(histories.totals(table[own.BY_TIME + 1]), 0.3)
    return features


def habit(histories: OwnItems) -> np.ndarray:
    """For each of a person's own items, its share of their recent visits."""
    table = histories.table
    recent = np.sqrt(table[own.BY_BASKETS + 1] * table[own.BY_TIME + 2])
    recent = recent + np.float32(0.05) * table[own.STRENGTH] * table[own.VISITS]
    return recent / (histories.totals(recent) + np.float32(1e-6))[histories.owners]


def repeat_features(retriever: Retriever, histories: OwnItems, entries: np.ndarray) -> Features:
    """Of the person's own items at these entries of their histories."""
    table, owners, counted = histories.table[:, entries], histories.owners[entries], retriever.popularity
    items, visits = histories.items.columns[entries], table[own.VISITS]
    repeating = (counted["repeats"].sum() + 1) / (counted["repeats"].sum() + counted["people"].sum() + 1)
    features = {
        "habit, share": _log(habit(histories)[entries] * repeating, 1e-9),
        "habit, visits": _log(visits, 0.1),
        "habit, quantity": _log(table[own.AMOUNT] / (visits + 1e-3), 0.1),
        "habit, strength": table[own.STRENGTH],
        "habit, taste": table[own.TASTE],
        "habit, consumed": table[own.CONSUMED],
    }

    def cycle(unit: str, last: np.ndarray, first: np.ndarray, floor: float) -> Features:
        """The time since the last purchase, against the usual gap of this person and of everyone."""
        gaps, repeats = counted[f"{unit} gaps"], counted["repeats"]
        usual = (gaps[items] + 2 * gaps.sum() / max(repeats.sum(), 1)) / (repeats[items] + 2)
        since, mine = _log(last, floor), _log((first - last + 0.5 * usual) / (visits - 0.5), floor)
        found = {"last": since, "first": _log(first, floor), "gap": mine, "usual gap": _log(usual, floor)}
        return {f"due, {name} in {unit}": values for name, values in (found | {"overdue": since - mine}).items()}

    if retriever.reader.ordered:
        features |= {
            f"habit, {life:g} baskets": _log(table[own.BY_BASKETS + at], 0.05)
            for at, life in enumerate(BASKET_HALF_LIVES)
        }
        features["habit, share of baskets"] = _log(visits / (histories.baskets[owners] + 1), 0.01)
        features["habit, share of later baskets"] = _log((visits - 0.7) / (table[own.FIRST_BASKET] + 1), 0.01)
        features["habit, item's rate"] = _log(
            (counted["repeats"][items] + 0.5) / (counted["later baskets"][items] + 30), 1e-3
        )
        features |= cycle("basket", table[own.LAST_BASKET], table[own.FIRST_BASKET], 1)
    if not np.isnan(retriever.reader.timeline.now):
        features |= {
            f"habit, {life:g} horizons": _log(table[own.BY_TIME + at], 0.05) for at, life in enumerate(HALF_LIVES)
        }
        features |= cycle("time", table[own.LAST_TIME], table[own.FIRST_TIME], 0.1)
    return features


@dataclass(frozen=True)
class TableSums:
    """The tables' sums at some candidates."""

    shares: Features  # by component of the mixture
    sharpened: Features  # by table
    strongest: dict[str, tuple[np.ndarray, np.ndarray]]  # by item-to-item table: the largest term, and its own item


def gather(retriever: Retriever, view: HistoryView, asked: Rows) -> TableSums:
    evidence = TableSums(
        {f"demand, {name}": values[asked.columns] for name, values in retriever.demand.items()}, {}, {}
    )
    for name, query in view.queries.items():
        sums, items = table_sums(query, asked)
        evidence.shares.update({f"{name}, {window}": sums[at] for at, window in enumerate(view.query_windows[name])})
        if name in ITEM_TABLES:
            evidence.sharpened[name], evidence.strongest[name] = sums[SHARPENED], (sums[STRONGEST], items)
    overall = evidence.shares["demand, strength"]
    if "attributes" in view.queries:
        evidence.shares["attributes, all"] = evidence.shares["attributes, all"] + retriever.current_demand[asked.columns]
    if retriever.sharing == "pooled":  # everyone is a neighbour, with the same weight
        evidence.shares.update({"neighbours, fitted": overall, "neighbours, equal": overall})
    return evidence


def _kernel_features(retriever: Retriever, view: HistoryView, asked: Rows) -> Features:
    points, windows, features = view.points, view.windows, {}
    ordered, places = retriever.reader.ordered, view.histories.table[own.PLACE, view.entries]

    def add_cosines(family: str, names: tuple[str, ...], sources: np.ndarray, targets: np.ndarray) -> None:
        names = tuple(name for name in names if name in windows)
        found = cosines(points, np.array([windows[name] for name in names], np.float32), asked, sources, targets)
        features.update({f"{family}, {name}": row for name, row in zip(names, found, strict=True)})

    vectors, near = retriever.factors.vectors, places < retriever.config.kernel_items // (1 + ordered)
    add_cosines("factors", ("all", "liked", "recent", "latest"), vectors, vectors)
    weights = np.maximum(windows["recent" if ordered else "all"], 0)
    kept = points.with_values(weights).keep(near)
    masses = kernel_masses(kept, asked, vectors) / np.repeat(
        row_sums(kept, kept.values) + np.float32(1e-6), asked.lengths
    )
    features |= {f"factors, kernel {sharp:g}": _log(mass, 1e-4) for sharp, mass in zip(SHARPNESS, masses, strict=True)}
    for name in ["cooccurrence"]:
        query, window = view.queries[name], view.query_windows[name].index("recent" if ordered else "all")
        found = reverse_sums(query.table, query.rows.with_values(query.weights[window]).keep(near), asked)
        features[f"{name}, reverse"] = _signed_log(found[0] / _SMALL)
        features[f"{name}, two steps"] = _log(found[1] / retriever._row_masses[name][asked.columns], 1e-5)
    if ordered:
        query = view.queries["precedes"]
        found = reverse_sums(
            query.table, view.queries["follows"].rows.with_values(view.queries["follows"].weights[0]), asked
        )
        features["precedes, reverse"] = _signed_log(found[0] / _SMALL)
        features["precedes, two steps"] = _log(found[1] / retriever._row_masses["precedes"][asked.columns], 1e-5)
        add_cosines("sequence", ("recent", "latest", "last", "previous"), *[retriever.sequence_factors.vectors] * 2)
    if retriever.content.vectors.width:
        names = "all", "latest" if ordered else "liked" if retriever.rated else "rare"
        weights = np.array(
            [windows[name] / (row_sums(points, np.abs(windows[name])) + 1e-6)[points.owners] for name in names]
        )
        found = overlaps(points, weights.astype(np.float32), asked, retriever.content.vectors)
        features |= {f"content, overlap {name}": row for name, row in zip(names, found, strict=True)}
        add_cosines(
            "content, predicted factors", ("recent" if ordered else "all",), *[retriever.predictions.vectors] * 2
        )
    return features


@dataclass(frozen=True)
class Description:
    features: Features  # of every candidate
    evidence: TableSums
    started: np.ndarray  # whether the candidate's person has any event. The mixture alone serves those with none
    own: np.ndarray  # the candidates that are the person's own items
    repeats: Features  # of those alone, and including `features`


class Describer:
    def __init__(self, retriever: Retriever, mixture: Mixture) -> None:
        self._retriever, self._mixture, self._items = retriever, mixture, item_features(retriever)
        if (near := retriever.tables.get("content")) is not None:
            self._content_masses = row_sums(near, near.values) + np.float32(0.02)

    def __call__(self, view: HistoryView, asked: Rows) -> Description:
        """No row of `asked` holds an item twice. A candidate's features do not depend on the other candidates."""
        retriever, lengths, items = self._retriever, asked.lengths, asked.columns.astype(np.intp)
        evidence, chance, started = gather(retriever, view, asked), np.float32(0), np.repeat(view.started, lengths) > 0
        features = {}
        for name, shares in evidence.shares.items():
            without, given = self._mixture.weight(name)
            chance = chance + np.where(started, given, without) * shares
            if name.startswith("attributes"):
                features[name] = _log(shares, 1e-6) - _log(retriever.current_demand[items], 1e-6)
            elif not name.startswith("demand"):
                features[name] = _signed_log(shares / _SMALL)
        features["mixture, chance"] = _log(chance, retriever.floor)
        features |= {
            f"{name}, sharpened": _signed_log(sums * np.float32(1e5)) for name, sums in evidence.sharpened.items()
        }
        features |= _kernel_features(retriever, view, asked)
        for window in view.query_windows.get("new items", ())[:1]:
            sums = evidence.shares[f"new items, {window}"] * np.repeat(view.masses["new items"], lengths)
            features["new items, evidence"] = _log(sums, 0.01) - _log(np.float32(0), 0.01)
            features["new items, coverage"] = sums / self._content_masses[items]
        features |= {name: values[items] for name, values in self._items.items()}
        features |= {name: np.repeat(values, lengths) for name, values in person_features(retriever, view).items()}
        entries = locate(view.histories.items, asked)
        had = np.flatnonzero(entries >= 0)
        repeats = {name: values[had] for name, values in features.items()}
        return Description(features, evidence, started, had, repeats | repeat_features(retriever, view.histories, entries[had]))
