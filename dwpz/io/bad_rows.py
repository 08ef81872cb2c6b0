"""Rows that --skip-bad-rows leaves out: how many may go, and where they are listed."""

import logging
import re
from pathlib import Path

import polars as pl

from dwpz.errors import InputError
from dwpz.io.formats.files import BAD_ROWS_SUFFIX
from dwpz.io.locations import failing_clearly

log = logging.getLogger(__name__)

_SHARE = 0.01
_ANYWAY = 10  # in a small file, as long as they are no more than a third of it


def refuse_many(name: str, bad: int, rows: int, first: str) -> None:
    if bad > max(_SHARE * rows, min(_ANYWAY, rows / 3)):
        raise InputError(
            f"{name} has at least {bad:,} bad rows, and --skip-bad-rows leaves out no more than {_SHARE:.0%}. {first}"
        )


def listing_path(name: str, folder: Path = Path()) -> Path:
    stem = re.sub(r"[^\w-]+", "-", Path(name).name.partition(".")[0]).strip("-")
    return folder / f"{stem or 'events'}{BAD_ROWS_SUFFIX}"


def first_of(bad: pl.DataFrame) -> str:
    return "The first is {}, row {:,}: {}".format(*bad.row(0))


def write_listing(bad: pl.DataFrame, path: Path) -> None:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    action = f"list the bad rows in {path} (--bad-rows-file names another place)"
    with failing_clearly(action), path.expanduser().open("wb") as file:
        bad.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")).write_csv(file)
    log.warning("Left out %s bad row(s), and listed them in %s. %s", f"{len(bad):,}", path, first_of(bad))
