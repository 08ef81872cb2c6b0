"""Shows how far the users phase has got: as a bar on a terminal, as log lines elsewhere, and on the dashboard."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from distributed import Client

from dwpz.pipeline.cluster.dashboard import Progress, post

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10


class Meter:
    def __init__(self, client: Client, run: str, users: int) -> None:
        self._client, self._run, self._users = client, run, users
        self._done = self._failures = self._scored = 0
        self._accuracy = 0.0
        self._resumed = 0  # users whose blocks were already in the store, and say nothing about the rate
        self._started = time.monotonic()
        self._rate: float | None = None

    def enter(self, phase: str) -> None:
        self._started = time.monotonic()
        post(self._client, self._progress(phase))

    def count(self, users: int, failures: int, scored: int, accuracy: float, resumed: bool) -> Progress:
        """Add a finished block. `accuracy` is a sum over the `scored` users."""
        self._done += users
        self._failures += failures
        self._scored += scored
        self._accuracy += accuracy
        self._resumed += users * resumed
        self._rate = (self._done - self._resumed) / (time.monotonic() - self._started) or None
        progress = self._progress("users")
        post(self._client, progress)
        return progress

    def _progress(self, phase: str) -> Progress:
        left = (self._users - self._done) / self._rate if self._rate else None
        accuracy = self._accuracy / self._scored if self._scored else None
        return Progress(self._run, phase, self._done, self._users, self._rate, left, self._failures, accuracy)


@contextmanager
def display(users: int) -> Iterator[Callable[[Progress], None]]:
    if not (sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)):
        yield _Lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.BarColumn(), bars.TextColumn("{task.description}"))
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(f"0 of {users:,} users done", total=users)
        yield lambda progress: bar.update(task, completed=progress.users_done, description=_described(progress))


class _Lines:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            logger.info("%s.", _described(progress))


def _described(progress: Progress) -> str:
    text = f"{progress.users_done:,} of {progress.users:,} users done"
    if progress.failures:
        text += f", {progress.failures:,} failed"
    if progress.seconds_left is not None:
        text += f", {timedelta(seconds=round(progress.seconds_left))} left"
    return text
