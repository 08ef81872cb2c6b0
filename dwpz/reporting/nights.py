"""The gate's figures, as plots over nights."""

from dataclasses import dataclass

import numpy as np

from dwpz.evaluation.signals import SIGNALS, Signal
from dwpz.store.nights import list_nights
from dwpz.store.runs import Run
from dwpz.store.verdicts import Verdict, verdicts_until

MOST_NIGHTS = 90
_UNPLOTTED = ("live_known_items", "live_variety")  # they hardly move on sound nights


@dataclass(frozen=True)
class Point:
    """In percentages of the plot, from its top left."""

    x: float
    y: float
    top: float
    bottom: float
    label: str
    doubtful: bool


@dataclass(frozen=True)
class Plot:
    signal: Signal
    latest: float
    points: list[Point]
    ticks: list[tuple[float, str]]
    chance: float  # the height of what random data scores


@dataclass(frozen=True)
class Nights:
    plots: list[Plot]
    first: str
    last: str
    count: int
    refused: list[tuple[int, str]]  # each night's number, and the reason


def night_charts(run: Run) -> Nights | None:
    """None until a night of new data has followed the first fit."""
    nights = verdicts_until(run.store, run.plan.run)[-MOST_NIGHTS:]
    refused = [(night["night"], night["reason"]) for night in list_nights(run.store) if night["state"] == "refused"]
    if not nights or not (refused or any(night.arrived for night in nights)):
        return None
    least = {name: 1 if name.startswith("live") else 2 for name in SIGNALS if name not in _UNPLOTTED}
    plots = [_plot(name, nights) for name in least if sum(name in night.figures for night in nights) >= least[name]]
    return Nights(plots, nights[0].time[:10], nights[-1].time[:10], len(nights), refused)


def _plot(name: str, nights: list[Verdict]) -> Plot:
    signal = SIGNALS[name]
    measured = {place: night.figures[name] for place, night in enumerate(nights) if name in night.figures}
    values = [signal.chance, *(figure.value for figure in measured.values())]
    margin = 0.15 * (max(values) - min(values)) or 0.05
    low, high = min(values) - margin / 2, max(values) + margin

    def height(value: float) -> float:
        return round(float(np.clip(100 * (high - value) / (high - low), 0, 100)), 1)

    points = [
        Point(
            round(100 * (place + 0.5) / len(nights), 1),
            height(figure.value),
            height(figure.value + 2 * figure.error),
            height(figure.value - 2 * figure.error),
            label=f"{nights[place].time[:10]}: {figure.value:.3f}, on {nights[place].arrived:,} new events",
            doubtful=name in nights[place].doubts or nights[place].forced,
        )
        for place, figure in measured.items()
    ]
    ticks = [(height(value), f"{value:.2f}") for value in np.linspace(min(values), max(values), 3)]
    return Plot(signal, values[-1], points, ticks, height(signal.chance))
