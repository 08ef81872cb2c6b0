"""The `dwpz` command."""

import atexit
import gc
import os
from importlib import import_module

import click

from dwpz import __version__
from dwpz.cli.console import reporting_errors, show_notices

COMMANDS = (
    *("ingest", "fit", "run"),
    *("recommend", "predict", "weights", "explain", "similar", "audience", "serve"),
    *("evaluate", "report"),
    *("status", "events", "admit", "drop", "verify", "rollback", "gc", "forget", "migrate", "synth"),
)


class Commands(click.Group):
    """Each command is `command` in the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"dwpz.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        with reporting_errors():
            return super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dwpz")
def main() -> None:
    """Recommendations and classifiers that learn whose data helps whom."""
    # Imports make many objects that live until the end: looking for cycles among them slows a short job.
    gc.set_threshold(700_000, 50, 100)
    atexit.register(gc.freeze)
    # Dask supplies the parallelism, and starting BLAS's own threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    show_notices()
