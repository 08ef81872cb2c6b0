"""Time, memory and parallelism of a whole job, from a file of made-up events to everyone's lists.

    python benchmarks/scale.py 30000 300000                  ten times the users
    python benchmarks/scale.py 100000 --workers 1 --workers 2
    python benchmarks/scale.py 100000 --items 200000 --parquet
    python benchmarks/scale.py 1000000 --night --serve --project

Prints a Markdown table with a row for each size and number of workers. Work is CPU time. The driver's share includes
Dask's scheduler, and memory is the peak of the largest process. It needs Linux.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import click
import polars as pl
from commands import timed_command
from distributed import Client
from task_graph import Costs, Graph, Stage, longest_chain, peak_bytes, replay, scaled

import dwpz
from dwpz.pipeline.cluster.embedded import embedded

JOB = """
store = "store"
[ingest]
events = "{events}"
items = "items.csv"
mode = "append"
[fit]
model = "{model}"
incremental = true
[[export]]
output = "lists/"
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    driver_seconds: float
    peak_bytes: int
    stages: list[Stage]

    @property
    def work(self) -> float:
        return self.driver_seconds + sum(sum(stage.seconds) for stage in self.stages)

    def cells(self) -> list[str]:
        longest, chain = max(max(stage.seconds) for stage in self.stages), longest_chain(self.stages)
        shares = (f"{seconds / self.work:.1%}" for seconds in (longest, self.driver_seconds))
        return [
            f"{self.seconds:.0f}",
            f"{self.work:.0f}",
            *shares,
            f"{self.work / chain:.0f}",
            f"{self.peak_bytes / 1e9:.2f}",
        ]


def run_job(job: Path, workers: int) -> Measured:
    graph, started = Graph(), time.perf_counter()
    with embedded(workers) as cluster, Client(cluster) as client:
        cluster.scheduler.add_plugin(graph)
        client.register_plugin(Costs())
        dwpz.run(job, cluster=client)
        seconds = time.perf_counter() - started
        time.sleep(0.5)  # for the last tasks' costs to arrive
    peaks = [max(stage.peak_bytes) for stage in graph.stages()]
    return Measured(seconds, time.process_time(), max(peak_bytes(), *peaks), graph.stages())


def apart(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """In a process of its own, whose peak memory is then its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **keywords).result()


def write_inputs(folder: Path, users: int, items: int, shop: bool, parquet: bool, night: bool) -> str:
    """Returns the name of the events. With `night`, their last hundredth goes to tonight.csv instead."""
    dwpz.synth(folder, users=users, items=items, ratings=100 * users, shop=shop, parquet=parquet)
    name = ("events" if shop else "ratings") + ("" if parquet else ".csv")
    if not night:
        return name
    events = pl.scan_parquet(folder / name) if parquet else pl.scan_csv(folder / name)
    clock = pl.col("timestamp")
    times = events.select(clock).gather_every(97).collect(engine="streaming").to_series().sort()
    earlier = clock <= times[len(times) * 99 // 100]
    events.filter(~earlier).sink_csv(folder / "tonight.csv")
    if parquet:
        events.filter(earlier).sink_parquet(folder / "earlier.parquet")
    else:
        events.filter(earlier).sink_csv(folder / "earlier.csv")
    return "earlier.parquet" if parquet else "earlier.csv"


def print_stages(measured: Measured) -> None:
    for stage in measured.stages:
        sizes = f"{len(stage.seconds):6} tasks {sum(stage.seconds):8.1f} s, longest {max(stage.seconds):5.1f} s"
        read, peak, held = (
            size / 1e6 for size in (sum(stage.bytes_read), max(stage.peak_bytes), max(stage.held_bytes))
        )
        print(f"{stage.name:44}{sizes}; MB read {read:6.0f}, held {held:5.0f}, peak {peak:5.0f}", file=sys.stderr)


def print_serving(folder: Path) -> None:
    store = folder / "store"
    user, item = dwpz.recommend(store, "1", top=1).select("user", "item").row(0)
    dwpz.events(store, user, output=folder / "history.csv")
    asked = {
        "list": f"recommend {store} --user {user}",
        "history": f"recommend {store} --history {folder}/history.csv",
        "explanation": f"explain {store} {user} {item}",
    }
    for name, arguments in asked.items():
        seconds, peak = min(timed_command(arguments) for _ in range(2))
        print(f"One user's {name}: {seconds:.2f} s, {peak / 1e9:.2f} GB", file=sys.stderr)


def print_projection(measured: Measured, users: int, folder: Path) -> None:
    shared = sum(path.stat().st_size for path in folder.glob("store/runs/*/shared/**/c*"))
    print("\n| Users | Read | 16 cores | 64 cores | 1,000 cores |\n|---|--:|--:|--:|--:|")
    for millions in (1, 10, 100):
        stages = scaled(measured.stages, millions * 1e6 / users)
        minutes = (f"{replay(stages, cores, shared) / 60:.1f} min" for cores in (16, 64, 1000))
        print(
            f"| {millions} million | {sum(sum(s.bytes_read) for s in stages) / 1e9:,.0f} GB | {' | '.join(minutes)} |"
        )


@click.command(help=__doc__)
@click.argument("sizes", metavar="USERS...", type=int, nargs=-1, required=True)
@click.option("--items", default=20_000, show_default=True)
@click.option("--model", type=click.Choice(["hybrid", "paper"]), default="hybrid", show_default=True)
@click.option("--workers", "worker_counts", multiple=True, type=int, default=[2], show_default=True)
@click.option("--shop", is_flag=True, help="Purchases rather than ratings.")
@click.option("--parquet", is_flag=True, help="Read a folder of Parquet files rather than one CSV file.")
@click.option("--night", is_flag=True, help="Then append the last 1% of the events, and fit incrementally.")
@click.option("--serve", is_flag=True, help="Then time the commands that answer for one user.")
@click.option("--project", is_flag=True, help="Replay the tasks for 1 to 100 million users on 16 to 1,000 cores.")
def main(sizes: tuple[int, ...], items: int, model: str, worker_counts: tuple[int, ...], **flags: bool) -> None:
    print("| Job | Users | Items | Workers | Time (s) | Work (s) | Longest task | Driver | Work / longest chain | GB |")
    print("|---|" + "--:|" * 9)
    for users in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            events = apart(write_inputs, folder, users, items, flags["shop"], flags["parquet"], flags["night"])
            for workers in worker_counts:
                subprocess.run(["rm", "-rf", "store", "lists"], cwd=folder, check=True)
                found = {}
                for job, source in {"full": events, **({"night": "tonight.csv"} if flags["night"] else {})}.items():
                    (folder / "job.toml").write_text(JOB.format(events=source, model=model))
                    found[job] = apart(run_job, folder / "job.toml", workers)
                    print_stages(found[job])
                    row = [f"{model}, {job}", f"{users:,}", f"{items:,}", str(workers), *found[job].cells()]
                    print(f"| {' | '.join(row)} |", flush=True)
                    if job == "full" and flags["project"]:
                        print_projection(found[job], users, folder)
            if flags["serve"]:
                print_serving(folder)


if __name__ == "__main__":
    main()
