"""The dwpz page of the Dask dashboard. A job posts its progress as events, and the page shows each run's latest."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from distributed import Client, Scheduler
from tornado.web import RequestHandler

TOPIC = "dwpz"
_RUNS_SHOWN = 5


@dataclass(frozen=True)
class Progress:
    run: str
    phase: str  # prepare, users, aggregate, done...
    users_done: int = 0
    users: int = 0
    rate: float | None = None  # users a second
    seconds_left: float | None = None
    failures: int = 0  # users who got the fallback
    accuracy: float | None = None  # mean soft accuracy of the users done so far


def post(client: Client, progress: Progress) -> None:
    """Call when a phase starts and when a block ends. Values must be plain Python numbers."""
    client.log_event(TOPIC, asdict(progress))


def add_page(dask_scheduler: Scheduler) -> None:
    """Runs on the scheduler, which therefore needs no configuration."""
    application = dask_scheduler.http_application
    if TOPIC not in application.settings:
        application.settings[TOPIC] = dask_scheduler
        application.add_handlers(".*", [(f"/{TOPIC}", _Page)])


class _Page(RequestHandler):
    def get(self) -> None:
        latest: dict[str, Progress] = {}
        for _, event in reversed(self.settings[TOPIC].get_events(TOPIC)):
            latest.setdefault(event["run"], Progress(**event))
        runs = [(progress, _figures(progress)) for progress in list(latest.values())[:_RUNS_SHOWN]]
        self.render(str(Path(__file__).with_suffix(".html")), runs=runs)


def _figures(progress: Progress) -> dict[str, Any]:
    return {
        "Phase": progress.phase,
        "Users done": f"{progress.users_done:,} of {progress.users:,}",
        "Users a second": None if progress.rate is None else f"{progress.rate:,.0f}",
        "Time left": None if progress.seconds_left is None else timedelta(seconds=round(progress.seconds_left)),
        "Failed users": f"{progress.failures:,}",
        "Soft accuracy": None if progress.accuracy is None else f"{progress.accuracy:.3f}",
    }
