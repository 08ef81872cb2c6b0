"""Submits tasks to Dask under readable names, and turns the ways that a cluster fails into plain errors."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker, span
from distributed.protocol.pickle import dumps, loads

from dwpz.errors import ClusterError
from dwpz.pipeline.cluster.memory import release_freed_memory
from dwpz.pipeline.cluster.progress import Meter
from dwpz.pipeline.cluster.tasks import Tasks

_RESUME = "Run the same command again, and it resumes."
_RETRIES = 2  # for a passing error of a disk or a network


class DaskTasks(Tasks):
    def __init__(self, client: Client, meter: Meter) -> None:
        self.client, self._meter = client, meter
        # A cluster that outlives a job may still remember its keys, though the store has changed since.
        self._attempt, self._serials = os.urandom(8).hex(), count()
        self._phase: str | None = None

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        outer, self._phase = self._phase, name
        try:
            with span("dwpz", name) if outer is None else span(name):
                yield
        finally:
            self._phase = outer

    def show(self, figures: Mapping[str, str]) -> None:
        self._meter.describe(self._phase or "", figures)

    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, index: int = 0, after: Sequence[Future] = ()
    ) -> Future:
        self._meter.expect(self._phase_of(name), 1)
        return self._submit(name, function, arguments, index, after)

    def _phase_of(self, name: str) -> str:
        return self._phase or name.partition("-")[0]

    def _submit(
        self, name: str, function: Callable[..., Any], arguments: Sequence[Any], index: int, after: Sequence[Future]
    ) -> Future:
        if self.client.status != "running":
            raise self._lost()
        inputs = {place: given for place, given in enumerate(arguments) if isinstance(given, Future)}
        call = dumps((function, [None if place in inputs else given for place, given in enumerate(arguments)]))
        key, phase = (f"{name}-{self._attempt}", index, next(self._serials)), self._phase_of(name)
        # A task that takes others' results frees their memory, so it goes before those that would make more.
        priority = int(bool(inputs))
        future = self.client.submit(_run, call, inputs, list(after), key=key, retries=_RETRIES, priority=priority)
        future.add_done_callback(lambda _: self._meter.finish(phase))
        return future

    def stream(self, name: str, function: Callable[..., Any], parts: Iterable[Any], *arguments: Any) -> Iterator[Any]:
        parts, running = list(parts), deque[Future]()
        self._meter.expect(self._phase_of(name), len(parts))
        ahead = 2 * self._threads()
        for index, part in enumerate(parts):
            running.append(self._submit(name, function, (*arguments, part), index, ()))
            if len(running) > ahead:
                yield self.result(running.popleft())
        while running:
            yield self.result(running.popleft())

    def _threads(self) -> int:
        try:
            return max(1, sum(self.client.nthreads().values()))
        except (OSError, RuntimeError) as error:
            raise self._lost() from error

    def finished(self, futures: Iterable[Future]) -> Iterator[Future]:
        """None is kept afterwards, so the cluster may drop its result."""
        ended: SimpleQueue[Future] = SimpleQueue()
        waiting = {future.key: future for future in futures}
        del futures
        for key in waiting:
            waiting[key].add_done_callback(ended.put)
        try:
            while waiting:
                future = waiting.pop(_next(ended).key)
                if future.status not in ("finished", "lost"):  # a lost result is computed again for whoever needs it
                    self._fetch(future)
                yield future
        except (Exception, KeyboardInterrupt):
            if waiting and self.client.status == "running":
                self.client.cancel(list(waiting.values()))
            raise

    def result(self, future: Future) -> Any:
        if not future.done():
            self.wait([future])
        return self._fetch(future)

    def _fetch(self, future: Future) -> Any:
        try:
            return future.result()
        except KilledWorker as error:
            raise ClusterError(
                f"The task {error.task} killed every worker that took it, most likely by running out of memory. "
                f"Give the workers more. {_RESUME}"
            ) from error
        except Exception as error:
            if future.status == "cancelled" or self.client.status != "running":
                raise self._lost() from error
            raise

    def _lost(self) -> ClusterError:
        return ClusterError(f"The connection to the scheduler was lost, or it cancelled the job. {_RESUME}")


def _run(call: bytes, inputs: dict[int, Any], _after: list[Any]) -> Any:
    try:
        return _called(call, inputs)
    finally:
        release_freed_memory()


def _called(call: bytes, inputs: dict[int, Any]) -> Any:
    """A worker keeps a task's arguments for as long as its future. As objects, they would keep all that they load."""
    function, arguments = loads(call)
    return function(*(inputs.get(place, given) for place, given in enumerate(arguments)))


def _next(ended: SimpleQueue[Future]) -> Future:
    """Once polars has installed its signal handler, a wait without a timeout sleeps through Ctrl-C."""
    while True:
        with suppress(Empty):
            return ended.get(timeout=0.2)
