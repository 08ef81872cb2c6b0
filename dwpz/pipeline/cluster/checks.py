"""Refuses a cluster that would hang, fail late or give other results."""

import hashlib
import logging
import os
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from distributed import Client, Status, Worker, WorkerPlugin
from threadpoolctl import threadpool_limits

import dwpz
from dwpz.errors import ClusterError, DwpzError
from dwpz.pipeline.cluster.memory import machine_bytes, require_memory
from dwpz.store.store import PROBES, Store

logger = logging.getLogger(__name__)

_PACKAGES = ["dwpz", "distributed", "numba", "numpy", "scipy", "zarr"]
_SAME = "Install the same environment everywhere and restart the cluster."


@dataclass(frozen=True)
class Probe:
    """Its path is new for each job, so a stale copy of the store does not have it."""


def one_blas_thread() -> AbstractContextManager[Any]:
    """Dask supplies the parallelism, and sums must not depend on the number of cores."""
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, and only a loaded one can be limited

    return threadpool_limits(1, "blas")


@contextmanager
def checked(client: Client, store: Store | None, patience: float) -> Iterator[None]:
    """Check the workers that are there, and each that joins until the job ends."""
    _check_versions(client)
    _await_worker(client, patience)
    _check_versions(client)
    if store is None:
        yield
        return
    admission = Admission(store.location, f"{PROBES}/{os.urandom(8).hex()}", source_version(), client.id)
    store.write(f"{admission.probe}/client", Probe())
    try:
        for worker, objection in client.run(admission.objection, on_error="return").items():
            if isinstance(objection, Exception):
                objection = None if isinstance(objection, OSError) else f"cannot run this dwpz ({objection}). {_SAME}"
            if objection:
                raise ClusterError(f"The worker {worker} {objection}")
        client.register_plugin(admission, name=admission.probe)
        try:
            yield
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.unregister_worker_plugin(admission.probe)
    finally:
        with suppress(DwpzError):
            store.remove(admission.probe)


def check_memory(client: Client, needed: int) -> None:
    """Dask would pause or restart a worker that reaches its limit hours into the job, and Linux would kill it."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    machines = client.run(_machine, on_error="ignore")
    sharing = Counter(machines.values())
    for address, machine in machines.items():
        if limit := workers.get(address, {}).get("memory_limit"):
            require_memory(needed, limit, f"the limit of {address} is")
        require_memory(needed, machine[1] // sharing[machine], f"the machine or container of {address} can give each")


def _machine() -> tuple[str, int]:
    return socket.gethostname(), machine_bytes()


class Admission(WorkerPlugin):
    """An unfit worker that joins during the job is turned away before it gets a task."""

    def __init__(self, location: str, probe: str, source: str, client: str) -> None:
        self.location, self.probe, self.source, self.client = location, probe, source, client

    def objection(self) -> str | None:
        if source_version() != self.source:
            return f"runs other dwpz code ({source_version()}) than this job ({self.source}). {_SAME}"
        try:
            store = Store.open(self.location)
            store.read(f"{self.probe}/client", Probe)
            store.write(f"{self.probe}/worker", Probe())
        except DwpzError as error:
            return (
                f"cannot see the store {self.location}, or cannot write to it. Mount it at the same path on every "
                f"worker, or use s3:// and give the workers credentials. The worker said: {error}"
            )
        return None

    async def setup(self, worker: Worker) -> None:
        one_blas_thread()
        # A killed job cannot take its plugin back, and must not turn workers away from later jobs.
        if (objection := self.objection()) and await self._job_is_alive(worker):
            logger.error("This worker is leaving, because it %s", objection)
            # Dask would only log an exception, and go on to give the worker tasks.
            worker.status = Status.paused
            worker.loop.add_callback(worker.close_gracefully, restart=False)

    async def _job_is_alive(self, worker: Worker) -> bool:
        events = await worker.scheduler.events(topic=self.client)
        return bool(events) and all(event.get("action") != "remove-client" for _, event in events)


def _await_worker(client: Client, patience: float) -> None:
    # A waiting task makes an adaptive cluster ask for its first worker.
    wanted = client.submit(int, key=f"wait-for-a-worker-{os.urandom(8).hex()}")
    try:
        client.wait_for_workers(1, timeout=patience)
    except TimeoutError:
        raise ClusterError(
            f"The scheduler {client.scheduler.address} has no workers after {patience:g} s. Start some with "
            "`dask worker`, or wait longer by setting DASK_DWPZ__WORKER_WAIT to a number of seconds."
        ) from None
    finally:
        wanted.release()


def _check_versions(client: Client) -> None:
    """Uses Dask's own report, since pickled code may crash another Python."""
    report: Any = client.get_versions(packages=_PACKAGES)
    ours = _relevant(report["client"])
    nodes = {f"worker {address}": found for address, found in report["workers"].items()}
    for node, found in {"scheduler": report["scheduler"], **nodes}.items():
        for name, theirs in _relevant(found).items():
            if theirs != ours[name]:
                has = f"{name} {theirs}" if theirs else f"no {name}"
                raise ClusterError(f"The {node} has {has}, and this job has {name} {ours[name]}. {_SAME}")


def _relevant(report: dict[str, Any]) -> dict[str, str | None]:
    packages = report["packages"]
    python = ".".join(packages["python"].split(".")[:2])
    return {"Python": python} | {name: packages[name] for name in _PACKAGES if name in packages}


@cache
def source_version() -> str:
    """Two checkouts can carry one version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(*dwpz.__path__).rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{dwpz.__version__}+{digest.hexdigest()[:8]}"
