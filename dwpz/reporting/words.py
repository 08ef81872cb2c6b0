"""What systems, metrics and protocols are called, on the page and in a terminal."""

from dataclasses import dataclass
from typing import Any

from dwpz.reporting.saved import Evaluation


@dataclass(frozen=True)
class Metric:
    name: str
    meaning: str
    higher_is_better: bool = True


SYSTEMS = {
    "learned": ("dwpz", "The model, as it is fitted and served."),
    "prior": ("Not tuned per user", "The same model, with the settings learned across all users."),
    "own": ("Own data only", "The same model, when no user learns from any other."),
    "pooled": ("Everything pooled", "The same model, when every user's data counts equally."),
    "item_average": ("Item average", "Each item's mean rating, the same for everyone."),
    "popularity": ("Popularity", "How many users met each item, the same for everyone."),
    "class_shares": ("Own class shares", "How common each class is in the set, whatever the row."),
}

METRICS = {
    "auc": Metric("AUC", "How often a right answer is ranked above a wrong one. Guessing scores 0.5."),
    "log_loss": Metric("Log loss", "The penalty for confident mistakes. Lower is better.", False),
    "soft_accuracy": Metric("Soft accuracy", "The mean probability given to the truth. It rewards overconfidence."),
    "accuracy": Metric("Accuracy", "How often the likeliest class is the true one."),
    "calibration_error": Metric("Calibration", "The mean gap between stated and true chances. Lower is better.", False),
    "ndcg": Metric("NDCG", "How near the top of the list the hidden favourites come. Perfect is 1."),
    "recall": Metric("Recall", "The share of a user's hidden favourites that their list holds."),
    "precision": Metric("Precision", "The share of a list that is hidden favourites."),
    "coverage": Metric("Coverage", "The share of the catalogue that is in somebody's list."),
}

_PROTOCOLS = {
    "warm": "A fifth of each user's {ratings} hidden",
    "few": "Users with only ten {ratings}",
    "cold": "New items, with no {ratings} yet",
    "time": "The newest fifth of all {ratings} hidden",
    "paper": "The paper's experiment: half of the best and worst ratings hidden",
}
_GROUPED_PROTOCOLS = {"warm": "A fifth of each set's rows hidden", "few": "Sets with only about twenty rows"}


def nouns(feedback: str) -> dict[str, str]:
    if feedback == "classes":
        return {"user": "set", "users": "sets", "ratings": "rows"}
    return {"user": "user", "users": "users", "ratings": feedback}


def protocol_title(about: dict[str, Any]) -> str:
    titles = _GROUPED_PROTOCOLS if about["feedback"] == "classes" else _PROTOCOLS
    return titles[about["protocol"]].format_map(nouns(about["feedback"]))


def describe_system(system: str, feedback: str) -> tuple[str, str]:
    """Its name, and what it is."""
    name, meaning = (text.replace("user", nouns(feedback)["user"]) for text in SYSTEMS[system])
    return name, meaning


def system_name(system: str, feedback: str) -> str:
    return describe_system(system, feedback)[0]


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
