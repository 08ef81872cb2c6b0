"""Data, a cluster and fitted stores for every test. A test that changes a store takes a copy of it first."""

import fcntl
import logging
import os
import shutil

import pytest

import dwpz


@pytest.fixture(autouse=True)
def _logging_restored():
    """A command that runs in this process redirects the package's log, which would blind `caplog` in later tests."""
    logger = logging.getLogger("dwpz")
    yield
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def planted_data():
    """`ratings` and `items` as frames, and each user's true taste group."""
    from dwpz.data.synth.planted import planted

    return planted(users=120, items=150, ratings=4800, seed=0)


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes. Pass it as `cluster=`."""
    from dwpz.pipeline.cluster.embedded import embedded

    with embedded(workers=2) as started:
        yield started


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` is a path that `make(path)` fills once, however many processes run the tests."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def made(name, make):
        path, done = root / name, root / f"{name}.done"
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(path, ignore_errors=True)
                make(path)
                done.touch()
        return path

    return made


@pytest.fixture(scope="session")
def ingested_store(made_once, planted_data):
    return made_once("ingested", lambda path: dwpz.ingest(planted_data.ratings, items=planted_data.items, store=path))


@pytest.fixture(scope="session")
def store_of(made_once, ingested_store):
    """`store_of(model)` is the planted data, fitted and published."""
    return lambda model: made_once(model, lambda path: dwpz.fit(shutil.copytree(ingested_store, path), model=model))


@pytest.fixture(scope="session")
def paper_store(store_of):
    return store_of("paper")


@pytest.fixture(scope="session")
def hybrid_store(store_of):
    return store_of("hybrid")


@pytest.fixture(scope="session", params=["paper", "hybrid"])
def fitted_store(request, store_of):
    return store_of(request.param)


@pytest.fixture
def copy_of(tmp_path_factory):
    """`copy_of(store)` is the test's own to change."""
    return lambda store: shutil.copytree(store, tmp_path_factory.mktemp("copy") / "store")
