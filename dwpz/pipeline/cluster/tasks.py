"""Submits a run's tasks under readable names, and turns the ways that a cluster fails into plain errors."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from dwpz.errors import ClusterError
from dwpz.store.runs import Run

_RESUME = "Run the same command again, and it resumes."


class Tasks:
    def __init__(self, client: Client, run: Run) -> None:
        self.client, self.run = client, run
        # A cluster that outlives a job may still remember its keys, though the store has changed since.
        self._attempt = os.urandom(8).hex()

    def threads(self) -> int:
        """How many tasks can run at once. At least one, since a waiting task makes an adaptive cluster grow."""
        try:
            return max(1, sum(self.client.nthreads().values()))
        except (OSError, RuntimeError) as error:
            raise self._lost() from error

    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, index: int = 0, **options: Any
    ) -> Future:
        """The function is given the run first. The dashboard groups tasks by `name`."""
        if self.client.status != "running":
            raise self._lost()
        return self.client.submit(function, self.run, *arguments, key=(f"{name}-{self._attempt}", index), **options)

    def finished(self, futures: Iterable[Future]) -> Iterator[Future]:
        """Each future as it succeeds. None is kept afterwards, so the cluster may drop its result."""
        ended: SimpleQueue[Future] = SimpleQueue()
        waiting = {future.key: future for future in futures}
        del futures
        for key in waiting:
            waiting[key].add_done_callback(ended.put)
        try:
            while waiting:
                future = waiting.pop(_next(ended).key)
                if future.status not in ("finished", "lost"):  # a lost result is computed again for whoever needs it
                    self.result(future)
                yield future
        except (Exception, KeyboardInterrupt):
            if waiting and self.client.status == "running":
                self.client.cancel(list(waiting.values()))
            raise

    def wait(self, futures: Iterable[Future]) -> None:
        for _ in self.finished(futures):
            pass

    def result(self, future: Future) -> Any:
        try:
            return future.result()
        except KilledWorker as error:
            raise ClusterError(
                f"The task {error.task} killed every worker that took it, most likely by running out of memory. "
                f"Give the workers more, or set --memory to what they have. {_RESUME}"
            ) from error
        except Exception as error:
            if future.status == "cancelled" or self.client.status != "running":
                raise self._lost() from error
            raise

    def _lost(self) -> ClusterError:
        return ClusterError(f"The connection to the scheduler was lost, or it cancelled the job. {_RESUME}")


def _next(ended: SimpleQueue[Future]) -> Future:
    """Once polars has installed its signal handler, a wait without a timeout sleeps through Ctrl-C."""
    while True:
        with suppress(Empty):
            return ended.get(timeout=0.2)
