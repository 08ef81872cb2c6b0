"""An evaluation as plain text."""

from collections.abc import Sequence
from typing import Any

from dwpz.reporting import words
from dwpz.reporting.saved import Evaluation, systems_of

_MARKS = {"ahead": "<", "behind": ">", "level": "="}


def in_words(evaluation: Evaluation) -> str:
    about = evaluation["about"]
    if about["feedback"] == "classes":
        from dwpz.reporting.sites import sites_tables

        return sites_tables(evaluation)
    systems, metrics = systems_of(evaluation), words.metric_names(evaluation)
    headline, names = words.headline_metric(evaluation), [words.SYSTEMS[system][0] for system in systems]
    overall = [[name, *(cell(figures, metric) for figures in systems.values())] for metric, name in metrics.items()]
    by_band = [
        [f"{bands[0]['history']} ({words.band_size(bands[0], headline)})", *(cell(band, headline) for band in bands)]
        for bands in zip(*(figures["by_history"] for figures in systems.values()), strict=True)
    ]
    lines = aligned([["", *names], *overall, *by_band])
    return "\n".join(
        [
            f"{words.protocol_title(about)}.",
            f"Model {about['model']}; {words.tested_users(about)}",
            "",
            *lines[: 1 + len(overall)],
            "",
            f"{metrics[headline]} by the number of items in a user's history (and the users for whom it is defined)",
            *lines[1 + len(overall) :],
            "",
            "± is half of a 95% bootstrap interval over users. On the same users, a system is",
            "worse than dwpz (<), better (>), or too close to call (=).",
            "",
            *aligned([words.SYSTEMS[system] for system in list(systems)[1:]]),
        ]
    )


def cell(figures: dict[str, Any], metric: str) -> str:
    if metric not in figures["intervals"]:
        return f"{figures[metric]:.3f}" if metric in figures else "-"
    low, high = figures["intervals"][metric]
    mark = f" {_MARKS[words.standing(figures, metric)]}" if "learned_minus_this" in figures else ""
    return f"{figures[metric]:.3f} ±{(high - low) / 2:.3f}{mark}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
