"""What systems, metrics and protocols are called, on the page and in a terminal."""

from dataclasses import dataclass
from typing import Any

from dwpz.evaluation.baselines import RECENT_DAYS
from dwpz.reporting.saved import Evaluation


@dataclass(frozen=True)
class Metric:
    name: str
    meaning: str
    higher_is_better: bool = True


# Each system's name, and what it is.
SYSTEMS = {
    "learned": ("dwpz", "The model as it is served: it learns how far each user can rely on the others."),
    "prior": ("Not tuned per user", "The same model, with one set of settings for all users."),
    "own": ("Own data only", "The same model when it may use nothing but a user's own history and the item table."),
    "pooled": ("Everything pooled", "The same model when every other user's data has the same weight."),
    "item_average": ("Item average", "The items with the best average rating, the same for everyone."),
    "popularity": ("Popularity", "The items that the most users have ever had, the same for everyone."),
    "recent_best_sellers": (
        "Recent best sellers",
        f"The items that the most users had in the {RECENT_DAYS} days before the cut-off, the same for everyone.",
    ),
    "best_sellers": ("Best sellers", "The items that the most users had, the same for everyone."),
    "own_most_bought": ("Own most bought", "What the user has bought most often, filled up with recent best sellers."),
    "lists": ("Your lists", "The lists that were given with --lists."),
}

METRICS = {
    "auc": Metric("AUC", "How often a right answer is ranked above a wrong one. Guessing scores 0.5."),
    "log_loss": Metric("Log loss", "The penalty for confident mistakes. Lower is better.", False),
    "soft_accuracy": Metric("Soft accuracy", "The mean probability given to the truth. It rewards overconfidence."),
    "accuracy": Metric("Accuracy", "How often the likeliest class is the true one."),
    "calibration_error": Metric("Calibration", "The mean gap between stated and true chances. Lower is better.", False),
    "ndcg": Metric("NDCG", "How near the top of their list a user's hidden choices come. Perfect is 1."),
    "recall": Metric("Recall", "The share of a user's hidden choices that their list holds."),
    "precision": Metric("Precision", "The share of a list that the user did choose."),
    "coverage": Metric("Coverage", "The share of the catalogue that is in somebody's list."),
}

_PROTOCOLS = {
    "warm": "A fifth of each user's items hidden at random",
    "few": "Users with only ten items",
    "cold": "New items, with no {events} yet",
    "time": "The latest {events} hidden",
    "paper": "The paper's experiment: half of the best and worst ratings hidden",
}


def events_noun(feedback: str) -> str:
    return "ratings" if feedback == "ratings" else "events"


def protocol_title(about: dict[str, Any]) -> str:
    if not about.get("cutoff"):
        return _PROTOCOLS[about["protocol"]].format(events=events_noun(about["feedback"]))
    days, counted = about["horizon"], "repeats included" if about["repeats"] else "counting only items new to the user"
    span = "day" if round(days, 1) == 1 else f"{days:,.0f} days" if days >= 10 else f"{days:.2g} days"
    return f"The {span} after {about['cutoff'][:16].replace('T', ' ').removesuffix(' 00:00')}, {counted}"


def tested_users(about: dict[str, Any]) -> str:
    """Who was scored, and on what."""
    hidden = "ratings" if about["feedback"] == "ratings" else "items"
    text = f"{about['hidden']:,} hidden {hidden} of {about['users']:,} users"
    if about.get("eligible_users", 0) > about["users"]:
        text += f", drawn at random from {about['eligible_users']:,}"
    if about.get("newcomers"):
        text += f", of whom {about['newcomers']:,} had no history"
    return text + ("." if about["like_at"] is None else f". A like is a rating of at least {about['like_at']:g}.")


def band_size(band: dict[str, Any], metric: str) -> str:
    """How many of a band's users the metric is defined for."""
    defined = band.get("defined_for", {}).get(metric, band["users"])
    return f"{defined:,}" if defined == band["users"] else f"{defined:,} of {band['users']:,}"


def metric_names(evaluation: Evaluation) -> dict[str, str]:
    """Of the metrics that were measured, in the order of METRICS."""
    at = dict.fromkeys(("ndcg", "recall", "precision"), f"@{evaluation['about']['top']}")
    return {key: metric.name + at.get(key, "") for key, metric in METRICS.items() if key in evaluation["learned"]}


def headline_metric(evaluation: Evaluation) -> str:
    return next(iter(metric_names(evaluation)))


def standing(figures: dict[str, Any], metric: str) -> str:
    """Where the model stands against this system: "ahead", "behind", or "level" if chance could explain the gap."""
    low, high = figures["learned_minus_this"].get(metric, (0, 0))
    if low <= 0 <= high:
        return "level"
    return "ahead" if (low > 0) == METRICS[metric].higher_is_better else "behind"
