"""Chooses where a command's tasks run, and starts a cluster only when one is needed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from dwpz.pipeline.cluster.memory import LEAST_BYTES, machine_bytes, parse_memory, require_memory
from dwpz.pipeline.cluster.tasks import InlineTasks, Tasks
from dwpz.store.backends.memory import SCHEME
from dwpz.store.store import Store

if TYPE_CHECKING:
    from dwpz.pipeline.cluster.dask_tasks import DaskTasks

_PLACES = ("workers", "scheduler", "cluster", "tls")
# Where work runs unless the user says: in the calling thread, in threads with a dashboard, or in worker processes.
Size = Literal["inline", "threads", "processes"]


class ClusterOptions(TypedDict, total=False):
    """The keywords that every function which runs tasks takes."""

    workers: int | None  # start this many worker processes
    scheduler: str | None  # or use the cluster at this address
    tls: Sequence[str | os.PathLike[str]] | None  # for it: the authority's certificate, this client's, and its key
    cluster: Any  # or use this Dask cluster object, Client or Session, which is left running
    memory: str | int | None  # what each worker may use


class Session:
    """One cluster for all the commands of a job. Pass it to them as `cluster=`."""

    def __init__(self, options: ClusterOptions, stack: ExitStack) -> None:
        self._options, self._stack = options, stack
        self._started: dict[Size, DaskTasks] = {}
        self._checked_bytes = 0

    def tasks(self, store: Store | None, size: Size, needed_bytes: int = 0) -> Tasks:
        """`needed_bytes` is the most that one worker will hold. A cluster that cannot give that is refused."""
        options, needed = self._options, max(needed_bytes, LEAST_BYTES)
        if (memory := options.get("memory")) is not None:
            require_memory(needed, parse_memory(memory), "the budget is")
            size = "processes" if size == "threads" else size  # threads would each add to one process's peak
        if size == "processes" and store is not None and store.location.startswith(SCHEME):
            size = "threads"  # no other process can see a store in memory
        if "processes" in self._started or any(options.get(name) is not None for name in _PLACES):
            size = "processes"
        if size != "processes" and needed_bytes:
            require_memory(needed, machine_bytes(), "this machine has")
        if size == "inline":
            return InlineTasks()
        from dwpz.pipeline.cluster.checks import check_memory
        from dwpz.pipeline.cluster.connection import connect

        if size not in self._started:
            where: dict[str, Any] = {name: options.get(name) for name in _PLACES}
            self._started[size] = self._stack.enter_context(connect(store, size == "threads", needed, **where))
        if size == "processes" and needed > self._checked_bytes:
            check_memory(self._started[size].client, needed)
            self._checked_bytes = needed
        return self._started[size]


@contextmanager
def open_session(**options: Unpack[ClusterOptions]) -> Iterator[Session]:
    if unknown := options.keys() - ClusterOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if isinstance(cluster := options.get("cluster"), Session):
        yield cluster
        return
    with ExitStack() as stack:
        yield Session(options, stack)


@contextmanager
def open_tasks(
    store: Store | None, size: Size, needed_bytes: int = 0, **options: Unpack[ClusterOptions]
) -> Iterator[Tasks]:
    """Workers that do not see the store are refused."""
    with open_session(**options) as session:
        yield session.tasks(store, size, needed_bytes)
