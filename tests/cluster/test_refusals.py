import shutil
import time
from pathlib import Path

import dask.config
import pytest
from distributed import Client

import dwpz
from dwpz.errors import ClusterError
from dwpz.pipeline.cluster.session import open_tasks
from tests.cluster.processes import Processes, eventually

# Each makes a worker look as it would on a machine that was set up differently.
OTHER_PYTHON = """
import types, distributed.versions as versions
versions.sys = types.SimpleNamespace(version_info=(3, 99, 0, "final", 0), byteorder="little")
"""
OTHER_DISK = """
from dwpz.store.backends import disk
disk._read = lambda path, read=disk._read: read(path.parent / "elsewhere" / path.name)
"""


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("scheduler")) as processes:
        yield processes.scheduler()


@pytest.fixture
def address(scheduler):
    await_workers(scheduler, 0)
    return scheduler


def await_workers(address, count):
    """The scheduler learns of a killed worker only a moment later, and a new one is not at once running."""
    with Client(address, set_as_default=False) as client:
        eventually(lambda: len(client.nthreads()) == count)
        if count:
            client.wait_for_workers(count, timeout=120)


@pytest.fixture
def other_dwpz(tmp_path):
    shutil.copytree(Path(dwpz.__file__).parent, tmp_path / "other/dwpz", ignore=shutil.ignore_patterns("*.nb?"))
    with (tmp_path / "other/dwpz/numerics/rows.py").open("a") as source:
        source.write("# edited\n")
    return {"PYTHONPATH": str(tmp_path / "other")}


def refusal(store, address):
    with pytest.raises(ClusterError) as caught, open_tasks(store, "processes", scheduler=address):
        pytest.fail("the cluster was accepted")
    return str(caught.value)


def test_no_workers(store, address):
    with dask.config.set({"dwpz.worker-wait": 0.2}):
        assert "has no workers after 0.2 s" in refusal(store, address)


@pytest.mark.parametrize(
    ("preload", "message"), [(OTHER_PYTHON, "has Python 3.99, and this job"), (OTHER_DISK, "cannot see the store")]
)
def test_a_worker_that_was_set_up_differently(store, address, processes, tmp_path, preload, message):
    (tmp_path / "preload.py").write_text(preload)
    processes.worker(address, "--preload=preload.py")
    assert message in refusal(store, address)


def test_other_dwpz_code_is_refused_at_the_start_and_on_joining(store, address, processes, other_dwpz):
    stale = processes.worker(address, **other_dwpz)
    assert "runs other dwpz code" in refusal(store, address)
    stale.kill()
    await_workers(address, 0)
    processes.worker(address)
    with open_tasks(store, "processes", scheduler=address) as tasks:
        late = processes.worker(address, **other_dwpz)
        late.wait(120)
        assert "runs other dwpz code" in late.log.read_text()
        eventually(lambda: len(tasks.client.nthreads()) == 1)


def test_a_killed_job_turns_no_later_worker_away(store, address, processes):
    first = processes.worker(address)
    await_workers(address, 1)
    script = (
        "import os, sys; from dwpz.pipeline.cluster.session import open_tasks; from dwpz.store.store import Store\n"
        "with open_tasks(Store.open(sys.argv[1]), 'processes', scheduler=sys.argv[2]): os._exit(9)"
    )
    assert processes.start("python", "-c", script, store.location, address).wait(120) == 9
    first.kill()
    await_workers(address, 0)
    assert dwpz.gc(store.location).removed == ("probes",)
    processes.worker(address)
    with open_tasks(store, "processes", scheduler=address) as tasks:
        assert tasks.client.submit(abs, -1).result() == 1


def test_a_job_whose_workers_have_all_left_ends(store, address, processes):
    worker = processes.worker(address)
    await_workers(address, 1)
    with (
        dask.config.set({"dwpz.worker-wait": 0.3}),
        pytest.raises(ClusterError, match="Every worker left"),
        open_tasks(store, "processes", scheduler=address) as tasks,
    ):
        task = tasks.client.submit(time.sleep, 600)
        worker.kill()
        task.result(timeout=60)
