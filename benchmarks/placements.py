"""Measure each placement on a shop's own log by a time split, beside the baseline that it has to beat.

    python benchmarks/placements.py events.csv --items items.csv

The log's last 28 days are hidden and dwpz is fitted on the rest. Prints a Markdown table, with a 95% interval for each
difference from resampling the users, baskets or items. The log is held in memory.
"""

import tempfile
from datetime import timedelta
from pathlib import Path

import click
import numpy as np
import polars as pl

import dwpz

TOP = 10
AUDIENCE = 200
FEWEST_BUYERS = 5
MOST_ITEMS = 500
BEST_SELLERS = 20
Row = tuple[str, str, pl.DataFrame, pl.DataFrame]  # placement and measure, baseline, then case and value for each


def best(table: pl.DataFrame, owner: str, listed: str, top: int = TOP) -> pl.DataFrame:
    """The rows with the highest `weight` for each owner."""
    table = table.sort(owner, "weight", listed, descending=[False, True, False])
    return table.with_columns(rank=pl.int_range(1, pl.len() + 1).over(owner)).filter(pl.col("rank") <= top)


def faded(past: pl.DataFrame, days: float) -> pl.Expr:
    return (0.5 ** ((past["time"].max() - pl.col("time")).dt.total_seconds() / (days * 86_400))).sum()


def by_case(lists: pl.DataFrame, truth: pl.DataFrame, owner: str, value: pl.Expr) -> pl.DataFrame:
    found = truth.join(lists.select(*truth.columns, "rank"), truth.columns, "left")
    return found.group_by(case=owner).agg(value=value)


def buy_again(store: Path, past: pl.DataFrame, future: pl.DataFrame) -> list[Row]:
    truth = future.select("user", "item").unique().join(past, ["user", "item"], "semi")
    ndcg = (1 / (pl.col("rank") + 1).log(2)).sum() / (1 / pl.int_range(2, pl.len().clip(0, TOP) + 2).log(2)).sum()
    ours = by_case(dwpz.recommend(store, only_repeats=True, top=TOP), truth, "user", ndcg)
    rows = []
    for days in 30, 120:
        recent = best(past.group_by("user", "item").agg(weight=faded(past, days)), "user", "item")
        name = f"own purchases, halving in {days} days"
        rows.append((f"Buy again: NDCG@{TOP}", name, ours, by_case(recent, truth, "user", ndcg)))
    return rows


def together(store: Path, past: pl.DataFrame, future: pl.DataFrame) -> list[Row]:
    """Each item of a hidden basket is in turn the one that is known. How many of its ten companions are there too?"""
    before, after = (
        events.select("item", basket=pl.struct("user", "time").hash()).unique().filter(pl.len().over("basket") > 1)
        for events in (past, future)
    )
    pairs = before.lazy().join(before.lazy().rename({"item": "similar"}), "basket")
    pairs = pairs.filter(pl.col("item") != pl.col("similar")).group_by("item", "similar").agg(weight=pl.len())
    plain = best(pairs.collect(engine="streaming"), "item", "similar")
    ours = dwpz.similar(store, together=True, top=TOP)
    best_sellers = before["item"].value_counts().top_k(BEST_SELLERS, by=["count", "item"])["item"].implode()

    def completed(lists: pl.DataFrame) -> pl.DataFrame:
        offered = after.join(lists.select("item", "similar"), "item")
        hits = offered.join(after, left_on=["basket", "similar"], right_on=["basket", "item"]).group_by("basket").len()
        sizes = after.group_by("basket").agg(size=pl.len()).join(hits, "basket", "left").fill_null(0)
        return sizes.select(case="basket", value=pl.col("len") / pl.col("size") / TOP)

    def staples(lists: pl.DataFrame) -> pl.DataFrame:
        return lists.group_by(case="item").agg(value=pl.col("similar").is_in(best_sellers).mean())

    return [
        (f"Together: precision@{TOP} in a basket", "plain co-occurrence", completed(ours), completed(plain)),
        (f"Together: share of the {BEST_SELLERS} best sellers", "plain co-occurrence", staples(ours), staples(plain)),
    ]


def audiences(store: Path, past: pl.DataFrame, future: pl.DataFrame) -> list[Row]:
    buyers = future.select("item", "user").unique().join(past, "user", "semi").join(past, ["user", "item"], "anti")
    buyers = buyers.filter(pl.len().over("item") >= FEWEST_BUYERS)
    busiest, recall = past.group_by("user").agg(weight=pl.len()), pl.col("rank").is_not_null().mean()
    rows = []
    for name, how in ("launches", "anti"), ("known items", "semi"):
        items = buyers.join(past, "item", how)["item"].unique().sort()
        items = items.sample(min(len(items), MOST_ITEMS), seed=0).to_frame()
        if len(items):
            truth = buyers.join(items, "item")
            mailed = best(
                items.join(busiest, how="cross").join(past, ["user", "item"], "anti"), "item", "user", AUDIENCE
            )
            ours = dwpz.audience(store, items["item"], top=AUDIENCE)
            measure = f"Audience of {name}: buyers in the top {AUDIENCE}"
            rows.append(
                (measure, "busiest customers", *(by_case(each, truth, "item", recall) for each in (ours, mailed)))
            )
    return rows


def baskets(store: Path, past: pl.DataFrame, future: pl.DataFrame) -> list[Row]:
    """Up to three items of a hidden basket are a visitor's history. How many of the ten offered are in the rest?"""
    lines = future.select("item", user=pl.format("visitor {}", pl.struct("user", "time").hash())).unique()
    lines = lines.sort(pl.struct("user", "item").hash()).filter(pl.len().over("user") > 3)
    is_given = pl.int_range(pl.len()).over("user") < 3
    given, truth = lines.filter(is_given), lines.filter(~is_given)
    selling = past.group_by("item").agg(weight=faded(past, 7)).top_k(TOP + 3, by=["weight", "item"])
    offered = best(
        given.select("user").unique().join(selling, how="cross").join(given, given.columns, "anti"), "user", "item"
    )
    precision = pl.col("rank").is_not_null().sum() / TOP
    found = (
        by_case(lists, truth, "user", precision) for lists in (dwpz.recommend(store, history=given, top=TOP), offered)
    )
    return [(f"A visitor's basket: precision@{TOP}", "what sells now", *found)]


@click.command()
@click.argument("events")
@click.option("--items", help="The item table.")
@click.option("--days", default=28, show_default=True, help="How many days to hide.")
@click.option("--until", type=click.DateTime(), help="Leave out the events after this date.")
def main(events: str, items: str | None, days: int, until: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        dwpz.ingest(events, store=Path(folder, "all"))
        log = dwpz.events(Path(folder, "all")).select(
            "user", "item", pl.col("time").cast(pl.String).str.head(19).str.to_datetime()
        )
        log = log if until is None else log.filter(pl.col("time") <= until)
        is_hidden = pl.col("time") > log["time"].max() - timedelta(days=days)
        past, future, store = log.filter(~is_hidden), log.filter(is_hidden), Path(folder, "past")
        dwpz.ingest(past, items=items, store=store)
        dwpz.fit(store)
        if items is None:  # then the store cannot know of launches
            future = future.join(past, "item", "semi")
        print("| Placement | Baseline | Cases | dwpz | Baseline's | Difference |\n|---|---|---|---|---|---|")
        for placement in buy_again, together, audiences, baskets:
            for measure, baseline, ours, theirs in placement(store, past, future):
                both = ours.join(theirs, "case").sort("case").select("value", "value_right").to_numpy()
                gains = np.random.default_rng(0).choice(both[:, 0] - both[:, 1], (1000, len(both))).mean(axis=1)
                low, high = np.quantile(gains, [0.025, 0.975])
                means = " | ".join(f"{mean:.3f}" for mean in both.mean(axis=0))
                print(f"| {measure} | {baseline} | {len(both):,} | {means} | {low:+.3f} to {high:+.3f} |")


if __name__ == "__main__":
    main()
