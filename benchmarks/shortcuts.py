"""What the shortcuts that keep a fit linear cost in accuracy, on planted data small enough to do without them.

    python benchmarks/shortcuts.py [--model paper]

Both rows are `dwpz evaluate` on the warm split. The exact one lifts every limit below.
"""

import tempfile
from contextlib import ExitStack
from unittest.mock import patch

import click

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.models.inputs import ModelName

LIMITS = {
    "hybrid": [
        "engine.neighbours.EXACT_UP_TO",
        "hybrid.links._HEAD",
        "hybrid.links._LONGEST",
        "hybrid.candidates._FEW",
    ],
    "paper": ["paper.crowd.ALL_LISTED_UP_TO", "paper.crowd.MOST_SCORED", "paper.model.CANDIDATES"],
}
METRICS = ("auc", "log_loss", "soft_accuracy", "ndcg")


@click.command(help=__doc__)
@click.option("--model", type=click.Choice(list(LIMITS)), default="hybrid", show_default=True)
def main(model: ModelName) -> None:
    # Small enough to run in this process, where the limits can be lifted.
    data = planted(
        users=10_000 if model == "hybrid" else 4000, items=3000, ratings=500_000 if model == "hybrid" else 200_000
    )
    print("| Model | Computation | AUC | Log loss | Soft accuracy | NDCG@10 |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as store, ExitStack() as lifted:
        dwpz.ingest(data.ratings, data.items, store=store)
        for name in ("default", "exact"):
            found = dwpz.evaluate(store, model=model)["learned"]
            print(f"| {model} | {name} | {' | '.join(f'{found[metric]:.4f}' for metric in METRICS)} |", flush=True)
            for limit in LIMITS[model]:
                lifted.enter_context(patch(f"dwpz.models.{limit}", 1_000_000))


if __name__ == "__main__":
    main()
