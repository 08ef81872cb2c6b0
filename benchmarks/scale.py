"""Time and memory of a fit as the data grows, on synthetic data.

    python benchmarks/scale.py 10000 100000                  ten times the users
    python benchmarks/scale.py 20000 --workers 1 --workers 2
    python benchmarks/scale.py 100000 --items 200000

Prints a Markdown table, with one row for each number of users and of workers. Peak memory is the largest process's.
"""

import subprocess
import tempfile
import time
from contextlib import chdir, suppress

import click
import psutil
from commands import COMMAND

import dwpz
from dwpz.store.runs import Run
from dwpz.store.store import Store


def watched(arguments: str) -> tuple[float, int]:
    """Run a command. Returns its seconds, and the most bytes that any of its processes was seen to hold."""
    start, peak = time.perf_counter(), 0
    job = psutil.Popen([*COMMAND, *arguments.split()], stderr=subprocess.DEVNULL)
    while job.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, *(process.memory_info().rss for process in [job, *job.children(recursive=True)]))
        time.sleep(0.05)
    if job.returncode:
        raise click.ClickException(f"dwpz {arguments} exited with {job.returncode}")
    return time.perf_counter() - start, peak


def measure(model: str, workers: int) -> list[str]:
    with tempfile.TemporaryDirectory(dir=".") as store:
        ingest, ingest_peak = watched(f"ingest ratings.csv --items items.csv --store {store}")
        fit, fit_peak = watched(f"fit {store} --model {model} --workers {workers}")
        manifest = Run.published(Store.open(store)).manifest
    phases = [manifest.seconds[name] for name in ("prepare", "users")]
    times = [f"{seconds:.1f}" for seconds in (ingest, fit, *phases)]
    outside = 1 - sum(manifest.seconds.values()) / fit
    return [*times, f"{outside:.0%}", f"{max(ingest_peak, fit_peak) / 1e9:.2f}"]


@click.command(help=__doc__)
@click.argument("sizes", metavar="USERS...", type=int, nargs=-1, required=True)
@click.option("--items", default=20_000, show_default=True)
@click.option("--each", default=100, show_default=True, help="Ratings for each user, on average.")
@click.option("--model", "models", multiple=True, default=["hybrid"], show_default=True)
@click.option("--workers", "crews", multiple=True, type=int, default=[2], show_default=True)
def main(sizes: tuple[int, ...], items: int, each: int, models: tuple[str, ...], crews: tuple[int, ...]) -> None:
    print("| Model | Users | Items | Ratings | Workers | Ingest (s) | Fit (s) | Prepare | Users | Outside | GB |")
    print("|---|" + "--:|" * 10)
    for users in sizes:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            dwpz.synth(".", users=users, items=items, ratings=users * each)
            for model in models:
                for workers in crews:
                    row = [model, *(f"{count:,}" for count in (users, items, users * each, workers))]
                    print(f"| {' | '.join(row + measure(model, workers))} |", flush=True)


if __name__ == "__main__":
    main()
