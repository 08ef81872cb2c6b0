"""A real fit on a cluster of separate processes gives what the embedded cluster gives."""

import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import dask.config
import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.errors import ClusterError
from dwpz.store.store import Store
from tests.cluster.processes import DEPLOY

LEAVES_IN_ITS_FIRST_BLOCK = """
import contextlib, os
from distributed import WorkerPlugin

class Leave(WorkerPlugin):
    def transition(self, key, start, finish, **_):
        if finish == "executing" and "users-fit" in str(key):
            with contextlib.suppress(FileExistsError):
                os.mkdir("one-has-left")
                os._exit(7)

async def dask_setup(worker):
    await worker.plugin_add(Leave(), name="leave")
"""
JOB = """
store = "{store}"
ingest = {{ events = "events.csv", items = "items.csv", mode = "replace" }}
export = [{{ output = "{lists}" }}]
"""


def certificates(folder):
    subprocess.run([DEPLOY / "certificates.sh", folder], check=True)
    return [folder / name for name in ("ca.pem", "cert.pem", "key.pem")]


def test_eight_small_workers_and_a_blind_scheduler_share_only_a_real_s3_server(real_bucket, processes, tmp_path):
    """The scheduler has no credentials, and may not use the endpoint. One worker dies in a task."""
    dwpz.synth(tmp_path, users=400, items=200, ratings=16_000, shop=True)
    remote, local = f"{real_bucket}/store", tmp_path / "local"
    (tmp_path / "job.toml").write_text(JOB.format(store=remote, lists=f"{real_bucket}/lists/"))
    (tmp_path / "leave.py").write_text(LEAVES_IN_ITS_FIRST_BLOCK)
    address = processes.scheduler(AWS_ALLOW_HTTP="false", AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none")
    workers = [processes.worker(address, "--memory-limit=800MB", "--preload=leave.py") for _ in range(8)]
    dwpz.ingest(tmp_path / "events.csv", tmp_path / "items.csv", store=local)
    dwpz.fit(local)
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(8, timeout=180)
    dwpz.run(tmp_path / "job.toml", scheduler=address)
    assert Counter(worker.poll() for worker in workers) == {None: 7, 7: 1}
    files = Store(f"{real_bucket}/lists").files
    parts = files.get([path for path in files.sizes("") if path.endswith(".parquet")])
    exported = pl.concat(map(pl.read_parquet, parts)).sort("user", "rank")
    assert_frame_equal(exported, dwpz.recommend(local).sort("user", "rank"), check_exact=True)
    assert dwpz.verify(remote).ok


def test_on_s3_over_mutual_tls_while_one_worker_leaves_and_another_joins(bucket, processes, tmp_path, caplog):
    caplog.set_level("INFO", "dwpz")
    data, remote, local = planted(60, 40, 900, seed=0), f"{bucket}/store", tmp_path / "local"
    tls = certificates(tmp_path / "tls")
    options = [f"--tls-{name}={file}" for name, file in zip(("ca-file", "cert", "key"), tls, strict=True)]
    address = processes.scheduler(*options)
    (tmp_path / "leave.py").write_text(LEAVES_IN_ITS_FIRST_BLOCK)
    leaver = processes.worker(address, *options, "--preload=leave.py")
    for store in (remote, local):
        dwpz.ingest(data.ratings, items=data.items, store=store)
    dwpz.fit(local, model="paper")

    _, *stranger = certificates(tmp_path / "stranger")
    with dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}):
        for credentials in (None, [tls[0], *stranger]):
            with pytest.raises(ClusterError, match="Cannot connect to the scheduler"):
                dwpz.fit(remote, model="paper", scheduler=address, tls=credentials)

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(dwpz.fit, remote, model="paper", scheduler=address, tls=tls)
        assert leaver.wait(180) == 7
        processes.worker(address, *options)
        job.result(180)
    assert_frame_equal(dwpz.recommend(remote), dwpz.recommend(local), check_exact=True)
    assert dwpz.verify(remote).ok

    files = Store.open(remote).files
    logs = [caplog.text, *(process.log.read_text() for process in processes.started)]
    assert not any(b"dummy-" in content for content in files.get(list(files.sizes(""))))
    assert not any("dummy-" in log for log in logs)
