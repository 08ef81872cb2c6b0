"""Time the commands around a fit, as whole processes and as Python calls, on synthetic data.

    python benchmarks/commands.py --ratings 100000
    python benchmarks/commands.py --ratings 10000000 --skip evaluate

Prints a Markdown table. Each Python call follows its command, in one process that has imported dwpz.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import click
import numpy as np
import polars as pl

import dwpz

PAIRS = 1_000_000
HISTORY = 50
REPEATS = 21
COMMAND = [sys.executable, "-c", "from dwpz.cli.main import main; main()"]
JOB = """
store = "nightly"
ingest = { events = "ratings.csv", items = "items.csv", mode = "replace" }
export = [{ output = "out.csv" }]
"""
Call = Callable[[], object]


def write_inputs(ratings: int) -> tuple[str, str]:
    """Returns a user and an item to ask about."""
    dwpz.synth(".", users=ratings // 100, items=min(20_000, ratings // 50), ratings=ratings)
    table = pl.read_csv("ratings.csv", infer_schema=False)
    users, items = table["user"].unique().sort(), table["item"].unique().sort()
    random = np.random.default_rng(0)
    pairs = {ids.name: ids.gather(random.integers(len(ids), size=PAIRS)) for ids in (users, items)}
    pl.DataFrame(pairs).write_csv("pairs.csv")
    table.sample(fraction=0.01, seed=0).with_columns(user="new-" + pl.col("user")).write_csv("tonight.csv")
    sampled = table.sample(20 * HISTORY, seed=0).unique("item", maintain_order=True)
    sampled.select("item", "rating").head(HISTORY).write_csv("history.csv")
    Path("job.toml").write_text(JOB)
    return users[0], items[0]


def operations(user: str, item: str, model: str) -> dict[str, tuple[str, Call | None]]:
    """In the order that they run. Python ingests into a store of its own, or it would find nothing to do."""
    last = str(int(user) + 1)
    return {
        "help": ("--help", None),
        "ingest": (
            "ingest ratings.csv --items items.csv --store store",
            partial(dwpz.ingest, "ratings.csv", "items.csv", store="twin"),
        ),
        "fit": (f"fit store --model {model}", partial(dwpz.fit, "twin", model=model)),
        "job file": ("run job.toml", None),
        "predict": (
            "predict store pairs.csv -o out.csv",
            partial(dwpz.predict, "store", "pairs.csv", output="out.csv"),
        ),
        "export": ("recommend store -o out.csv", partial(dwpz.recommend, "store", output="out.csv")),
        "one list": (f"recommend store --user {user}", partial(dwpz.recommend, "store", user)),
        "explain": (f"explain store {user} {item}", partial(dwpz.explain, "store", user, item)),
        "history": ("recommend store --history history.csv", partial(dwpz.recommend, "store", history="history.csv")),
        "similar": ("similar store -o out.csv", partial(dwpz.similar, "store", output="out.csv")),
        "audience": (f"audience store {item}", partial(dwpz.audience, "store", item)),
        "one user's events": (f"events store --user {user}", partial(dwpz.events, "store", user)),
        "evaluate": ("evaluate store", partial(dwpz.evaluate, "store")),
        "report": ("report store -o report.html", partial(dwpz.report, "store", "report.html")),
        "verify": ("verify store", partial(dwpz.verify, "store")),
        "append": (
            "ingest tonight.csv --store store --append",
            partial(dwpz.ingest, "tonight.csv", store="twin", append=True),
        ),
        "incremental fit": (
            f"fit store --model {model} --incremental",
            partial(dwpz.fit, "twin", model=model, incremental=True),
        ),
        "forget": (f"forget store {last}", partial(dwpz.forget, "twin", last)),
        "gc": ("gc store", partial(dwpz.gc, "twin")),
    }


def timed_command(arguments: str) -> tuple[float, int]:
    """Its seconds, and the peak memory of its largest process in bytes."""
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, *arguments.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        log, (_, status, usage) = job.stderr.read(), os.wait4(job.pid, 0)
    if status:
        raise click.ClickException(f"dwpz {arguments} failed:\n{log.decode()}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def print_loaded(user: str, item: str) -> None:
    loaded, history = dwpz.load("store"), pl.read_csv("history.csv", infer_schema=False)
    calls = {
        "one list": partial(loaded.recommend, user),
        "explain": partial(loaded.explain, user, item),
        "history": partial(loaded.recommend, history=history),
    }
    print(f"\n| With the run loaded | Median of {REPEATS} (ms) |\n|---|--:|")
    for name, call in calls.items():
        print(f"| {name} | {1000 * statistics.median(seconds(call) for _ in range(REPEATS)):.1f} |")


@click.command(help=__doc__)
@click.option("--ratings", type=click.IntRange(10_000), default=100_000, show_default=True)
@click.option("--model", type=click.Choice(["hybrid", "paper"]), default="hybrid", show_default=True)
@click.option("--skip", multiple=True, metavar="NAME", help="An operation to leave out, such as evaluate.")
def main(ratings: int, model: str, skip: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        user, item = write_inputs(ratings)
        print(f"{ratings:,} ratings, {model}, {os.cpu_count()} cores; predict is of {PAIRS:,} pairs\n")
        print("| Operation | Command (s) | Python (s) |\n|---|--:|--:|")
        for name, (arguments, call) in operations(user, item, model).items():
            if name not in skip:
                whole, _ = timed_command(arguments)
                print(f"| {name} | {whole:.2f} | {f'{seconds(call):.2f}' if call else ''} |", flush=True)
        print_loaded(user, item)


if __name__ == "__main__":
    main()
