import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import dwpz
from dwpz.errors import BusyError, StoreError
from dwpz.store.backends import lease
from dwpz.store.backends.files import LOCK
from dwpz.store.history import publish
from dwpz.store.lock import writing
from dwpz.store.records.zarr_files import group
from dwpz.store.runs import Run
from dwpz.store.store import Store
from tests.store.helpers import published, written

HOLDER = """
import sys
from dwpz.store import lock, store
from dwpz.store.backends import lease
lease.RENEW_SECONDS = 0.1
with lock.writing(store.Store.open(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def quick_renewals(monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.1)


def test_a_second_job_is_refused_and_a_killed_one_blocks_nobody(any_store, monkeypatch):
    published(any_store, 1)
    command = [sys.executable, "-c", HOLDER, any_store.location]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            with pytest.raises(BusyError, match=f"process {holder.pid} on"):
                dwpz.gc(any_store.location)
            assert dwpz.status(any_store.location)["served"] == "night1"
        finally:
            holder.kill()
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.5)
    assert dwpz.gc(any_store.location).kept == ("night1",)


def test_the_holder_may_enter_again_but_another_thread_may_not(any_store):
    with ThreadPoolExecutor(1) as pool:
        with writing(any_store):
            with writing(Store.open(any_store.location + "/")):
                pass
            assert isinstance(pool.submit(dwpz.gc, any_store.location).exception(), BusyError)
        assert pool.submit(dwpz.gc, any_store.location).exception() is None


def test_a_job_that_lost_its_lease_cannot_publish(bucket, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 60)
    store = Store.create(bucket)
    published(store, 1)
    with writing(store):
        written(store, 2)
        store.files.put({LOCK: group({"token": "another job's"})})
        with pytest.raises(BusyError, match="another took its lock"):
            publish(store, "night2")
    assert Run.published(store).plan.run == "night1"
    assert b"another job's" in store.files.get([LOCK])[0]


def test_a_missing_bucket_is_one_line_without_credentials(bucket):
    with pytest.raises(StoreError, match="Check that the bucket exists") as caught:
        Store.create(f"{bucket}-typo/store")
    assert "dummy" not in str(caught.value) and "\n" not in str(caught.value)
