"""Replays a real log night by night, and counts the gate's false refusals and missed faults.

    python benchmarks/gate.py EVENTS.csv [--items ITEMS.csv] [--nights 60] [--share 0.005]

EVENTS has the columns user, item and time (seconds), and may have rating. Each of its last days with events is a
night, or with --share each such share of its events. Every night is appended and fitted incrementally. At a few points,
each fault is sent to a copy of the store for up to three nights. Prints a Markdown table, and exits with 1 if a sound
night was refused or a fault got through.
"""

import logging
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import polars as pl

import dwpz
from dwpz.errors import GateError

PATIENCE = 3
# A smaller model than the default, so that about a hundred fits take minutes.
CONFIG = {"retrieval": {"rank": 32, "sequence_rank": 32, "ridge_items": 256, "candidates": 32, "row_entries": 40}}
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Night:
    earlier: pl.DataFrame
    events: pl.DataFrame
    items: pl.DataFrame | None

    @property
    def whole(self) -> pl.DataFrame:
        return pl.concat([self.earlier, self.events])


def drawn(events: pl.DataFrame, source: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """With these columns drawn uniformly from the values that the source has."""
    present = [name for name in columns if name in events.columns]
    values = {name: source[name].unique().sort() for name in present}
    return events.with_columns(each.gather(RANDOM.integers(len(each), size=len(events))) for each in values.values())


def reversed_ratings(events: pl.DataFrame, night: Night) -> pl.DataFrame:
    return events.with_columns(rating=night.earlier["rating"].min() + night.earlier["rating"].max() - pl.col("rating"))


def constant_ratings(events: pl.DataFrame) -> pl.DataFrame:
    return events.with_columns(pl.col("rating").first().over("user"))


# Each gives the events and the item table to send, and whether to append them.
Fault = Callable[[Night], tuple[pl.DataFrame, pl.DataFrame | None, bool]]
FAULTS: dict[str, Fault] = {
    "Append: random items": lambda n: (drawn(n.events, n.earlier, "item"), None, True),
    "Append: random rows": lambda n: (drawn(n.events, n.earlier, "user", "item", "rating"), None, True),
    "Replace: random items": lambda n: (drawn(n.whole, n.earlier, "item"), n.items, False),
    "Replace: cut short": lambda n: (n.whole.head(int(0.7 * len(n.earlier))), n.items, False),
}
WITHOUT_RATINGS: dict[str, Fault] = {
    "Append: users shuffled": lambda n: (n.events.with_columns(pl.col("user").shuffle(0)), None, True),
}
WITH_RATINGS: dict[str, Fault] = {
    "Append: ratings reversed": lambda n: (reversed_ratings(n.events, n), None, True),
    "Append: one rating for each user": lambda n: (constant_ratings(n.events), None, True),
    "Replace: ratings reversed": lambda n: (reversed_ratings(n.whole, n), n.items, False),
    "Replace: one rating for each user": lambda n: (constant_ratings(n.whole), n.items, False),
}
WITH_ITEMS: dict[str, Fault] = {
    "Replace: item table without content": lambda n: (n.whole, n.items.select("item"), False),
    "Replace: item table left out": lambda n: (n.whole, None, False),
}


def refusal(store: Path, events: pl.DataFrame, items: pl.DataFrame | None, append: bool) -> str | None:
    dwpz.ingest(events, items, store=store, append=append, replace=not append)
    try:
        dwpz.fit(store, incremental=True, config=CONFIG)
    except GateError as error:
        return str(error)
    dwpz.gc(store, keep=1)
    return None


def nights_to_catch(store: Path, fault: Fault, nights: list[Night]) -> int | None:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(store, Path(folder) / "store")
        return next((count for count, night in enumerate(nights, 1) if refusal(copy, *fault(night))), None)


@click.command(help=__doc__)
@click.argument("events_file")
@click.option("--items", "items_file")
@click.option("--nights", "count", default=60)
@click.option("--share", type=float)
@click.option("--trials", default=3, help="At how many points each fault is tried.")
def main(events_file: str, items_file: str | None, count: int, share: float | None, trials: int) -> None:
    logging.getLogger("dwpz").setLevel(logging.ERROR)
    events = pl.read_csv(events_file, schema_overrides={"user": pl.String, "item": pl.String}).sort(
        "time", "user", "item"
    )
    items = pl.read_csv(items_file, infer_schema=False) if items_file else None
    numbers = pl.int_range(len(events), eager=True) // int(share * len(events)) if share else events["time"] // 86_400
    starts = [*numbers.arg_unique().to_list()[-count:], len(events)]
    nights = [Night(events[:start], events[start:stop], items) for start, stop in pairwise(starts)]
    faults = (
        FAULTS | (WITH_RATINGS if "rating" in events.columns else WITHOUT_RATINGS) | (WITH_ITEMS if items_file else {})
    )
    tried = np.linspace(0, count - PATIENCE, trials).astype(int)
    caught: dict[str, list[int | None]] = {name: [] for name in faults}
    refused = 0
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        refusal(store, nights[0].earlier, items, append=False)
        for number, night in enumerate(nights):
            for name, fault in faults.items() if number in tried else ():
                caught[name].append(nights_to_catch(store, fault, nights[number : number + PATIENCE]))
            if message := refusal(store, night.events, None, append=True):
                refused += 1
                print(f"Night {number + 1}: {message}", file=sys.stderr)
                dwpz.fit(store, incremental=True, config=CONFIG, force=True)
            print(f"Night {number + 1} of {count}", file=sys.stderr)
        doubtful = sum(bool(night["doubts"]) for night in dwpz.status(store)["live"])
    sizes = [len(night.events) for night in nights]
    print(f"{count} sound nights of {min(sizes):,} to {max(sizes):,} events: {refused} refused, {doubtful} doubtful.\n")
    print(f"| Fault | Nights until refused, starting on night {', '.join(map(str, tried + 1))} |\n|---|---|")
    for name, results in caught.items():
        print(f"| {name} | {', '.join(str(each or 'missed') for each in results)} |")
    sys.exit(bool(refused) or any(None in results for results in caught.values()))


if __name__ == "__main__":
    main()
