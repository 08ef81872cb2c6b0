"""Redraws Figure 1 of Peltonen and Kaski over several seeds, with AUC and log loss beside it.

    python benchmarks/figure1.py STORE [--seeds 10] [--output docs/figure1.svg]      (needs matplotlib)

Prints a Markdown table. Exits with 1 unless learned weights beat both w = 0 and w = 1 in mean soft accuracy.
"""

import sys

import click
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import dwpz

SYSTEMS = {
    "own": "Own data (w = 0)",
    "pooled": "Pooled (w = 1)",
    "learned": "Learned w",
    "item_average": "Item average",
}
METRICS = {"soft_accuracy": "Soft accuracy", "auc": "AUC", "log_loss": "Log loss (lower is better)"}
GUESSING = {"soft_accuracy": 0.5, "auc": 0.5, "log_loss": float(np.log(2))}

Scores = dict[str, dict[str, np.ndarray]]  # by system and metric: one value for each seed


def half_interval(values: np.ndarray) -> float:
    """Of the 95% Student interval for the mean over seeds."""
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def print_table(scores: Scores) -> None:
    def row(name: str, by_metric: dict[str, np.ndarray], sign: str = "") -> None:
        cells = (f"{values.mean():{sign}.3f} ± {half_interval(values):.3f}" for values in by_metric.values())
        print(f"| {name} | {' | '.join(cells)} |")

    print(f"| | {' | '.join(METRICS.values())} |\n|---|---|---|---|")
    for system, name in SYSTEMS.items():
        row(name, scores[system])
    for system in ("own", "pooled"):
        row(f"Learned less {system}", {key: scores["learned"][key] - scores[system][key] for key in METRICS}, "+")


def draw(scores: Scores, output: str) -> None:
    plt.rcParams |= {"font.size": 10, "svg.fonttype": "none", "svg.hashsalt": "figure1"}
    figure, panels = plt.subplots(1, 3, figsize=(9, 2.4), sharey=True, layout="constrained")
    for panel, (metric, title) in zip(panels, METRICS.items(), strict=True):
        panel.axvline(GUESSING[metric], color="#b4bdca", linestyle="--", linewidth=1)
        for place, system in enumerate(SYSTEMS):
            values, colour = scores[system][metric], "#2a62c9" if system == "learned" else "#5b6676"
            panel.plot(values, np.full(len(values), place + 0.2), "|", color=colour, alpha=0.5, markersize=5)
            panel.errorbar(values.mean(), place, xerr=half_interval(values), fmt="o", color=colour, markersize=4)
            panel.text(values.mean(), place - 0.17, f"{values.mean():.3f}", ha="center", color=colour, fontsize=9)
        panel.set(title=title, ylim=(len(SYSTEMS) - 0.5, -0.7), yticks=range(4), yticklabels=SYSTEMS.values())
        panel.margins(x=0.1)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(output, metadata={"Date": None} if output.endswith(".svg") else None)


@click.command(help=__doc__)
@click.argument("store")
@click.option("--seeds", type=click.IntRange(2), default=10)
@click.option("--output", default="figure1.svg")
def main(store: str, seeds: int, output: str) -> None:
    runs = [dwpz.evaluate(store, "paper", seed=seed) for seed in range(seeds)]
    scores = {system: {key: np.array([run[system][key] for run in runs]) for key in METRICS} for system in SYSTEMS}
    print_table(scores)
    draw(scores, output)
    learned, own, pooled = (scores[system]["soft_accuracy"] for system in ("learned", "own", "pooled"))
    print(f"\nLearned weights beat both in {np.sum(learned > np.maximum(own, pooled))} of {seeds} seeds.")
    sys.exit(bool(learned.mean() <= max(own.mean(), pooled.mean())))


if __name__ == "__main__":
    main()
