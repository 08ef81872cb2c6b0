"""How good the run is: from its saved evaluations, or else from the events that the fit hid from itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dwpz.evaluation.comparison import calibration_curve, side_by_side
from dwpz.evaluation.metrics import Tally, calibration_bins
from dwpz.models.registry import recommender_class
from dwpz.models.results import Holdout
from dwpz.numerics.rows import Rows
from dwpz.reporting import words
from dwpz.reporting.charts import Bar, bars
from dwpz.reporting.saved import Evaluation, saved_evaluations, systems_of
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import Run
from dwpz.store.snapshots import latest_snapshot

# What guessing scores, from which a chart's bars grow.
_GUESSING = {"auc": 0.5, "soft_accuracy": 0.5, "ndcg": 0.0, "recall": 0.0}
_SIMPLE = ("item_average", "popularity", "recent_best_sellers", "own_most_bought")


@dataclass(frozen=True)
class AccuracySection:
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

    @property
    def best_baseline(self) -> str:
        """The name of the system without a model whose lists are the most precise."""
        simple = [words.SYSTEMS[key][0] for key in _SIMPLE if words.SYSTEMS[key][0] in self.systems]
        return max(simple, key=lambda name: self.systems[name].get("precision", 0))


def evaluations_of(run: Run) -> list[Evaluation]:
    """Those of the run's model on the run's data, or else on the store's latest data."""
    snapshots = filter(None, (run.plan.snapshot, latest_snapshot(run.store)))
    saved = (saved_evaluations(run.store, snapshot, run.plan.settings.model) for snapshot in snapshots)
    return next(filter(None, saved), [])


def comparisons(run: RecommenderRun) -> list[AccuracySection]:
    if saved := [each for each in evaluations_of(run) if not _overstates(each["about"])]:
        return [_comparison(words.protocol_title(each["about"]), each) for each in saved]
    if run.plan.version != recommender_class(run.plan.settings.model).version:
        return []
    holdout, events = run.model.holdout, words.events_noun(run.log.summary.feedback)
    fit = "the fit" if run.plan.parent is None else "the last full fit"
    found = []
    if len(holdout.auc):
        tallies = {"learned": Tally({"auc": holdout.auc}), "item_average": Tally({"auc": holdout.baseline_auc})}
        found.append(_comparison(f"Ratings that {fit} hid from itself", _inner(run, tallies, holdout)))
    if len(holdout.ndcg):
        tallies = {"learned": Tally({"ndcg": holdout.ndcg}), "best_sellers": Tally({"ndcg": holdout.baseline_ndcg})}
        found.append(_comparison(f"Lists, against {events} that {fit} hid from itself", _inner(run, tallies)))
    return found


def _overstates(about: dict[str, Any]) -> bool:
    """Version 0.1 hid a whole pair by its last purchase, and its saved figures outlive a migration."""
    return about.get("format") == 1 and about["protocol"] == "time" and about["feedback"] != "ratings"


def _inner(run: Run, tallies: dict[str, Tally], holdout: Holdout | None = None) -> Evaluation:
    [values] = tallies["learned"].metrics.values()
    systems = side_by_side(tallies, np.arange(len(values)), run.plan.settings.seed)
    if holdout is not None and (hidden := len(holdout.liked)):
        as_one_user = Rows.from_lengths(np.array([hidden]), np.arange(hidden), holdout.liked, hidden)
        bins = calibration_bins(as_one_user, holdout.p_like, holdout.liked)
        systems["learned"]["calibration"] = calibration_curve(bins)
    return systems | {"about": {"protocol": None, "snapshot": run.plan.snapshot, "top": 10, "users": len(values)}}


def _comparison(title: str, evaluation: Evaluation) -> AccuracySection:
    about, headline = evaluation["about"], words.headline_metric(evaluation)
    systems = {words.SYSTEMS[name][0]: each for name, each in systems_of(evaluation).items()}
    rivals = dict(words.SYSTEMS[name] for name in list(systems_of(evaluation))[1:])
    metrics = words.metric_names(evaluation)
    charted = ("soft_accuracy", "auc") if about["protocol"] == "paper" else ("auc", "ndcg", "recall")
    charts = {metric: _chart(systems, metric) for metric in [name for name in charted if name in metrics][:2]}
    verdicts = {metric: _verdict(systems, metric) for metric in charts}
    return AccuracySection(
        title, about, systems, rivals, metrics, headline, charts, verdicts, _gains(evaluation, headline)
    )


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
    if "own" not in evaluation:
        return []
    both = zip(evaluation["learned"]["by_history"], evaluation["own"]["by_history"], strict=True)
    bands = [(learned, own) for learned, own in both if metric in learned]
    return bars(
        [f"{own['history']} items" for _, own in bands],
        [learned[metric] - own[metric] for learned, own in bands],
        "{:+.3f}",
        intervals=[own["learned_minus_this"].get(metric) for _, own in bands],
    )
