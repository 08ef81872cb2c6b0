"""Notices and errors on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from dwpz.errors import DwpzError
from dwpz.text import printable


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(self.format(record), keep="\n"), err=True)


def show_notices() -> None:
    """Print the package's log; with times when nobody is watching."""
    handler = _Notices()
    if not sys.stderr.isatty():
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("dwpz")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except DwpzError as error:
        click.echo("Error: " + printable(str(error), keep="\n"), err=True)
        raise click.exceptions.Exit(error.exit_code) from error
