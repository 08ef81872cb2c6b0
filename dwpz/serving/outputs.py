"""Where an answer goes: to the caller, a file, partitioned Parquet, a database table or a stream."""

import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain

import polars as pl

from dwpz.errors import DwpzError, InputError
from dwpz.io import databases, limits
from dwpz.io.export import check_destination, write_parts
from dwpz.io.forks import refuse_after_fork
from dwpz.io.locations import redacted
from dwpz.serving.forgotten import ForgottenUsers
from dwpz.serving.tables import in_order, stacked
from dwpz.serving.versions import Version
from dwpz.serving.work import Runner, TablePart, Work
from dwpz.store.runs import Run

log = logging.getLogger(__name__)

# A stream takes the frames, and whether to leave out rows whose ids it cannot hold rather than fail.
Stream = Callable[[Iterator[pl.DataFrame], bool], None]
Output = str | os.PathLike[str] | Stream | None
Parts = Generator[TablePart, None, None]
HELD_ROWS = 3_000_000  # a longer answer is written as it comes, block by block


@dataclass(frozen=True)
class Answer:
    parts: Work | Parts  # work whose function gives a TablePart, or the parts themselves
    order: tuple[str, Sequence[str] | None] | None = None  # a column, and its ids in order or None to sort them
    for_everyone: bool = False
    subject: str = "user"  # what each list belongs to
    rows: int = 0  # about how many, where that is known beforehand

    @staticmethod
    def of(table: pl.DataFrame) -> "Answer":
        return Answer(TablePart(each) for each in [table])


@dataclass(frozen=True)
class Destination:
    output: Output = None
    table: str | None = None

    def __post_init__(self) -> None:
        if self.is_database != (self.table is not None):
            raise InputError("A database needs both its URL as the output and the name of a table (--table NAME).")
        if self.location is not None and not (self.is_database or self.is_folder):
            check_destination(self.location)

    @property
    def location(self) -> str | None:
        return None if self.output is None or callable(self.output) else os.fspath(self.output)

    @property
    def is_database(self) -> bool:
        return self.location is not None and databases.is_database(self.location)

    @property
    def is_folder(self) -> bool:
        return self.location is not None and self.location.endswith("/") and not self.is_database

    def check(self) -> None:
        """Fail before the work rather than after it."""
        if self.output is not None:
            refuse_after_fork("write an answer")
        if self.location is not None and self.table is not None:
            databases.check_table(self.location, self.table)

    def deliver(self, answer: Answer, run: Run, runner: Runner) -> pl.DataFrame | None:
        """The answer's table, or None if it went to the output without ever being held whole."""
        tally = _Tally()
        if self.location is not None and self.is_folder:
            whole = None
            _write_version(self.location, answer, run, runner, tally)
        else:
            with closing(runner(answer.parts) if isinstance(answer.parts, Work) else answer.parts) as parts:
                whole = self._gather(answer, map(tally.add, parts))
        if tally.unanswered:
            counted = f"{tally.unanswered:,} {answer.subject}{'s' if tally.unanswered > 1 else ''}"
            log.warning("The list is empty for %s, such as %r: nothing qualifies.", counted, tally.example)
        if self.location is not None:
            place = redacted(self.location) + (f", table {self.table}" if self.table else "")
            log.info("Wrote %s rows to %s", f"{tally.rows:,}", place)
        return whole

    def _gather(self, answer: Answer, tables: Iterator[pl.DataFrame]) -> pl.DataFrame | None:
        held, rows = [], 0
        self._refuse_above_limit(answer.rows)
        for table in tables:
            held.append(table)
            rows += len(table)
            self._refuse_above_limit(rows)
            if rows > HELD_ROWS and (more := next(tables, None)) is not None:
                held.append(more)
                self._write(chain((held.pop(0) for _ in range(len(held))), tables), answer.for_everyone)
                return None
        whole = stacked(held) if answer.order is None else in_order(stacked(held), *answer.order)
        self._write(iter([whole]), answer.for_everyone)
        return whole

    def _refuse_above_limit(self, rows: int) -> None:
        if self.output is None:
            remedy = "Lower top, or give an output, to which the rows are written as they come."
            limits.refuse_above(limits.ANSWER_ROWS, rows, "rows or more", "The answer", remedy)

    def _write(self, tables: Iterator[pl.DataFrame], for_everyone: bool) -> None:
        if callable(self.output):
            self.output(tables, for_everyone)
        elif self.location is not None and self.table is not None:
            databases.replace_table(tables, self.location, self.table)
        elif self.location is not None:
            write_parts(tables, self.location, skip_active=for_everyone)


class _Tally:
    def __init__(self) -> None:
        self.rows = self.unanswered = 0
        self.example = ""

    def add(self, part: TablePart) -> pl.DataFrame:
        self.rows += len(part.table) + part.written
        self.unanswered += len(part.unanswered)
        self.example = self.example or next(iter(part.unanswered[:1].tolist()), "")
        return part.table


def _write_version(folder: str, answer: Answer, run: Run, runner: Runner, tally: _Tally) -> None:
    version = Version(folder, run.plan.run)
    if isinstance(answer.parts, Work):
        parts = runner(version.written_by_tasks(answer.parts))
    else:
        parts = (version.write(number, part) for number, part in enumerate(answer.parts))
    try:
        with closing(parts):
            count = len([tally.add(part) for part in parts])
        version.publish(count, ForgottenUsers(run.store))
    except BaseException:
        with suppress(DwpzError):
            version.discard()
        raise
