"""What the store and the embedded cluster add to a job, each against the plain way, in one run."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import zarr

from dwpz.numerics.declarations import Array
from dwpz.store.store import Store

ARRAYS, REPEATS = 100, 5
TIMED_CLUSTER = """
import sys, time, scipy.linalg
from distributed import Client, LocalCluster
from dwpz.pipeline.cluster.session import open_tasks
from dwpz.store.store import Store
store, started = Store.open(sys.argv[1]), time.perf_counter()
with {} as started_cluster:
    getattr(started_cluster, 'client', started_cluster).submit(abs, 1).result()
print(time.perf_counter() - started)
"""
PLAIN_CLUSTER = (
    "LocalCluster(processes=False, host='127.0.0.1', protocol='tcp://', dashboard_address='127.0.0.1:0') as cluster, "
    "Client(cluster)"
)


@dataclass(frozen=True)
class Many:
    arrays: tuple[Annotated[np.ndarray, Array("values", "float32", "Random numbers.")], ...]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cluster_seconds(opening: str, folder: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", TIMED_CLUSTER.format(opening), folder]))


def measure(folder: str, plain: str, record: Many) -> dict[str, tuple[float, float]]:
    store, paths = Store.create(folder), [f"{plain}/{place}" for place in range(ARRAYS)]
    return {
        f"write {ARRAYS} arrays of 40 kB": (
            seconds(lambda: store.write("many", record)),
            seconds(lambda: [zarr.create_array(p, data=a) for p, a in zip(paths, record.arrays, strict=True)]),
        ),
        "sync them to disk": (seconds(lambda: store.files.flush("many")), np.nan),
        "read them": (
            seconds(lambda: store.read("many", Many)),
            seconds(lambda: [zarr.open_array(path, mode="r")[:] for path in paths]),
        ),
        "start a cluster, run a task, stop": (
            cluster_seconds("open_tasks(store, 'threads')", folder),
            cluster_seconds(PLAIN_CLUSTER, folder),
        ),
    }


def main() -> None:
    record = Many(tuple(np.random.default_rng(0).random((ARRAYS, 10_000), np.float32)))
    rounds = []
    for _ in range(REPEATS):
        with TemporaryDirectory() as folder, TemporaryDirectory() as plain:
            rounds.append(measure(folder, plain, record))
    print(f"{'best of ' + str(REPEATS):<36}{'dwpz, s':>9}{'plain, s':>10}{'ratio':>7}")
    for name in rounds[0]:
        ours, theirs = np.min([found[name] for found in rounds], axis=0)
        print(f"{name:<36}{ours:>9.3f}" + ("" if np.isnan(theirs) else f"{theirs:>10.3f}{theirs / ours:>7.1f}"))


if __name__ == "__main__":
    main()
