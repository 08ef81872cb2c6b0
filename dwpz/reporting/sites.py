"""The report and the evaluation's text for a grouped table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dwpz.data.ids import keys_of
from dwpz.evaluation.comparison import MODEL, bands
from dwpz.models.labelled.features import FeatureTable
from dwpz.numerics.draws import draw
from dwpz.reporting import words
from dwpz.reporting.change import change
from dwpz.reporting.charts import Bar, Cell, Line, bars, cells
from dwpz.reporting.nights import night_charts
from dwpz.reporting.overview import timings_chart
from dwpz.reporting.saved import Evaluation, systems_of
from dwpz.reporting.templating import render_template
from dwpz.reporting.terminal import aligned, cell
from dwpz.store.runs import Run
from dwpz.store.sites_runs import SitesRun
from dwpz.store.snapshots import forgotten
from dwpz.text import printable

PROTOCOLS = {"warm": "A fifth of each set's rows hidden", "few": "Sets with only about twenty rows"}
SYSTEMS = {
    "learned": ("dwpz", "The model as it is served: it learns how far each set can rely on the others."),
    "prior": ("Not tuned per set", "The same model, with the weights and bandwidths that all sets suggest."),
    "own": ("Own data only", "The same model when no set learns from any other."),
    "pooled": ("Everything pooled", "The same model when all sets count as one."),
    "class_shares": ("Own class shares", "How common each class is in the set, whatever the row."),
}
_MOST_BARS, _MOST_MAPPED, _MOST_PRINTED, _MOST_TABULATED = 12, 40, 200, 2_000
_PROBED_SETS, _PROBES, _LEAST_PROBES = 8, 16_000, 8  # rows predicted in all, and at least for each set and feature


@dataclass(frozen=True)
class SitesComparison:
    title: str
    about: dict[str, Any]
    systems: Evaluation  # by their names on the page, the model first
    meanings: dict[str, str]
    metrics: dict[str, str]
    chart: list[Bar]
    standings: dict[str, list[str]]  # the systems that the model is ahead of, level with, and behind
    by_set: list[tuple[dict[str, Any], ...]]  # for each set, each system's figures

    @property
    def headline(self) -> str:
        return next(iter(self.metrics))


def _by_set(evaluation: Evaluation, most: int) -> list[tuple[dict[str, Any], ...]]:
    """By name. If the sets are too many, those with the most hidden rows."""
    lines = list(zip(*(figures["by_set"] for figures in systems_of(evaluation).values()), strict=True))
    return sorted(sorted(lines, key=lambda line: -line[0]["hidden"])[:most], key=lambda line: line[0]["set"])


def sites_tables(evaluation: Evaluation) -> str:
    about, systems, metrics = evaluation["about"], systems_of(evaluation), words.metric_names(evaluation)
    headline, by_set = words.headline_metric(evaluation), _by_set(evaluation, _MOST_PRINTED)
    overall = [[name, *(cell(figures, metric) for figures in systems.values())] for metric, name in metrics.items()]
    each = [
        [f"{printable(line[0]['set'][:40])} ({line[0]['hidden']:,})", *(cell(figures, headline) for figures in line)]
        for line in by_set
    ]
    lines = aligned([["", *(SYSTEMS[system][0] for system in systems)], *overall, *each])
    more = about["users"] - len(by_set)
    return "\n".join(
        [
            f"{PROTOCOLS[about['protocol']]}.",
            f"Model {about['model']}; {about['hidden']:,} hidden rows of {about['users']:,} sets, which count equally.",
            "",
            *lines[: 1 + len(overall)],
            "",
            f"{metrics[headline]} of each set (and its hidden rows)",
            *lines[1 + len(overall) :],
            *([f"and {more:,} smaller sets, which --json lists"] if more else []),
            "",
            "± is half of a 95% interval over the hidden rows. On the same rows, a system is",
            "worse than dwpz (<), better (>), or too close to call (=).",
            "",
            *aligned([SYSTEMS[system] for system in systems if system != MODEL]),
        ]
    )


def render_sites(published: Run, evaluations: list[Evaluation]) -> str:
    """A forgotten set is never named, though the run and its evaluations may still hold it."""
    run = SitesRun(published.store, published.plan)
    sets = run.sources
    present = np.flatnonzero(~forgotten(run.store, keys_of(sets.names)))
    fitted = np.array([target for target in present.tolist() if run.own_fit(target)], np.int64)
    sources, weight_map = _weight_map(run, present, fitted)
    shares = np.bincount(run.table.labels) / len(run.table)
    common, sized = np.argsort(-shares, kind="stable")[:_MOST_BARS], dict(bands(sets.sizes[present]))
    return render_template(
        "sites.html",
        plan=run.plan,
        manifest=run.manifest,
        counts=run.manifest.counts,
        meanings=words.METRICS,
        comparisons=[_comparison(run, each) for each in evaluations if "by_set" in each[MODEL]],
        sources=sources,
        weight_map=weight_map,
        colour_key=_colour_key(weight_map),
        features=_features(run, fitted) if run.has_model and len(fitted) else [],
        gains=_gains(run, fitted) if run.has_model else [],
        columns=[column.name for column in run.table.features.columns],
        classes=bars([sets.classes[at] for at in common], shares[common], "{:.1%}"),
        sizes=bars([f"{name} rows" for name in sized], [len(members) for members in sized.values()], "{:,}"),
        counted={"users": "Sets", "ratings": "Rows"},
        change=change(run),
        timings=timings_chart(run),
        nights=night_charts(run),
    )


def _comparison(run: Run, evaluation: Evaluation) -> SitesComparison:
    systems = {SYSTEMS[system][0]: figures for system, figures in systems_of(evaluation).items()}
    headline, by_set = words.headline_metric(evaluation), _by_set(evaluation, _MOST_TABULATED)
    standings: dict[str, list[str]] = {"ahead": [], "level": [], "behind": []}
    for name, figures in list(systems.items())[1:]:
        standings[words.standing(figures, headline)].append(f"“{name.lower()}”")
    values, intervals = zip(
        *((each[headline], each["intervals"].get(headline)) for each in systems.values()), strict=True
    )
    gone = forgotten(run.store, keys_of([line[0]["set"] for line in by_set]))
    return SitesComparison(
        PROTOCOLS[evaluation["about"]["protocol"]],
        evaluation["about"],
        systems,
        dict(SYSTEMS[system] for system in systems_of(evaluation) if system != MODEL),
        words.metric_names(evaluation),
        bars(
            list(systems), values, "{:.3f}", base=0.5 * (headline == "auc"), intervals=intervals, first_stands_out=True
        ),
        standings,
        [line for line, is_gone in zip(by_set, gone, strict=True) if not is_gone],
    )


def _weight_map(run: SitesRun, present: np.ndarray, fitted: np.ndarray) -> tuple[list[str], list[Line]]:
    """The names of the largest sources, and for each fitted set among the largest, the weight that it gives them."""
    sets = run.sources
    shown = np.sort(present[np.lexsort((-sets.sizes[present], ~np.isin(present, fitted)))[:_MOST_MAPPED]])
    targets, sources = shown[np.isin(shown, fitted)], shown[shown < sets.source_count]
    weights = np.array(
        [run.fit_of(target).weights_of(sets.source_count)[sources] for target in targets.tolist()], float
    )
    weights = np.where(targets[:, None] == sources, np.nan, weights.reshape(len(targets), len(sources)))
    lines = zip(targets, cells(weights, None), strict=True)
    return sets.names[sources].tolist(), [Line(str(sets.names[at]), int(sets.sizes[at]), [], row) for at, row in lines]


def _colour_key(lines: list[Line]) -> list[Cell]:
    """Up to five of a map's cells that read differently, from the least to the greatest."""
    distinct = sorted({round(each.value, 2): each for line in lines for each in line.cells if each}.items())
    return [distinct[at][1] for at in np.linspace(0, len(distinct) - 1, min(len(distinct), 5)).astype(int)]


def _features(run: SitesRun, fitted: np.ndarray) -> list[Bar]:
    """How far some sets' probabilities move when one feature is shuffled among a sample of all rows."""
    features, chosen = run.table.features, fitted[:: len(fitted) // _PROBED_SETS + 1]
    width = len(features.columns)
    count = max(_PROBES // (len(chosen) * width), _LEAST_PROBES)
    values = features.values[np.argsort(draw(run.plan.settings.seed, "influence", np.arange(len(features))))[:count]]
    variants = np.where(np.arange(width) == np.arange(-1, width)[:, None, None], np.roll(values, 1, axis=0), values)
    probes, amounts = FeatureTable(features.columns, variants.reshape(-1, width)), np.zeros(width)
    for target in chosen:
        before, *after = np.split(run.classify(np.full(len(probes), target), probes), width + 1)
        amounts += np.abs(np.array(after) - before).mean(axis=(1, 2))
    most = np.argsort(-amounts, kind="stable")[:_MOST_BARS]
    return bars([features.columns[at].name for at in most], amounts[most] / (amounts.sum() or 1), "{:.0%}")


def _gains(run: SitesRun, fitted: np.ndarray) -> list[Bar]:
    """In points of soft accuracy, for the sets that gain most."""
    points = 100 * np.array([run.fit_of(target).gain for target in fitted.tolist()])
    most = np.argsort(-points, kind="stable")[: _MOST_BARS // 2]
    return bars(run.sources.names[fitted[most]].tolist(), points[most], "{:+.1f}")
