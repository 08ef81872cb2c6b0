"""Real processes are harmed at known moments. What comes out in the end must equal an undisturbed run."""

import json
import os
import signal
import weakref
from pathlib import Path

import dask.config
import psutil
import pytest

import dwpz
from dwpz.errors import BusyError, ClusterError
from dwpz.pipeline.cluster.session import open_tasks
from dwpz.store.store import Store
from tests.cluster.processes import Processes, eventually
from tests.pipeline.helpers import assert_same_results, finished_records, flip_a_bit, served

TRIPWIRE = Path(__file__).with_name("tripwire.py")
LAST_BLOCK = "blocks/1"
A_STEP = "shared/lists-mixture"


class Night(Processes):
    """A store that serves the paper model, and a job that is to replace it with hybrid."""

    def __init__(self, folder, store):
        super().__init__(folder)
        self.store, self.link, self.yesterday = store, folder / "held", served(store).plan.run

    def wired(self, record):
        return {
            "TRIPWIRE_RECORD": record,
            "TRIPWIRE_LINK": str(self.link),
            "DASK_DISTRIBUTED__WORKER__PRELOAD": json.dumps([str(TRIPWIRE)]),
        }

    def fit(self, record, *options, **environment):
        return self.start("python", TRIPWIRE, "fit", self.store, *options, **self.wired(record), **environment)

    def held(self, job):
        """The id of the process that has reached the record."""
        eventually(lambda: self.link.is_symlink() or job.poll() is not None)
        assert job.poll() is None, job.log.read_text()
        return int(self.link.readlink().name)

    def blocks(self):
        return finished_records(self.store, "blocks/*")

    def resume(self, undisturbed):
        assert served(self.store).plan.run == self.yesterday
        finished = self.blocks() | finished_records(self.store, "shared/*")
        dwpz.fit(self.store)
        scratch = {name for name, step in served(self.store).steps.items() if step.scratch}
        kept = {path: written for path, written in finished.items() if path.parent.name not in scratch}
        assert {path: path.stat().st_mtime_ns for path in finished if path.exists()} == kept
        assert_same_results(self.store, undisturbed)
        assert dwpz.verify(self.store).ok


@pytest.fixture
def night(tmp_path, copy_of, paper_store, hybrid_store):
    with Night(tmp_path, copy_of(paper_store)) as started:
        yield started


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("record", [A_STEP, LAST_BLOCK, "summary", "pointer"])
def test_a_job_killed_in_any_phase_resumes_and_refits_no_finished_block(night, hybrid_store, record):
    before = night.blocks()
    job = night.fit(record)
    night.held(job)
    with pytest.raises(BusyError):
        dwpz.fit(night.store)
    job.kill()
    job.wait()
    assert (night.blocks() == before) == (record == A_STEP)
    night.resume(hybrid_store)


def test_a_worker_killed_in_a_task_changes_nothing(night, hybrid_store):
    job = night.fit("blocks/0", "--workers", 2)
    worker = night.held(job)
    assert worker != job.pid
    os.kill(worker, signal.SIGKILL)
    assert job.wait(120) == 0, job.log.read_text()
    assert_same_results(night.store, hybrid_store)


def test_losing_the_scheduler_ends_the_job_with_a_reason(night, hybrid_store):
    address = night.scheduler()
    scheduler, worker = night.started[0], night.worker(address, **night.wired(LAST_BLOCK))
    patience = {"DASK_DWPZ__WORKER_WAIT": "120", "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s"}
    job = night.start("dwpz", "fit", night.store, "--scheduler", address, **patience)
    night.held(job)
    scheduler.kill()
    assert job.wait(120) == 5
    log = job.log.read_text()
    assert "scheduler was lost" in log
    assert "Traceback" not in log
    worker.kill()
    night.resume(hybrid_store)


@pytest.mark.parametrize(
    ("stop", "options", "code"), [(signal.SIGINT, (), 130), (signal.SIGTERM, ("--workers", 1), 143)]
)
def test_a_signal_stops_the_job_and_leaves_no_orphan(night, hybrid_store, stop, options, code):
    job = night.fit(LAST_BLOCK, "--metrics", "job.prom", *options)
    night.held(job)
    family = psutil.Process(job.pid).children(recursive=True)
    assert bool(family) == bool(options)
    job.send_signal(stop)
    assert job.wait(120) == code
    eventually(lambda: all(map(gone, family)))
    assert "Traceback" not in job.log.read_text()
    assert f"}} {code}.0\n" in (night.folder / "job.prom").read_text()
    night.resume(hybrid_store)


def test_a_flipped_bit_in_an_unfinished_run_is_written_anew(night, hybrid_store):
    job = night.fit("summary")
    night.held(job)
    job.kill()
    job.wait()
    run = night.store / "runs" / served(hybrid_store).plan.run
    sound = finished_records(night.store, "blocks/0")
    for record in ("content", A_STEP, "blocks/1"):
        flip_a_bit(run / record)
    dwpz.fit(night.store)
    assert finished_records(night.store, "blocks/0") == sound
    assert_same_results(night.store, hybrid_store)
    assert dwpz.verify(night.store).ok


def test_a_task_that_kills_every_worker_ends_the_job_with_a_reason(paper_store):
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        open_tasks(Store(paper_store), "processes", workers=1) as tasks,
        pytest.raises(ClusterError, match=r"users-fit.* killed every worker"),
    ):
        tasks.wait([tasks.submit("users-fit", os._exit, 1)])


LOADED = weakref.WeakSet()


class Loader:
    def load(self):
        LOADED.add(self)


def test_a_finished_task_keeps_nothing_that_its_arguments_loaded():
    with open_tasks(None, "threads") as tasks:
        futures = tasks.map("prepare", Loader.load, [Loader(), Loader()])
        assert tasks.results(futures) == [None, None]
        assert not LOADED


def test_a_task_that_meets_a_passing_error_is_tried_again(tmp_path):
    def flaky(marker):
        marker.mkdir(exist_ok=True)
        (marker / str(len(list(marker.iterdir())))).touch()
        if len(list(marker.iterdir())) < 3:
            raise ConnectionResetError
        return "read"

    with open_tasks(None, "threads") as tasks:
        assert tasks.result(tasks.submit("users-fit", flaky, tmp_path / "attempts")) == "read"
