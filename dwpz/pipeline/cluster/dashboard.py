"""The dwpz page of the Dask dashboard. A job posts its progress as events, and the page shows each phase's latest."""

from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

from distributed import Client, Scheduler
from tornado.web import RequestHandler

from dwpz.pipeline.cluster.progress import Progress

TOPIC = "dwpz"
_JOBS_SHOWN = 5


def post(client: Client, job: str, progress: Progress) -> None:
    """Each phase has a topic of its own, since the scheduler keeps only a topic's last thousand events."""
    with suppress(Exception):  # a lost scheduler is reported by the job's own futures
        client.log_event(f"{TOPIC}-{progress.phase}", {"job": job, **asdict(progress)})


def add_page(dask_scheduler: Scheduler) -> None:
    """Runs on the scheduler, which therefore needs no configuration."""
    application = dask_scheduler.http_application
    if TOPIC not in application.settings:
        application.settings[TOPIC] = dask_scheduler
        application.add_handlers(".*", [(f"/{TOPIC}", _Page)])


class _Page(RequestHandler):
    def get(self) -> None:
        topics = self.settings[TOPIC].get_events().items()
        events = [event for topic, some in topics if topic.startswith(f"{TOPIC}-") for event in some]
        jobs: dict[str, dict[str, Progress]] = {}
        for _, event in sorted(events, key=lambda timed: timed[0]):
            progress = Progress(**{name: value for name, value in event.items() if name != "job"})
            jobs.setdefault(event["job"], {})[progress.phase] = progress
        shown = [(job, [(one, _figures(one)) for one in phases.values()]) for job, phases in jobs.items()]
        self.render(str(Path(__file__).with_suffix(".html")), jobs=shown[::-1][:_JOBS_SHOWN])


def _figures(progress: Progress) -> dict[str, object]:
    took = timedelta(seconds=round(progress.seconds))
    time = {"Took": took} if progress.done == progress.tasks else {"Time left": progress.time_left}
    return {"Tasks done": f"{progress.done:,} of {progress.tasks:,}", **time, **progress.figures}
