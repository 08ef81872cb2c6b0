"""Features of a person alone, and of their habits with an item that they have had."""

import numpy as np

from dwpz.models.hybrid.ranking.features.scales import Features, floored_log
from dwpz.models.hybrid.retrieval import histories as own
from dwpz.models.hybrid.retrieval.histories import BASKET_HALF_LIVES, HALF_LIVES, OwnItems
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.models.hybrid.retrieval.views import HistoryView
from dwpz.numerics.algebra import row_sums


def person_features(retriever: Retriever, view: HistoryView) -> Features:
    histories, table = view.histories, view.histories.table
    items, preferences = histories.items.lengths.astype(np.float32), view.preferences
    popularity = floored_log(retriever.popularity["strength"][histories.items.columns], 0.5)
    features = {
        "person, items": floored_log(items, 0.5),
        "person, popularity": histories.totals(popularity) / (items + 1e-3),
        "person, repeats": floored_log(histories.totals(table[own.VISITS] - 1) / (items + 2), 0.02),
        "person, cooccurrence": floored_log(view.masses["cooccurrence"] / (items + 1), 1e-3),
        "person, neighbours": floored_log(row_sums(preferences.weights, preferences.weights.values**2), 0.01),
    }
    if retriever.rated:
        features["person, likes"] = histories.totals(table[own.TASTE]) / (items + 2)
    if retriever.reader.ordered:
        latest = view.windows["latest"]
        features["person, baskets"] = floored_log(histories.baskets, 0.5)
        features["person, last basket"] = floored_log(histories.totals(table[own.LAST_BASKET] == 0), 0.5)
        features["person, bandwidth"] = np.log(preferences.bandwidths)
        total = row_sums(view.points, np.abs(latest)) + 1e-6
        features["person, latest popularity"] = row_sums(view.points, latest * popularity[view.entries]) / total
    if not np.isnan(retriever.reader.timeline.now):
        for name, column, entry in (("absence", own.LAST_TIME, 0), ("tenure", own.FIRST_TIME, -1)):
            ends = histories.items.starts[:-1] if entry == 0 else histories.items.starts[1:] - 1
            features[f"person, {name}"] = floored_log(np.append(table[column], 0)[ends] * (items > 0), 0.05)
        features["person, activity"] = floored_log(histories.totals(table[own.BY_TIME + 1]), 0.3)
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
        "habit, share": floored_log(habit(histories)[entries] * repeating, 1e-9),
        "habit, visits": floored_log(visits, 0.1),
        "habit, quantity": floored_log(table[own.AMOUNT] / (visits + 1e-3), 0.1),
        "habit, strength": table[own.STRENGTH],
        "habit, taste": table[own.TASTE],
        "habit, consumed": table[own.CONSUMED],
    }

    def cycle(unit: str, last: np.ndarray, first: np.ndarray, floor: float) -> Features:
        """The time since the last purchase, against the usual gap of this person and of everyone."""
        gaps, repeats = counted[f"{unit} gaps"], counted["repeats"]
        usual = (gaps[items] + 2 * gaps.sum() / max(repeats.sum(), 1)) / (repeats[items] + 2)
        since, mine = floored_log(last, floor), floored_log((first - last + 0.5 * usual) / (visits - 0.5), floor)
        found = {"last": since, "first": floored_log(first, floor), "gap": mine, "usual gap": floored_log(usual, floor)}
        return {f"due, {name} in {unit}": values for name, values in (found | {"overdue": since - mine}).items()}

    if retriever.reader.ordered:
        features |= {
            f"habit, {life:g} baskets": floored_log(table[own.BY_BASKETS + at], 0.05)
            for at, life in enumerate(BASKET_HALF_LIVES)
        }
        features["habit, share of baskets"] = floored_log(visits / (histories.baskets[owners] + 1), 0.01)
        features["habit, share of later baskets"] = floored_log((visits - 0.7) / (table[own.FIRST_BASKET] + 1), 0.01)
        features["habit, item's rate"] = floored_log(
            (counted["repeats"][items] + 0.5) / (counted["later baskets"][items] + 30), 1e-3
        )
        features |= cycle("basket", table[own.LAST_BASKET], table[own.FIRST_BASKET], 1)
    if not np.isnan(retriever.reader.timeline.now):
        features |= {
            f"habit, {life:g} horizons": floored_log(table[own.BY_TIME + at], 0.05)
            for at, life in enumerate(HALF_LIVES)
        }
        features |= cycle("time", table[own.LAST_TIME], table[own.FIRST_TIME], 0.1)
    return features
