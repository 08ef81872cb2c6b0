"""The cluster that a job starts for itself. It listens on loopback, and takes tasks from this job alone."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import LocalCluster, Scheduler
from tornado.httputil import HTTPServerRequest
from tornado.routing import Matcher, Rule
from tornado.web import Application, RequestHandler

from dwpz.pipeline.cluster.checks import one_blas_thread
from dwpz.pipeline.cluster.credentials import temporary_security
from dwpz.pipeline.cluster.dashboard import add_page

_WORKER_ENVIRONMENT = "distributed.nanny.pre-spawn-environ"
_CONFIG = {
    "distributed.scheduler.work-stealing-interval": "100ms",  # steps that become ready together land on one worker
    "distributed.admin.tick.interval": "500ms",  # every server in this process wakes for it
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.http.routes": [],
    # Dask's setting makes every large NumPy temporary a fresh mapping.
    f"{_WORKER_ENVIRONMENT}.MALLOC_TRIM_THRESHOLD_": None,
    f"{_WORKER_ENVIRONMENT}.POLARS_MAX_THREADS": 1,
}


@contextmanager
def embedded(workers: int | None) -> Iterator[LocalCluster]:
    """A process for each worker or, without a number, threads in this process, which start at once.

    Whoever reaches a scheduler can run code on it, so every connection needs a key that is made for this job.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CONFIG))
        stack.enter_context(quiet())
        if workers is None:
            stack.enter_context(one_blas_thread())
        else:
            stack.enter_context(_main_hidden())
            stack.enter_context(_environment_restored())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port .* is already in use")  # the link that is printed has the other
            cluster = LocalCluster(
                n_workers=workers or 1,
                threads_per_worker=1 if workers else CPU_COUNT,
                processes=workers is not None,
                security=temporary_security(),
                host="127.0.0.1",
                dashboard_address="127.0.0.1:8787",
                scheduler_kwargs={"dashboard": False},
                local_directory=stack.enter_context(TemporaryDirectory(prefix="dwpz-", ignore_cleanup_errors=True)),
                memory_limit=None,  # results go to the store, so Dask has nothing to spill and would pause for ever
                silence_logs=logging.CRITICAL,
            )
        stack.enter_context(cluster)
        stack.callback(_abandon_threads if workers is None else _kill_workers, cluster)
        add_page(cluster.scheduler)
        unvisited = _Unvisited()
        first_visit = Rule(unvisited, _FirstVisit, {"scheduler": cluster.scheduler, "unvisited": unvisited})
        cluster.scheduler.http_application.add_application(Application([first_visit]))
        yield cluster


@contextmanager
def _environment_restored() -> Iterator[None]:
    """A nanny sets its worker's thread limits in this process, where they would outlive the job."""
    limits = {name: str(value) for name, value in dask.config.get(_WORKER_ENVIRONMENT).items() if value is not None}
    before = {name: os.environ.get(name) for name in ("PYTHONHASHSEED", "__DASK_PARENT_PID", *limits)}
    os.environ.update(limits)  # the caller's own would otherwise win, and sums depend on the number of threads
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def _kill_workers(cluster: LocalCluster) -> None:
    """Their results are in the store, and a polite close would wait for tasks that nobody wants any more."""
    for nanny in list(cluster.workers.values()):
        nanny.close_gracefully()  # only tells the nanny not to start another
        if nanny.pid is not None:
            with suppress(ProcessLookupError):
                os.kill(nanny.pid, signal.SIGKILL)


def _abandon_threads(cluster: LocalCluster) -> None:
    """A thread cannot be killed, but Ctrl-C need not wait for its task."""
    for worker in list(cluster.workers.values()):
        cluster.sync(worker.close, executor_wait=False)


class _Unvisited(Matcher):
    visited = False

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        return None if self.visited else {}


class _FirstVisit(RequestHandler):
    """Starts Dask's own pages when somebody asks for one: importing Bokeh takes longer than starting the cluster."""

    def initialize(self, scheduler: Scheduler, unvisited: _Unvisited) -> None:
        from distributed.dashboard.scheduler import connect

        if not unvisited.visited:
            unvisited.visited = True
            connect(scheduler.http_application, scheduler.http_server, scheduler, prefix="/")

    def get(self) -> None:
        self.redirect("/" + self.request.path.lstrip("/"))


@contextmanager
def quiet() -> Iterator[None]:
    """The job reports its own failures. `silence_logs` alone leaves Dask's chatter in the caller's root logger."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):  # each has a level of its own
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Keep spawned workers from running the caller's script again, which then needs no `__main__` guard."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
