"""The speed of `dwpz serve`, with the client on the same machine.

    python benchmarks/service.py                  on a made-up shop with 100,000 customers
    python benchmarks/service.py --store STORE    on your own fitted store

Prints a Markdown table. CPU is the service's own, so it holds on a busy machine where the other columns do not.
"""

import asyncio
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

import click
import numpy as np
import psutil

import dwpz
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.store import Store


def get(path: str, **parameters: object) -> bytes:
    return f"GET {path}?{urlencode(parameters, doseq=True)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post(**fields: object) -> bytes:
    body = json.dumps(fields)
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST /recommend HTTP/1.1\r\n{head}\r\n\r\n{body}".encode()


async def latencies(port: int, request: Callable[[], bytes], connections: int, seconds: float) -> np.ndarray:
    """An HTTP library would take more of the machine than the service does."""
    end, taken = time.perf_counter() + seconds, []

    async def keep_asking() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (began := time.perf_counter()) < end:
            writer.write(request())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise click.ClickException(body.decode())
            taken.append(time.perf_counter() - began)
        writer.close()

    await asyncio.gather(*(keep_asking() for _ in range(connections)))
    return np.array(taken)


def measure(store: str, seconds: float) -> None:
    run = RecommenderRun.published(Store.open(store))
    users = [user for block in run.blocks for user in run.members(block).ids.tolist()]
    items, draw = run.log.catalogue.ids.tolist(), random.Random(0)
    cases = {
        "A stored list": (16, lambda: get("/recommend", user=draw.choice(users))),
        "A user and 3 fresh events": (1, lambda: post(user=draw.choice(users), events=draw.sample(items, 3))),
        "A basket of 3": (1, lambda: get("/recommend", item=draw.sample(items, 3))),
        "Similar items": (1, lambda: get("/similar", item=draw.choice(items))),
    }
    command = [str(Path(sys.executable).with_name("dwpz")), "serve", store, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            port = next(int(found[1]) for line in process.stderr if (found := re.search(r"http://\S+:(\d+)", line)))
            service = psutil.Process(process.pid)
            print("| Request | Connections | Per second | Median, ms | 99th percentile, ms | CPU, ms |")
            print("|---|---|---|---|---|---|")
            for name, (connections, request) in cases.items():
                before = sum(service.cpu_times()[:2])
                taken = asyncio.run(latencies(port, request, connections, seconds))
                cpu = 1000 * (sum(service.cpu_times()[:2]) - before) / len(taken)
                median, slow = 1000 * np.quantile(taken, [0.5, 0.99])
                print(
                    f"| {name} | {connections} | {len(taken) / seconds:,.0f} | {median:.1f} | {slow:.1f} | {cpu:.2f} |"
                )
            print(f"\n{len(users):,} users, {len(items):,} items, {service.memory_info().rss / 1e6:,.0f} MB of memory")
        finally:
            process.terminate()


@click.command(help=__doc__)
@click.option("--store")
@click.option("--users", default=100_000)
@click.option("--items", default=10_000)
@click.option("--events-each", default=30)
@click.option("--seconds", default=10.0, help="For each kind of request.")
def main(store: str | None, users: int, items: int, events_each: int, seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if store is None:
            store = f"{folder}/store"
            dwpz.synth(folder, users, items, users * events_each, shop=True)
            dwpz.ingest(f"{folder}/events.csv", f"{folder}/items.csv", store=store)
            dwpz.fit(store)
        measure(store, seconds)


if __name__ == "__main__":
    main()
