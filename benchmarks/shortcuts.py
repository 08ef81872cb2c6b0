"""What the bounds on the chance of a like cost in accuracy, on data that is small enough to do without them.

    python benchmarks/shortcuts.py [--model paper] [--users 4000]

Each row is `dwpz evaluate` on the warm split of planted ratings, 100 for each user, after a fit with another config.
"""

import tempfile
from typing import Any

import click

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.models.inputs import ModelName

NO_LIMIT = 1_000_000
LIFTED: dict[ModelName, dict[str, Any]] = {
    "hybrid": {
        "rating": {
            "content": {"most_items": NO_LIMIT},
            "kernel": {"most_points": NO_LIMIT, "most_left_out_tight": NO_LIMIT, "most_left_out_loose": NO_LIMIT},
        }
    },
    "paper": dict.fromkeys(("all_listed_up_to", "most_left_out", "most_points", "candidates"), NO_LIMIT),
}
METRICS = ("auc", "log_loss", "soft_accuracy", "ndcg")


@click.command(help=__doc__)
@click.option("--model", type=click.Choice(list(LIFTED)), default="hybrid", show_default=True)
@click.option("--users", type=click.IntRange(100), default=4000, show_default=True)
def main(model: ModelName, users: int) -> None:
    data = planted(users, items=3000, ratings=100 * users)
    configs = {"default": {}, "bounds lifted": LIFTED[model], "a quarter in the panel": {"panel_events": 20 * users}}
    print("| Model | Computation | AUC | Log loss | Soft accuracy | NDCG@10 |\n|---|---|--:|--:|--:|--:|")
    for name, config in configs.items():
        with tempfile.TemporaryDirectory() as store:
            dwpz.ingest(data.ratings.drop("timestamp"), data.items, store=store)
            dwpz.fit(store, model=model, config=config)
            found = dwpz.evaluate(store, "warm")["learned"]
        print(f"| {model} | {name} | {' | '.join(f'{found[metric]:.4f}' for metric in METRICS)} |", flush=True)


if __name__ == "__main__":
    main()
