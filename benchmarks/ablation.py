"""What each kind of sharing adds to `hybrid`, on planted data and on your own.

    python benchmarks/ablation.py [RATINGS [--items FILE] [--like-at RATING]] [--protocol warm]

Prints a Markdown table. Planted groups have four shared tastes, two of them opposed. In planted regions, each user
likes a region in their own two of ten item features.
"""

import tempfile
from collections.abc import Iterator

import click
import numpy as np
import polars as pl

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.errors import DwpzError
from dwpz.evaluation.splits import Protocol
from dwpz.io.formats.parts import Source

SYSTEMS = {"own": "w = 0", "pooled": "w = 1", "prior": "Shared prior only", "learned": "Optimised for each user"}
METRICS = {"auc": "AUC", "log_loss": "Log loss", "ndcg": "NDCG@10"}
FEATURES = 10
REACH = 0.2  # half the width of a box, or the deviation of a bump; features run from 0 to 1


def regions(shape: str, users: int = 200, items: int = 2000, each: int = 100) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Ratings and items. A user likes a "box" in their own two features, or rates by a Gaussian "bump" there.

    Users meet items at random, so lists can gain little here.
    """
    random = np.random.default_rng(0)
    features = random.random((items, FEATURES))
    met = np.array([random.choice(items, each, replace=False) for _ in range(users)])
    own_two = random.random((users, FEATURES)).argsort(axis=1)[:, None, :2]
    offsets = features[met[:, :, None], own_two] - random.uniform(REACH, 1 - REACH, (users, 1, 2))
    box, bump = (np.abs(offsets) < REACH).all(axis=2), np.exp(-((offsets / REACH) ** 2).sum(axis=2) / 2)
    liking = {"box": box, "bump": bump}[shape] + random.normal(0, 0.1, met.shape)
    stars = np.rint(1 + 4 * liking).clip(1, 5)
    ratings = {"user": np.repeat(np.arange(users), each), "item": met.ravel(), "rating": stars.ravel()}
    described = {"item": np.arange(items)} | {f"feature {at}": column for at, column in enumerate(features.T)}
    return pl.DataFrame(ratings), pl.DataFrame(described)


def table_rows(ratings: Source, items: Source | None, like_at: float | None, protocol: Protocol) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as store:
        dwpz.ingest(ratings, items, store=store)
        found = dwpz.evaluate(store, protocol, like_at=like_at, ablation=True)
    for system, name in SYSTEMS.items():
        figures = [f"{found[system][metric]:.4f}" if metric in found[system] else "" for metric in METRICS]
        interval = found[system].get("learned_minus_this", {}).get("auc")
        yield " | ".join([name, *figures, "{:+.4f} to {:+.4f}".format(*interval) if interval else ""])


@click.command(help=__doc__)
@click.argument("ratings", required=False)
@click.option("--items", help="The item table that goes with RATINGS.")
@click.option("--like-at", type=float, help="The lowest like in RATINGS. The default comes from the data.")
@click.option("--protocol", type=click.Choice(["warm", "few", "cold"]), default="warm", show_default=True)
@click.option("--users", type=click.IntRange(0), default=200, show_default=True, help="Of planted data; 0 for none.")
def main(ratings: str | None, items: str | None, like_at: float | None, protocol: Protocol, users: int) -> None:
    cases: dict[str, tuple[Source, Source | None, float | None]] = {}
    if ratings:
        cases[ratings] = ratings, items, like_at
    if users:
        groups = planted(users, items=2000, ratings=100 * users)
        cases["Planted groups"] = groups.ratings.drop("timestamp"), groups.items, None
        cases |= {f"Planted {shape} regions": (*regions(shape, users), 4) for shape in ("box", "bump")}
    print(f"| Data | Sharing | {' | '.join(METRICS.values())} | The optimised model's lead in AUC, 95% interval |")
    print("|---|---|--:|--:|--:|--:|")
    try:
        for name, case in cases.items():
            for row in table_rows(*case, protocol):
                print(f"| {name} | {row} |", flush=True)
    except DwpzError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
