"""Incremental fits against full ones, in time and in accuracy, over a run of nights.

    python benchmarks/incremental.py [RATINGS --items FILE] [--nights 30] [--model hybrid]

A fifth of the ratings is hidden for scoring. Each night another 1% of the users doubles their ratings. After the
first and the last night, a copy of the store gets a full fit. Without a file, the data is planted.
"""

import argparse
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.numerics.auc import auc_by_row


def by_night(source: str | pl.DataFrame, nights: int) -> pl.DataFrame:
    """The ratings, sorted by user, each with the night when it arrives: 0 for the start, -1 for never."""
    with TemporaryDirectory() as store:
        dwpz.ingest(source, store=store)
        ratings = dwpz.events(store).select("user", "item", "rating").sort("user", "item")
    owners, random = ratings["user"].rle_id().to_numpy(), np.random.default_rng(0)
    turn = (1 + random.permutation(owners[-1] + 1) * 100 // (owners[-1] + 1))[owners]
    lot = random.random(len(ratings))
    return ratings.with_columns(night=np.select([lot < 0.2, (lot < 0.6) & (turn <= nights)], [-1, turn], 0))


def auc(store: Path, hidden: pl.DataFrame, like_at: float) -> float:
    p_like = dwpz.predict(store, hidden.select("user", "item"))["p_like"].to_numpy()
    starts = np.r_[0, hidden["user"].rle().struct.field("len").cum_sum()].astype(np.int64)
    return float(np.nanmean(auc_by_row(starts, p_like, hidden["rating"].to_numpy() >= like_at)))


def timed_fit(store: Path, **options: object) -> tuple[np.ndarray, float]:
    """Wall and CPU seconds, and the drift since the last full fit. CPU time leaves out any worker processes."""
    started = np.array([time.perf_counter(), time.process_time()])
    drift = dwpz.fit(store, **options).plan.drift
    return np.array([time.perf_counter(), time.process_time()]) - started, drift


def compare(ratings: pl.DataFrame, items: str | pl.DataFrame | None, nights: int, model: str, folder: Path) -> None:
    store, hidden = folder / "store", ratings.filter(night=-1)
    dwpz.ingest(ratings.filter(night=0).drop("night"), items, store=store)
    like_at = dwpz.fit(store, model=model).plan.settings.like_at
    print("night  drift  seconds (full)  ratio  CPU ratio  AUC (full)")
    for night in range(1, nights + 1):
        dwpz.ingest(ratings.filter(night=night).drop("night"), store=store, append=True)
        dwpz.gc(store, keep=1)
        copy = shutil.copytree(store, folder / f"full-{night}") if night in (1, nights) else None
        seconds, drift = timed_fit(store, model=model, incremental=True)
        if copy:
            full, _ = timed_fit(copy, model=model, like_at=like_at)
            wall, cpu = seconds / full
            print(
                f"{night:5}  {drift:5.1%}  {seconds[0]:6.2f} ({full[0]:5.2f})  {wall:5.2f}  {cpu:9.2f}  "
                f"{auc(store, hidden, like_at):.4f} ({auc(copy, hidden, like_at):.4f})",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ratings", nargs="?")
    parser.add_argument("--items")
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--model", choices=["hybrid", "paper"], default="hybrid")
    given = parser.parse_args()
    if given.ratings is None:
        world = planted(users=5000, items=3000, ratings=400_000)
        given.ratings, given.items = world.ratings, world.items
    with TemporaryDirectory() as scratch:
        compare(by_night(given.ratings, given.nights), given.items, given.nights, given.model, Path(scratch))
