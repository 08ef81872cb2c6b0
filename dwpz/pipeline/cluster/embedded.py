"""The cluster that a job starts for itself. Every listener is on loopback."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from tempfile import TemporaryDirectory

import dask.config
from dask.system import CPU_COUNT
from distributed import LocalCluster
from tornado.web import Application, RequestHandler

from dwpz.pipeline.cluster.checks import one_blas_thread
from dwpz.pipeline.cluster.dashboard import add_page

_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.http.routes": [],
    # Dask's setting makes every large NumPy temporary a fresh mapping.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def embedded(workers: int | None, small: bool) -> Iterator[LocalCluster]:
    """Threads in this process for a small job, since they start at once; otherwise a process for each worker."""
    processes = workers is not None or not small
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CONFIG))
        stack.enter_context(quiet())
        stack.enter_context(_main_hidden() if processes else one_blas_thread())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port .* is already in use")  # the link that is printed has the other
            cluster = LocalCluster(
                n_workers=(workers or CPU_COUNT) if processes else 1,
                threads_per_worker=1 if processes else CPU_COUNT,
                processes=processes,
                host="127.0.0.1",
                protocol="tcp://",
                dashboard_address="127.0.0.1:8787",
                scheduler_kwargs={"dashboard": False},
                local_directory=stack.enter_context(TemporaryDirectory(prefix="dwpz-", ignore_cleanup_errors=True)),
                memory_limit=None,  # results go to the store, so Dask has nothing to spill and would pause for ever
                silence_logs=logging.CRITICAL,
            )
        stack.enter_context(cluster)
        stack.callback(_kill_workers if processes else _abandon_threads, cluster)
        add_page(cluster.scheduler)
        cluster.scheduler.http_application.add_application(Application([(".*", _FirstVisit)], cluster=cluster))
        yield cluster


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


class _FirstVisit(RequestHandler):
    """Starts Dask's own pages when somebody asks for one: importing Bokeh takes longer than starting the cluster."""

    def get(self) -> None:
        from distributed.dashboard.scheduler import connect

        scheduler = self.settings["cluster"].scheduler
        applications = scheduler.http_application.applications
        if self.application in applications:
            applications.remove(self.application)
            connect(scheduler.http_application, scheduler.http_server, scheduler, prefix="/")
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
