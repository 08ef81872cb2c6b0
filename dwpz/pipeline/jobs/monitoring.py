"""Tells a monitor how a job ended, whether or not it succeeded."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dwpz.errors import DwpzError

if TYPE_CHECKING:
    from dwpz.store.manifest import Manifest

logger = logging.getLogger(__name__)


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a job as Ctrl-C does."""


@dataclass
class Outcome:
    store: str | None = None  # unknown if the job file cannot be read
    exit_code: int = 0
    error: str | None = None
    seconds: float = 0.0
    served: "Manifest | None" = None  # what readers get now: the new run, or the one that still stands
    live: dict[str, float] = field(default_factory=dict)  # the gate's figures for the night that it published last
    refused_nights: list[int] = field(default_factory=list)  # that wait for `admit` or `drop`


@contextmanager
def observed(outcome: Outcome) -> Iterator[None]:
    """Fill in the outcome when the job ends. A failure goes on its way afterwards."""
    started = time.perf_counter()
    try:
        yield
    except DwpzError as error:
        outcome.exit_code, outcome.error = error.exit_code, str(error)
        raise
    except KeyboardInterrupt as error:
        outcome.exit_code = 143 if isinstance(error, Terminated) else 130
        outcome.error = "Interrupted. Run the same command again, and it resumes."
        raise
    except Exception as error:
        outcome.exit_code, outcome.error = 1, repr(error)
        raise
    finally:
        outcome.seconds = round(time.perf_counter() - started, 3)
        _look_at_store(outcome)


def _look_at_store(outcome: Outcome) -> None:
    from dwpz.store.pointer import read_pointer
    from dwpz.store.runs import Run
    from dwpz.store.store import Store
    from dwpz.store.verdicts import served_verdicts

    given, outcome.store = outcome.store, None  # a location that is refused may hold credentials
    with suppress(DwpzError):
        store = Store(given or "")
        outcome.store = store.location
        outcome.served = Run.published(Store.open(store)).manifest
        outcome.refused_nights = [refused.night for refused in read_pointer(store).refused]
        for verdict in served_verdicts(store)[-1:]:
            outcome.live = {
                name.removeprefix("live_"): value for name, value in verdict.metrics.items() if "live" in name
            }
            outcome.live |= {"arrived": verdict.arrived, "rewritten": verdict.rewritten, "doubts": len(verdict.doubts)}


def write_metrics(path: Path, outcome: Outcome) -> None:
    """Replace a Prometheus text file atomically. Failing to do so must not hide how the job itself ended."""
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()
    for name, meaning, label, values in _gauges(outcome):
        gauge = Gauge(f"dwpz_{name}", meaning, ["store", label] if label else ["store"], registry=registry)
        for key, value in values.items():
            gauge.labels(outcome.store or "", *([key] if label else [])).set(value)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_bytes(generate_latest(registry))
        draft.chmod(0o644)  # the node exporter runs as another user, whatever this job's umask
        draft.replace(path)
    except OSError as error:
        logger.error("Cannot write the metrics file %s: %s.", path, error.strerror)


def _gauges(outcome: Outcome) -> Iterator[tuple[str, str, str, dict[str, float]]]:
    yield "job_exit_code", "How the last job ended; 0 is success.", "", {"": outcome.exit_code}
    yield "job_duration_seconds", "How long the last job took.", "", {"": outcome.seconds}
    yield "job_end_timestamp_seconds", "When the last job ended.", "", {"": time.time()}
    if served := outcome.served:
        finished = datetime.fromisoformat(served.finished).timestamp()
        yield "served_timestamp_seconds", "When the served run was finished.", "", {"": finished}
        yield "served_info", "The served run's id.", "run", {served.plan.run: 1}
        yield "served_size", "What the served run holds.", "of", dict(served.counts)
        yield "served_quality", "The served run's accuracy and coverage.", "metric", served.metrics
        yield "live", "How the last published night's events agreed with the run before.", "metric", outcome.live
        yield "refused_nights", "Nights that wait to be admitted or dropped.", "", {"": len(outcome.refused_nights)}
        yield "served_phase_seconds", "How long each phase of the served run took.", "phase", served.seconds
