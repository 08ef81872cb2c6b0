"""Times to epoch milliseconds. The order of day and month is never guessed."""

from dataclasses import replace

import polars as pl

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.table import Table
from dwpz.io.values import is_gap, looked_up, parse_numbers, unreadable

_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p")
_PLAIN_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d %B %Y", "%B %d %Y", "%a %d %b %Y", "%A %B %d %Y")
_SERIAL_EPOCH, SERIAL_DAYS = 25_569, (30_000, 70_000)  # a spreadsheet's day numbers: 1970; 1982 to 2091
_NUMERIC_DATE = r"^\d{1,2}-\d{1,2}-\d{2,4}\b"


def read_times(table: Table, column: str, time_format: str | None = None) -> pl.Series:
    """Null for a gap."""
    cells = table.frame[column]
    days = [name for name in table.columns if names.plain(name) == "date" and name != column]
    if days and cells.head(100).str.contains(r"^\d\d?:\d\d").all():  # the date and the clock in a column each
        cells = (table.frame[days[0]] + (" " + cells).fill_null("")).alias(column)
        table = replace(table, frame=table.frame.with_columns(cells))
    times = _formatted(cells, time_format) if time_format else _from_numbers(cells)
    if not time_format and times.null_count() > cells.null_count():
        distinct = cells.filter(times.is_null() & ~is_gap(cells)).unique()
        day_first, month_first = (parse_dates(distinct, day_first) for day_first in (True, False))
        if day_first.count() == month_first.count():
            doubtful = cells.is_in(distinct.filter(day_first.ne_missing(month_first)).implode())
            advice = "Say which with --time-format, such as %d/%m/%Y or %m/%d/%Y, or write ISO dates."
            table.refuse(column, doubtful, f"could have the day or the month first. {advice}")
        dates = day_first if day_first.count() > month_first.count() else month_first
        times = times.fill_null(looked_up(cells, distinct, dates))
    advice = "Write epoch seconds or ISO dates, describe it with --time-format, or use --time-column none."
    table.refuse(column, unreadable(cells, times), f"is not a time. {advice}")
    return times


def _from_numbers(cells: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds and nanoseconds differ in size for any date from 1974 to 5138."""
    if cells.head(100).str.contains(r"^(19|20)\d\d[01]\d[0-3]\d(\d{6})?$").all():
        compact = _formatted(cells.str.pad_end(14, "0"), "%Y%m%d%H%M%S")
        if compact.null_count() == cells.null_count():
            return compact
    numbers, number = parse_numbers(cells, False), pl.first()
    if numbers.is_between(*SERIAL_DAYS).all() and ("date" in cells.name.lower() or (numbers % 1 > 0).any()):
        return ((numbers - _SERIAL_EPOCH) * 86_400_000).round().cast(pl.Int64)
    scaled = (
        pl.when(number.abs() < 1e11).then(number * 1e3).when(number.abs() < 1e14).then(number)
        .when(number.abs() < 1e17).then(number / 1e3).otherwise(number / 1e6)
    )  # fmt: skip
    return numbers.to_frame().select(scaled.round().cast(pl.Int64, strict=False)).to_series()


def parse_dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Null where a cell is not a date. A time without a zone is taken as UTC."""
    tidy = (
        cells.str.replace(r"^(\d{1,4})(?:[/. ])(\d{1,2})(?:[/.]|, )(\d{1,4})", "$1-$2-$3")
        .str.replace(r"^(\d{1,2}-\d{1,2})-([0-6]\d)\b", "${1}-20$2")
        .str.replace(r"^(\d{1,2}-\d{1,2})-([7-9]\d)\b", "${1}-19$2")
        .str.replace(r"(\d)T(\d)", "$1 $2")
        .str.replace(r"\s*(UTC|GMT|Z)$", "")
        .str.replace_all(",", "")
    )
    numeric = tidy.str.contains(_NUMERIC_DATE)
    times = pl.Series([None] * len(cells), dtype=pl.Int64)
    for dates, eligible in (_PLAIN_DATES, ~numeric), (("%d-%m-%Y" if day_first else "%m-%d-%Y",), numeric):
        for layout in (date + clock for date in dates for clock in _CLOCKS):
            pending = (times.is_null() & eligible).arg_true()
            if pending.is_empty():
                break
            times = times.scatter(pending, _formatted(tidy.gather(pending), layout))
    return times


def _formatted(cells: pl.Series, layout: str) -> pl.Series:
    try:
        return cells.str.to_datetime(layout, time_unit="ms", strict=False).dt.epoch("ms")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {layout!r} is not a strftime format such as '%d/%m/%Y %H:%M'.") from error
