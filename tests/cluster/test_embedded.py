import os
import re
import signal
import sys
from urllib.request import urlopen

import psutil
import pytest
from distributed import Client, LocalCluster, Security
from threadpoolctl import threadpool_info, threadpool_limits

from dwpz.errors import InputError
from dwpz.pipeline.cluster.dashboard import post
from dwpz.pipeline.cluster.progress import Progress
from dwpz.pipeline.cluster.session import open_tasks
from tests.cluster.processes import eventually, listening

# As a newcomer writes it, with no `if __name__ == "__main__"`.
SCRIPT = """
import sys, time
from dwpz.pipeline.cluster.session import open_tasks
from dwpz.store.store import Store
print("began", flush=True)
with open_tasks(Store.open(sys.argv[1]), "processes", workers=1) as tasks:
    task = tasks.submit("sleep", time.sleep, 600)
    print("ready", [name for name in ("bokeh", "pandas") if name in sys.modules], flush=True)
    tasks.result(task)
"""


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_workers_listen_on_loopback_alone_and_end_with_their_job(store, processes, tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    job = processes.start(sys.executable, "script.py", store.location)
    eventually(lambda: "ready" in job.log.read_text())
    assert job.log.read_text() == "began\nready []\n"
    assert listening(psutil.Process(job.pid)) == {"127.0.0.1"}
    children = psutil.Process(job.pid).children(recursive=True)
    assert children
    job.send_signal(ending)
    job.wait(60)
    eventually(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


def test_a_small_job_runs_on_threads_with_one_blas_thread_and_both_dashboards(store):
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with open_tasks(store, "threads") as tasks:
            client = tasks.client
            assert client.scheduler.address.startswith("tls://127.0.0.1:")
            assert client.submit(blas_threads).result() == {1}
            assert listening(psutil.Process()) == {"127.0.0.1"}
            page = client.dashboard_link.replace("status", "dwpz")
            assert "No job has reported" in urlopen(page).read().decode()
            post(client, "<b>", Progress("prepare", 4, 4, 12.2))
            post(client, "<b>", Progress("users", 1200, 5000, 30.0, {"Failed users": "3"}))
            html = eventually(lambda: "1,200" in (text := urlopen(page).read().decode()) and text)
            assert re.findall("<h3>(.*?)</h3>", html) == ["prepare", "users"]
            assert re.findall("<dd>(.*?)</dd>", html) == ["4 of 4", "0:00:12", "1,200 of 5,000", "0:01:35", "3"]
            assert "&lt;b&gt;" in html
            assert "Bokeh" in urlopen(client.dashboard_link).read().decode()
        assert blas_threads() >= before


def test_worker_processes_take_tasks_from_their_job_alone_and_leave_its_environment_as_it_was(store, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    before = dict(os.environ)
    with open_tasks(store, "processes", workers=1) as tasks:
        assert tasks.result(tasks.submit("threads", os.getenv, "MKL_NUM_THREADS")) == "1"
        addresses = [tasks.client.scheduler.address, *tasks.client.nthreads()]
        assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
        with pytest.raises(OSError, match="TLS certificate does not match"):
            Client(addresses[0], security=Security.temporary(), timeout=1, set_as_default=False)
    assert dict(os.environ) == before


def test_an_adaptive_cluster_object_is_woken_and_left_running(store):
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, scheduler_kwargs={"dashboard": False}, **loopback) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        with open_tasks(store, "inline", cluster=cluster) as tasks:
            assert tasks.result(tasks.submit("abs", abs, -2)) == 2
        with cluster.get_client() as own:
            with open_tasks(store, "inline", cluster=own) as tasks:
                assert tasks.client is own
            assert own.submit(abs, -3).result() == 3
    assert store.children("probes") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"scheduler": "http://127.0.0.1:8787/status"}, "not a scheduler's address"),
        ({"workers": 0}, "must be from 1"),
        ({"workers": 100_000}, "must be from 1"),
        ({"tls": ("a", "b", "c")}, "Give its address too"),
        ({"tls": ("a", "b", "c"), "scheduler": "tls://127.0.0.1:1"}, "Cannot load the TLS files"),
    ],
)
def test_options_that_make_no_sense_are_refused(store, options, message):
    with pytest.raises(InputError, match=message), open_tasks(store, "inline", **options):
        pass
