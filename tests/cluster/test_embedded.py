import re
import signal
import sys
from urllib.request import urlopen

import psutil
import pytest
from distributed import LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

from dwpz.errors import InputError
from dwpz.pipeline.cluster.connection import connect
from dwpz.pipeline.cluster.dashboard import Progress, post
from tests.cluster.processes import eventually, listening

# As a newcomer writes it, with no `if __name__ == "__main__"`.
SCRIPT = """
import sys, time
from dwpz.pipeline.cluster.connection import connect
from dwpz.store.store import Store
print("began", flush=True)
with connect(Store.open(sys.argv[1]), workers=1) as client:
    task = client.submit(time.sleep, 600)
    print("ready", [name for name in ("bokeh", "pandas") if name in sys.modules], flush=True)
    task.result()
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
        with connect(store, small=True) as client:
            assert client.submit(blas_threads).result() == {1}
            assert listening(psutil.Process()) == {"127.0.0.1"}
            page = client.dashboard_link.replace("status", "dwpz")
            assert "No job has reported" in urlopen(page).read().decode()
            post(client, Progress("<b>", "prepare"))
            post(client, Progress("<b>", "users", 1200, 5000, 400.2, 95.0, 3, 0.7312))
            html = eventually(lambda: "1,200" in (text := urlopen(page).read().decode()) and text)
            assert re.findall("<dd>(.*?)</dd>", html) == ["users", "1,200 of 5,000", "400", "0:01:35", "3", "0.731"]
            assert "Run &lt;b&gt;" in html
            assert "Bokeh" in urlopen(client.dashboard_link).read().decode()
        assert blas_threads() >= before


def test_an_adaptive_cluster_object_is_woken_and_left_running(store):
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, scheduler_kwargs={"dashboard": False}, **loopback) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        with connect(store, cluster=cluster) as client:
            assert client.submit(abs, -2).result() == 2
        with cluster.get_client() as own:
            with connect(store, cluster=own) as client:
                assert client is own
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
    with pytest.raises(InputError, match=message), connect(store, **options):
        pass
