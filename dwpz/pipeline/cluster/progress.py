"""Shows how far each phase has got: as a bar on a terminal, as log lines elsewhere, and on the dashboard."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_REPORTS = 0.25


@dataclass(frozen=True)
class Progress:
    phase: str
    done: int = 0  # tasks
    tasks: int = 0
    seconds: float = 0.0
    figures: Mapping[str, str] = field(default_factory=dict)

    @property
    def time_left(self) -> timedelta | None:
        return timedelta(seconds=round(self.seconds * (self.tasks / self.done - 1))) if self.done else None

    def __str__(self) -> str:
        left = "" if self.time_left is None else f", {self.time_left} left"
        return f"{self.phase}: {self.done:,} of {self.tasks:,} tasks done{left}"


class Meter:
    """Counts the tasks of each phase, from any thread, and tells each listener."""

    def __init__(self, *listeners: Callable[[Progress], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._listeners, self._clock, self._lock = listeners, clock, threading.Lock()
        self._phases: dict[str, Progress] = {}
        self._started: dict[str, float] = {}
        self._reported: dict[str, float] = {}

    def expect(self, phase: str, tasks: int) -> None:
        with self._lock:
            before = self._phases.setdefault(phase, Progress(phase))
            if before.done == before.tasks:  # the clock stands still while a phase has nothing to do
                self._started[phase] = self._clock() - before.seconds
            self._report(replace(before, tasks=before.tasks + tasks))

    def finish(self, phase: str) -> None:
        with self._lock:
            before = self._phases[phase]
            self._report(replace(before, done=before.done + 1, seconds=self._clock() - self._started[phase]))

    def describe(self, phase: str, figures: Mapping[str, str]) -> None:
        with self._lock:
            self._report(replace(self._phases.get(phase, Progress(phase)), figures=dict(figures)))

    def _report(self, progress: Progress) -> None:
        phase, now = progress.phase, self._clock()
        self._phases[phase] = progress
        if progress.done == progress.tasks or now >= self._reported.get(phase, -1) + _SECONDS_BETWEEN_REPORTS:
            self._reported[phase] = now
            for listener in self._listeners:
                listener(progress)


@contextmanager
def display() -> Iterator[Callable[[Progress], None]]:
    if not (sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)):
        yield _Lines()
        return
    bars = _Bars()
    try:
        yield bars
    finally:
        bars.close()


class _Lines:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES and 0 < progress.done < progress.tasks:
            self._last = time.monotonic()
            logger.info("%s.", progress)


class _Bars:
    """A bar for each unfinished phase. With none, the terminal is free for the command's own output."""

    def __init__(self) -> None:
        from rich import progress as bars
        from rich.console import Console

        columns = (bars.BarColumn(), bars.TextColumn("{task.description}"))
        self._bars = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._shown: dict[str, bars.TaskID] = {}
        self._closed = False

    def __call__(self, progress: Progress) -> None:
        if progress.done < progress.tasks and not self._closed:
            if progress.phase not in self._shown:
                self._shown[progress.phase] = self._bars.add_task("")
            shown = self._shown[progress.phase]
            self._bars.update(shown, total=progress.tasks, completed=progress.done, description=str(progress))
            self._bars.start()
        elif progress.phase in self._shown:
            self._bars.remove_task(self._shown.pop(progress.phase))
            if not self._shown:
                self._bars.stop()

    def close(self) -> None:
        self._closed = True
        self._bars.stop()
