"""A real fit on a cluster of separate processes gives what the embedded cluster gives."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import dask.config
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.errors import ClusterError
from dwpz.store.store import Store
from tests.cluster.processes import DEPLOY

LEAVES_IN_ITS_SECOND_BLOCK = """
import os
from distributed import WorkerPlugin

class Leave(WorkerPlugin):
    blocks = 0
    def transition(self, key, start, finish, **_):
        self.blocks += finish == "executing" and "users-fit" in str(key)
        if self.blocks == 2:
            os._exit(7)

async def dask_setup(worker):
    await worker.plugin_add(Leave(), name="leave")
"""


def certificates(folder):
    subprocess.run([DEPLOY / "certificates.sh", folder], check=True)
    return [folder / name for name in ("ca.pem", "cert.pem", "key.pem")]


def test_on_s3_over_mutual_tls_while_one_worker_leaves_and_another_joins(bucket, processes, tmp_path, caplog):
    caplog.set_level("INFO", "dwpz")
    data, remote, local = planted(60, 40, 900, seed=0), f"{bucket}/store", tmp_path / "local"
    tls = certificates(tmp_path / "tls")
    options = [f"--tls-{name}={file}" for name, file in zip(("ca-file", "cert", "key"), tls, strict=True)]
    address = processes.scheduler(*options)
    (tmp_path / "leave.py").write_text(LEAVES_IN_ITS_SECOND_BLOCK)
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
