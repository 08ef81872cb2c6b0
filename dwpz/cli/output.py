"""Where a table goes: to a file, to a pipe as CSV, or to a terminal for reading."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from dwpz.errors import StoreError
from dwpz.text import printable

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

TERMINAL_ROWS = 200


def is_for_a_person(destination: str | None) -> bool:
    return destination is None and sys.stdout.isatty()


def answer(function: Callable[..., object], *arguments: Any, output: str | None, **options: Any) -> None:
    """Call a public function, with standard output in place of a missing destination."""
    if "titles" in options:
        options["titles"] |= is_for_a_person(output)
    started = False

    def to_standard_output(frames: Iterator[pl.DataFrame], skip_active: bool) -> None:
        nonlocal started
        if started:  # the function has begun again on a newer run
            raise StoreError("The run was removed while its rows were being printed. Run this again.")
        started = True
        show(frames, skip_active)

    function(*arguments, output=to_standard_output if output is None else output, **options)


def show(frames: Iterator[pl.DataFrame], skip_active: bool = False) -> None:
    from dwpz.io.export import stream_csv
    from dwpz.io.locations import is_full

    if sys.stdout.isatty():
        _print_table(next(frames))
    else:
        try:
            stream_csv(frames, sys.stdout.buffer, skip_active)
        except OSError as error:
            if not is_full(error):  # a closed pipe is no failure, and click knows it
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
            raise StoreError(
                f"Cannot write the answer: {error.strerror}. Free some space, then run this again."
            ) from None


def _print_table(frame: pl.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = _for_reading(frame.head(TERMINAL_ROWS))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, kind in shown.schema.items():
        # Text objects, so that no cell is read as markup. An id is folded rather than cut.
        table.add_column(Text(printable(name)), justify="right" if kind.is_numeric() else "left", overflow="fold")
    for row in shown.iter_rows():
        table.add_row(*(Text(_cell(name, value)) for name, value in zip(shown.columns, row, strict=True)))
    Console().print(table)
    if len(frame) > len(shown):
        log.info("These are the first %d rows. For all, use -o FILE or a pipe.", len(shown))


def _for_reading(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that would tell a reader nothing."""
    idle = ["run", *(column.name for column in frame if len(frame) and column.is_null().all())]
    if "basis" in frame.columns and frame["basis"].is_in(["user", "history"]).all():
        idle.append("basis")
    return frame.drop(idle, strict=False)


def _cell(column: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if column.startswith("p_") else f"{value:#.4g}"
    return "" if value is None else printable(str(value))
