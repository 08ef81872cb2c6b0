"""How good the run is: from its saved evaluations, or else from the ratings that the fit hid from itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dwpz.evaluation.comparison import calibration_curve, side_by_side
from dwpz.evaluation.metrics import Tally, calibration_bins
from dwpz.models.results import Holdout
from dwpz.numerics.rows import Rows
from dwpz.reporting import words
from dwpz.reporting.charts import Bar, bars
from dwpz.reporting.saved import Evaluation, saved_evaluations, systems_of
from dwpz.store.runs import Run
from dwpz.store.snapshots import latest_snapshot

# What guessing scores, from which a chart's bars grow.
_GUESSING = {"auc": 0.5, "soft_accuracy": 0.5, "ndcg": 0.0}


@dataclass(frozen=True)
class Comparison:
    title: str
    about: dict[str, Any]
    systems: Evaluation  # by their names on the page, the model first
    rivals: dict[str, str]  # what each of the others is
    metrics: dict[str, str]
    headline: str
    charts: dict[str, list[Bar]]
    verdicts: dict[str, dict[str, list[str]]]  # for each chart, the systems that the model is ahead of, and so on
    gains: list[Bar]  # over own data only, by length of history

    @property
    def model(self) -> dict[str, Any]:
        return next(iter(self.systems.values()))


def comparisons(run: Run) -> list[Comparison]:
    for snapshot in filter(None, (run.plan.snapshot, latest_snapshot(run.store))):
        if saved := saved_evaluations(run.store, snapshot, run.plan.settings.model):
            return [_comparison(words.protocol_title(each["about"]), each) for each in saved]
    holdout = run.model.holdout
    if holdout is None or not len(holdout.auc):
        return []
    return [_comparison("Ratings that the fit hid from itself", _inner(run, holdout))]


def _inner(run: Run, holdout: Holdout) -> Evaluation:
    tallies = {"learned": Tally({"auc": holdout.auc}), "item_average": Tally({"auc": holdout.crowd_auc})}
    systems = side_by_side(tallies, np.arange(len(holdout.auc)), run.plan.settings.seed)
    hidden = len(holdout.liked)
    as_one_user = Rows.from_lengths(np.array([hidden]), np.arange(hidden), holdout.liked, hidden)
    systems["learned"]["calibration"] = calibration_curve(calibration_bins(as_one_user, holdout.p_like, holdout.liked))
    about = {"protocol": None, "snapshot": run.plan.snapshot, "feedback": run.plan.feedback, "top": None}
    sizes = {"like_at": run.plan.settings.like_at, "users": len(holdout.auc), "hidden": hidden}
    return systems | {"about": about | sizes}


def _comparison(title: str, evaluation: Evaluation) -> Comparison:
    about, headline = evaluation["about"], words.headline_metric(evaluation)
    systems = {words.system_name(name, about["feedback"]): each for name, each in systems_of(evaluation).items()}
    rivals = dict(words.describe_system(name, about["feedback"]) for name in list(systems_of(evaluation))[1:])
    metrics = words.metric_names(evaluation)
    charted = ("soft_accuracy", "auc") if about["protocol"] == "paper" else ("auc", "ndcg")
    charts = {metric: _chart(systems, metric) for metric in charted if metric in metrics}
    verdicts = {metric: _verdict(systems, metric) for metric in charts}
    return Comparison(title, about, systems, rivals, metrics, headline, charts, verdicts, _gains(evaluation, headline))


def _verdict(systems: Evaluation, metric: str) -> dict[str, list[str]]:
    standings: dict[str, list[str]] = {"ahead": [], "level": [], "behind": []}
    for name, figures in list(systems.items())[1:]:
        if metric in figures:
            standings[words.standing(figures, metric)].append(f"“{name.lower()}”")
    return standings


def _chart(systems: Evaluation, metric: str) -> list[Bar]:
    scored = {name: figures for name, figures in systems.items() if metric in figures}
    return bars(
        list(scored),
        [figures[metric] for figures in scored.values()],
        "{:.3f}",
        base=_GUESSING[metric],
        intervals=[figures["intervals"].get(metric) for figures in scored.values()],
        first_stands_out=True,
    )


def _gains(evaluation: Evaluation, metric: str) -> list[Bar]:
    """Empty for a grouped table, whose page names the sets that gain."""
    feedback = evaluation["about"]["feedback"]
    if "own" not in evaluation or feedback == "classes":
        return []
    both = zip(evaluation["learned"]["by_history"], evaluation["own"]["by_history"], strict=True)
    bands = [(learned, own) for learned, own in both if metric in learned]
    return bars(
        [f"{own['history']} {feedback}" for _, own in bands],
        [learned[metric] - own[metric] for learned, own in bands],
        "{:+.3f}",
        intervals=[own["learned_minus_this"].get(metric) for _, own in bands],
    )
