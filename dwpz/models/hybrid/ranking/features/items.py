"""Features of an item alone: its popularity, trend and season, and what its content predicts."""

import numpy as np

from dwpz.models.hybrid.ranking.features.scales import Features, floored_log
from dwpz.models.hybrid.retrieval.popularity import TREND_HALF_LIVES
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.numerics.algebra import row_sums


def item_features(retriever: Retriever) -> Features:
    counted, timed = retriever.popularity, not np.isnan(retriever.reader.timeline.now)
    people, strength = counted["people"], counted["strength"]

    def mean(name: str, doubt: float = 3) -> np.ndarray:
        return (counted[name] + doubt * counted[name].sum() / max(people.sum(), 1e-9)) / (people + doubt)

    def lift(part: np.ndarray, whole: np.ndarray, doubt: float = 1) -> np.ndarray:
        return np.log((part + doubt) / (whole * part.sum() / max(whole.sum(), 1e-9) + doubt))

    features = {
        "popularity, users": np.log(strength + 0.5),
        "factors, length": floored_log(retriever.factors.lengths, 1e-3),
        "popularity, history length": mean("history length"),
        "popularity, light users": lift(counted["light users"], strength, 0.5),
        "popularity, repeaters": floored_log(mean("repeaters", 5), 0.01),
        "popularity, repeats": floored_log(mean("repeats", 5), 0.01),
    }
    features |= {f"appeal, {name}": mean(name, 5) for name in ("likes", "dislikes") if counted[name].any()}
    if retriever.reader.ordered:
        features["popularity, stage"] = mean("stage")
        features |= {f"popularity, {name}": lift(counted[name], strength, 0.2) for name in ("openings", "closings")}
    if timed:
        for life in TREND_HALF_LIVES:
            features[f"trend, {life:g}"] = lift(counted[f"recent {life:g}"], strength)
        features["trend, sales"] = floored_log(counted["recent 0.25"] / max(counted["recent 0.25"].sum(), 1e-9), 1e-6)
        features["trend, rise"] = lift(counted["recent 0.25"], counted["recent 1"])
        features["trend, age"] = floored_log(np.minimum(counted.extremes[0], 3), 0.1)
        features["trend, silence"] = floored_log(np.minimum(-counted.extremes[1], 3), 0.03)
        features["season, lift"] = lift(counted["a year ago, after"], counted["a year ago, before"], 3)
        for name in ("content", "cooccurrence"):
            if (near := retriever.tables.get(name)) is not None:
                total = row_sums(near, near.values * features["trend, rise"][near.columns])
                features[f"trend, rise by {name}"] = total / (row_sums(near, near.values) + 1e-6)
    if retriever.content.vectors.width:
        near = retriever.tables["content"]
        total = row_sums(near, near.values * (features["popularity, users"] * ~retriever.cold)[near.columns])
        features["content, popularity of neighbours"] = total / (
            row_sums(near, near.values * ~retriever.cold[near.columns]) + 1e-3
        )
        features["content, expected popularity"] = retriever.predictions.popularity * retriever.cold
        features["content, expected appeal"] = retriever.predictions.appeal * retriever.cold
        features["popularity, new"] = retriever.cold
    return {name: values.astype(np.float32) for name, values in features.items()}
