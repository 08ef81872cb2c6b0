"""Where a table goes: to a file, to a pipe as CSV, or to a terminal for reading."""

from __future__ import annotations

import logging
import sys
from typing import TYPE_CHECKING

from dwpz.text import printable

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

TERMINAL_ROWS = 200


def is_for_a_person(destination: str | None) -> bool:
    return destination is None and sys.stdout.isatty()


def show(frame: pl.DataFrame, destination: str | None) -> None:
    from dwpz.io.export import stream_csv, write_table

    if destination is not None:
        write_table(frame, destination)
        log.info("Wrote %s rows to %s", f"{len(frame):,}", destination)
    elif sys.stdout.isatty():
        _print_table(frame)
    else:
        stream_csv(frame, sys.stdout.buffer)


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
        log.info("These are the first %d of %s rows. For all, use -o FILE or a pipe.", len(shown), f"{len(frame):,}")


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
