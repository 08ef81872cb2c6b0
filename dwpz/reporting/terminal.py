"""An evaluation as plain text."""

from collections.abc import Sequence
from typing import Any

from dwpz.reporting import words
from dwpz.reporting.saved import Evaluation, systems_of

_MARKS = {"ahead": "<", "behind": ">", "level": "="}


def in_words(evaluation: Evaluation) -> str:
    about, noun = evaluation["about"], words.nouns(evaluation["about"]["feedback"])
    systems, metrics = systems_of(evaluation), words.metric_names(evaluation)
    headline = words.headline_metric(evaluation)
    header = [words.system_name(name, about["feedback"]) for name in systems]
    overall = [[name, *(_cell(figures, metric) for figures in systems.values())] for metric, name in metrics.items()]
    by_band = [
        [f"{bands[0]['history']} ({bands[0]['users']:,})", *(_cell(band, headline) for band in bands)]
        for bands in zip(*(figures["by_history"] for figures in systems.values()), strict=True)
    ]
    lines = _aligned([["", *header], *overall, *by_band])
    tested = f"{about['hidden']:,} hidden {noun['ratings']} of {about['users']:,} {noun['users']}"
    like = "" if about["like_at"] is None else f" A like is at least {about['like_at']:g}."
    return "\n".join(
        [
            f"{words.protocol_title(about)}.",
            f"Model {about['model']}; {tested}.{like}",
            "",
            *lines[: 1 + len(overall)],
            "",
            f"{metrics[headline]} by training {noun['ratings']} (and {noun['users']} tested)",
            *lines[1 + len(overall) :],
            "",
            f"± is half of a 95% bootstrap interval over {noun['users']}. On the same {noun['users']}, a system is",
            "worse than dwpz (<), better (>), or too close to call (=).",
        ]
    )


def _cell(figures: dict[str, Any], metric: str) -> str:
    if metric not in figures["intervals"]:
        return f"{figures[metric]:.3f}" if metric in figures else "-"
    low, high = figures["intervals"][metric]
    mark = f" {_MARKS[words.standing(figures, metric)]}" if "learned_minus_this" in figures else ""
    return f"{figures[metric]:.3f} ±{(high - low) / 2:.3f}{mark}"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
