import re
import signal
from contextlib import contextmanager

import httpx
import pytest

import dwpz
from dwpz.data.synth.shop import planted_shop
from tests.cluster.processes import BIN
from tests.servers import running, wait_until


@pytest.fixture(scope="session")
def shop():
    return planted_shop(users=80, items=120, events=2400)


@pytest.fixture(scope="session")
def served_store(made_once, shop):
    def make(path):
        dwpz.ingest(shop.events, shop.items, store=path)
        dwpz.fit(path)

    return made_once("served", make)


@contextmanager
def serving(store, log, *options):
    """A client of `dwpz serve`, which runs as a process of its own."""
    with running([BIN / "dwpz", "serve", store, "--port=0", *options], log, signal.SIGTERM) as process:
        wait_until(lambda: "Serving on" in log.read_text(), process, log)
        with httpx.Client(base_url=re.search(r"http://\S+", log.read_text())[0], trust_env=False, timeout=60) as client:
            client.process = process
            yield client
