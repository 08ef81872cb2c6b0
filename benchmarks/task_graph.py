"""Records the tasks of a job, and replays them for more data on more cores."""

import heapq
import math
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
from distributed import SchedulerPlugin, WorkerPlugin

SCHEDULER_SECONDS = 0.001  # for each task, one at a time, as Dask's documentation gives it
WORKER_BYTES_A_SECOND, STORE_BYTES_A_SECOND = 100e6, 10e9


@dataclass(frozen=True)
class Stage:
    """The tasks of one name. They start when those of the stages in `after` have ended."""

    name: str
    seconds: list[float]  # of CPU, for each task
    bytes_read: list[int]
    peak_bytes: list[int]  # of the worker, during the task
    held_bytes: list[int]  # at its end
    after: frozenset[str]


def peak_bytes() -> int:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def _used() -> tuple[float, int]:
    return time.process_time(), psutil.Process().io_counters().read_chars


class Costs(WorkerPlugin):
    """A worker has one thread, so what its process uses during a task is that task's."""

    name = "costs"

    def setup(self, worker: Any) -> None:
        self._worker, self._before = worker, {}

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "executing":
            Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak so far
            self._before[key] = _used()
        elif start == "executing" and key in self._before:
            cost = [now - then for now, then in zip(_used(), self._before.pop(key), strict=True)]
            self._worker.log_event("costs", [_name(key), *cost, peak_bytes(), psutil.Process().memory_info().rss])


def _name(key: Any) -> str:
    return (key[0] if isinstance(key, tuple) else key).rpartition("-")[0]


class Graph(SchedulerPlugin):
    """A stage follows those that it needs, and all that had ended when the driver first submitted it."""

    name = "graph"

    def __init__(self) -> None:
        self._after: dict[str, set[str]] = {}
        self._costs: dict[str, list[Any]] = defaultdict(list)
        self._unfinished: dict[str, set[Any]] = defaultdict(set)

    def update_graph(self, scheduler: Any, *, tasks: list[Any], **_: Any) -> None:
        for key in tasks:
            if isinstance(key, tuple):
                ended = {name for name, keys in self._unfinished.items() if not keys}
                needs = {_name(need.key) for need in scheduler.tasks[key].dependencies}
                self._after.setdefault(_name(key), ended | needs)
                self._unfinished[_name(key)].add(key)

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish == "memory" and isinstance(key, tuple):
            self._unfinished[_name(key)].discard(key)

    def log_event(self, topic: str, msg: Any) -> None:
        if topic == "costs":
            self._costs[msg[0]].append(msg[1:])

    def stages(self) -> list[Stage]:
        """Each after those that it follows."""
        return [
            Stage(name, *map(list, zip(*self._costs[name], strict=True)), frozenset(after))
            for name, after in self._after.items()
        ]


def longest_chain(stages: list[Stage]) -> float:
    ends: dict[str, float] = {}
    for stage in stages:
        ends[stage.name] = max((ends[name] for name in stage.after), default=0) + max(stage.seconds)
    return max(ends.values())


def scaled(stages: list[Stage], factor: float, fewest: int = 32) -> list[Stage]:
    """For `factor` times the users. A stage of many tasks has that many times more; the others are of fixed size."""

    def repeated(values: list[Any]) -> list[Any]:
        return (values * math.ceil(factor))[: round(len(values) * factor)]

    return [
        replace(one, seconds=repeated(one.seconds), bytes_read=repeated(one.bytes_read))
        if len(one.seconds) >= fewest
        else one
        for one in stages
    ]


def replay(stages: list[Stage], cores: int, shared_bytes: int) -> float:
    """Seconds for the whole job. Each core reads the shared arrays once, and all share one store and one scheduler."""
    rate = min(WORKER_BYTES_A_SECOND, STORE_BYTES_A_SECOND / cores)
    free, ends, scheduler = [0.0] * cores, dict[str, float](), 0.0
    for stage in stages:
        ready = ends[stage.name] = max((ends[name] for name in stage.after), default=0)
        scheduler = max(scheduler, ready) if len(stage.seconds) > 1 else scheduler
        for seconds, size in zip(stage.seconds, stage.bytes_read, strict=True):
            scheduler += SCHEDULER_SECONDS
            start = max(heapq.heappop(free), ready, scheduler if len(stage.seconds) > 1 else 0)
            heapq.heappush(free, end := start + seconds + size / rate)
            ends[stage.name] = max(ends[stage.name], end)
    return max(ends.values()) + shared_bytes / rate
