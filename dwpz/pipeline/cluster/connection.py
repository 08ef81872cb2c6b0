"""Gives a job a Dask client: on a cluster of its own, at a scheduler's address, or on any cluster object."""

import logging
import os
import re
import ssl
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from dwpz.errors import ClusterError, InputError
from dwpz.pipeline.cluster.checks import checked
from dwpz.pipeline.cluster.dashboard import TOPIC, add_page, post
from dwpz.pipeline.cluster.dask_tasks import DaskTasks
from dwpz.pipeline.cluster.embedded import embedded, quiet
from dwpz.pipeline.cluster.memory import machine_bytes, require_memory
from dwpz.pipeline.cluster.progress import Meter, display
from dwpz.store.backends.holder import now
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

# The authority's certificate, this client's certificate, and its key.
Tls = Sequence[str | os.PathLike[str]]
_ADDRESS = re.compile(r"((tcp|tls|wss?|ucx)://)?([\w.-]+|\[[\w:.%]+\]):\d{1,5}/?|inproc://.+")


@contextmanager
def connect(
    store: Store | None,
    threaded: bool,
    needed_bytes: int,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Any = None,
    tls: Tls | None = None,
) -> Iterator[DaskTasks]:
    """`cluster` is a Dask cluster object or a Client, and is left running."""
    _check_options(workers, scheduler, cluster, tls)
    with ExitStack() as stack:
        if scheduler is None and cluster is None:
            started = embedded(None if threaded else _local_workers(needed_bytes, workers))
            client = stack.enter_context(_client(stack.enter_context(started)))
        else:
            if scheduler is not None:
                stack.enter_context(quiet())
            client = cluster if isinstance(cluster, Client) else stack.enter_context(_client(scheduler or cluster, tls))
            patience = float(dask.config.get("dwpz.worker-wait", 20))
            stack.enter_context(checked(client, store, patience))
            _add_page(client)
            if client is not cluster:
                stack.enter_context(_watched(client, 3 * patience))
        stack.enter_context(client.as_current())
        if link := client.dashboard_link:
            logger.info("Dashboard: %s (progress: %s)", link, link.removesuffix("status") + TOPIC)
        job = f"Job of {now()}" + ("" if store is None else f" on {store.location}")
        yield DaskTasks(client, Meter(partial(post, client, job), stack.enter_context(display())))


def _local_workers(needed_bytes: int, asked: int | None) -> int:
    """One for each core, unless memory allows fewer."""
    available = machine_bytes()
    require_memory(needed_bytes, available // (asked or 1), "this machine can give each")
    if asked is None and needed_bytes * CPU_COUNT > available:
        logger.info("Memory allows only %d workers, for %d cores.", available // needed_bytes, CPU_COUNT)
    return asked or min(CPU_COUNT, available // needed_bytes)


def _check_options(workers: int | None, scheduler: str | None, cluster: Any, tls: Tls | None) -> None:
    given = [name for name, value in {"workers": workers, "scheduler": scheduler, "cluster": cluster}.items() if value]
    if len(given) > 1:
        raise InputError(f"Give {given[0]} or {given[1]}, not both: each says where the job runs.")
    most = 4 * max(os.cpu_count() or 1, 4)
    if workers is not None and not 1 <= workers <= most:
        raise InputError(f"workers must be from 1 to {most} on this machine, not {workers}. One for each core is best.")
    if scheduler is not None and not _ADDRESS.fullmatch(scheduler):
        raise InputError(f"{scheduler!r} is not a scheduler's address. Give one such as tcp://127.0.0.1:8786.")
    if tls and not scheduler:
        raise InputError("The TLS files are for connecting to a scheduler. Give its address too: tls://HOST:PORT.")


@contextmanager
def _client(target: Any, tls: Tls | None = None) -> Iterator[Client]:
    security = _security(tls)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)  # those that matter are refused by name
            client = Client(target, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        reason = re.sub(r"in <.*?>: ", "", str(error.__cause__ or error))
        raise ClusterError(
            f"Cannot connect to the scheduler {target}: {reason}. Check that it is running. "
            "One with TLS needs a tls:// address, and a certificate and key from the authority that it trusts."
        ) from error
    with client:
        yield client


def _security(tls: Tls | None) -> Security | None:
    if not tls:
        return None
    authority, certificate, key = (os.fspath(path) for path in tls)
    try:
        ssl.create_default_context(cafile=authority).load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(f"Cannot load the TLS files {authority}, {certificate} and {key}: {error}.") from error
    return Security(tls_ca_file=authority, tls_client_cert=certificate, tls_client_key=key, require_encryption=True)


def _add_page(client: Client) -> None:
    try:
        client.run_on_scheduler(add_page)
    except ImportError as error:
        raise ClusterError(
            f"The scheduler {client.scheduler.address} cannot import this dwpz ({error}), which it needs to read "
            "the job's tasks. Install the same environment there and restart it."
        ) from error


@contextmanager
def _watched(client: Client, patience: float) -> Iterator[None]:
    """End the job when all workers have left for good. Dask would wait for ever."""
    ended, deserted = threading.Event(), threading.Event()

    def watch() -> None:
        last_seen = time.monotonic()
        while not ended.wait(min(2.0, patience / 4)):
            try:
                if client.nthreads():
                    last_seen = time.monotonic()
            except Exception:  # the scheduler is lost, which the job's own futures report
                return
            if time.monotonic() - last_seen > patience:
                deserted.set()
                client.close()
                return

    threading.Thread(target=watch, name="dwpz-watch", daemon=True).start()
    try:
        yield
    except Exception as error:
        if deserted.is_set():
            raise ClusterError(
                f"Every worker left, and none joined for {patience:g} s. Start some and run this again: it resumes."
            ) from error
        raise
    finally:
        ended.set()
