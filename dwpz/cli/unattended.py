"""What `fit` and `run` do for an operator: stop cleanly on a signal, and say how they ended."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dwpz.cli.json_option import echo_json, json_option

if TYPE_CHECKING:
    from dwpz.pipeline.jobs.monitoring import Outcome

logger = logging.getLogger(__name__)


def unattended_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives `force`, `as_json` and `metrics`."""
    force = click.option("--force", is_flag=True, help="Publish even if the gate would refuse.")
    metrics = click.option(
        "--metrics",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write how the job ended to this Prometheus text file.",
    )
    return force(json_option(metrics(command)))


@contextmanager
def unattended(as_json: bool, metrics: Path | None) -> Iterator["Outcome"]:
    """The command names its store in the outcome."""
    from dwpz.pipeline.jobs.monitoring import Outcome, Terminated, observed, write_metrics

    def terminate(*_: object) -> None:
        raise Terminated

    outcome = Outcome()
    before = signal.signal(signal.SIGTERM, terminate)
    try:
        with observed(outcome):
            yield outcome
    except KeyboardInterrupt:
        logger.error("%s", outcome.error)
        raise click.exceptions.Exit(outcome.exit_code) from None
    finally:
        signal.signal(signal.SIGTERM, before)
        if metrics is not None:
            write_metrics(metrics, outcome)
        if as_json:
            echo_json(outcome)
