"""Times to seconds since 1970. The order of day and month is never guessed."""

import numpy as np
import polars as pl

from dwpz.errors import InputError
from dwpz.io.table import Table
from dwpz.io.values import is_gap, looked_up, parse_numbers, unreadable
from dwpz.models.inputs import Clock

DAY_FIRST, MONTH_FIRST = "day first", "month first"
SERIAL_DAYS = (30_000, 70_000)  # a spreadsheet's day numbers from 1982 to 2091
LATEST_POSITION = 1e8  # as seconds, March 1973
DAY = 86_400
_SERIAL_EPOCH = 25_569
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p")
_PLAIN_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d %B %Y", "%B %d %Y", "%a %d %b %Y", "%A %B %d %Y")
_ISO = ("%Y-%m-%d", *(f"%Y-%m-%d{t}%H:%M:%S%.f{zone}" for t in " T" for zone in ("", "Z", " UTC", "%#z", " %#z")))
_NUMERIC_DATE = r"^[0-9]{1,2}[-/. ][0-9]{1,2}([-/.]|, )[0-9]{2,4}\b"
_SHORT_YEAR = r"^([0-9]{1,2}-[0-9]{1,2}-|[0-9]{1,2}[- ]\p{L}{3,9}[- ]|\p{L}{3,9} [0-9]{1,2} )"
_TIME_OF_DAY = r"^([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?\s*([AaPp])?[Mm]?$"
_YEAR_1000, _YEAR_3000 = -30_610_224_000e6, 32_503_680_000e6


def clock_of(latest: float) -> Clock:
    """Whether numbers that reach this far are seconds since 1970, or mere positions."""
    return "time" if latest > LATEST_POSITION else "position"


def read_times(
    table: Table, column: str, time_format: str | None = None, unit: str | None = None, time_of_day: str | None = None
) -> pl.Series:
    """Seconds, or a position; null for a gap. `time_format` may be DAY_FIRST or MONTH_FIRST; `unit` is `unit_of`'s."""
    cells = table.frame[column]
    if cells.dtype.is_numeric() and time_format not in (None, DAY_FIRST, MONTH_FIRST):
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_temporal():
        micros = cells.dt.epoch("us").cast(pl.Float64)
    else:
        micros = _from_text(cells, time_format, unit) if cells.dtype == pl.String else _from_numbers(cells, unit)
        if (failed := unreadable(cells, micros)).any():
            doubtful = failed & cells.cast(pl.String).str.contains(_NUMERIC_DATE) & (time_format is None)
            advice = "Say which with --time-format, such as %d/%m/%Y or %m/%d/%Y, or write ISO dates."
            if doubtful.any() and parse_dates(cells.filter(doubtful).head(1), True).count():
                table.refuse(column, doubtful, f"could have the day or the month first. {advice}")
            advice = "Write epoch seconds or ISO dates, describe it with --time-format, or use --time-column none."
            read_as = f" ({time_format})" if time_format else ""
            table.refuse(column, failed, f"is not a time{read_as}. {advice}")
    if time_of_day:
        seconds = _seconds_of_day(table.frame[time_of_day])
        table.refuse(time_of_day, unreadable(table.frame[time_of_day], seconds), "is not a time of day, such as 17:30.")
        micros += (seconds.fill_null(0) * 1e6).round()
    # polars would multiply by 1e-6, and a whole second would not stay whole.
    return pl.Series(micros.to_numpy() / 1e6).fill_nan(None)


def _from_text(cells: pl.Series, time_format: str | None, unit: str | None) -> pl.Series:
    """The likeliest form is tried on every cell, and the slow ways only on what is left."""
    is_named = time_format in (None, DAY_FIRST, MONTH_FIRST)
    first = cells.drop_nulls().head(1)
    layouts = [time_format] if time_format and not is_named else _ISO if first.str.contains(r"^\d{4}-").any() else []
    layout = next((layout for layout in layouts if _formatted(first, layout).count() or not is_named), None)
    micros = _formatted(cells, layout) if layout else _from_numbers(cells.cast(pl.Float64, strict=False), unit)
    if micros.null_count() == cells.null_count():
        return micros
    rest = cells.filter(micros.is_null() & ~is_gap(cells)).unique()
    dates = parse_dates(rest, time_format == DAY_FIRST)
    if time_format not in (DAY_FIRST, MONTH_FIRST) and (numeric := rest.str.contains(_NUMERIC_DATE)).any():
        dates = dates.set(numeric & dates.ne_missing(parse_dates(rest, True)), None)
    if dates.has_nulls():
        numbers = _from_numbers(parse_numbers(rest, False), unit)
        if layout or dates.count():  # among dates, 2024 is no position
            numbers = numbers.set(numbers.is_between(1, LATEST_POSITION * 1e6).fill_null(False), None)
        dates = dates.fill_null(numbers)
    return micros.fill_null(looked_up(cells, rest, dates))


def _from_numbers(numbers: pl.Series, unit: str | None) -> pl.Series:
    """Seconds, milliseconds, microseconds and nanoseconds differ in size for any date from 1974 to 5138."""
    values = numbers.cast(pl.Float64).to_numpy()
    size = np.abs(values)
    with np.errstate(over="ignore"):
        micros = np.round(values * np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1], 1e-3))
        if unit == "serial":
            micros = np.where(size < 1e5, np.round((values - _SERIAL_EPOCH) * DAY * 1e3) * 1e3, micros)
    times = pl.Series(np.where(np.abs(micros) < _YEAR_3000 * 10, micros, np.nan)).fill_nan(None)
    return _compact(numbers).fill_null(times) if unit == "compact" else times


def _compact(numbers: pl.Series) -> pl.Series:
    digits = numbers.cast(pl.Int64, strict=False).cast(pl.String)
    digits = digits.str.extract(r"^((?:19|20)\d\d[01]\d[0-3]\d(?:\d{6}|\d{4})?)$")
    return _formatted(digits.str.pad_end(14, "0"), "%Y%m%d%H%M%S")


def unit_of(cells: pl.Series) -> str | None:
    """Gives "serial" for a spreadsheet's day numbers, "compact" for 20240501, and None for seconds or positions."""
    numbers = parse_numbers(cells, False).drop_nulls()
    if numbers.is_empty():
        return None
    if numbers.is_between(*SERIAL_DAYS).all():
        return "serial"
    return "compact" if not _compact(numbers.head(100)).has_nulls() and not _compact(numbers).has_nulls() else None


def order_of(cells: pl.Series) -> tuple[str | None, bool]:
    """DAY_FIRST or MONTH_FIRST if the dates show which, and whether any of them needs to be told."""
    numeric = cells.str.extract(f"({_NUMERIC_DATE})").drop_nulls().unique()
    if numeric.is_empty():
        return None, False
    day_first, month_first = parse_dates(numeric, True), parse_dates(numeric, False)
    lead = day_first.count() - month_first.count()
    return DAY_FIRST if lead > 0 else MONTH_FIRST if lead < 0 else None, not day_first.equals(month_first)


def dates_from_numbers(numbers: pl.Series) -> pl.Series | None:
    """Microseconds for numbers that are known to be dates; null for a bare year; None if they cannot be dates."""
    days = numbers.set(numbers.is_between(0, 2200).fill_null(False), None)
    if not days.count():
        return None
    unit = "serial" if days.is_between(0, SERIAL_DAYS[1]).all() else unit_of(days)
    return _from_numbers(days, unit) if unit or days.abs().drop_nulls().median() > LATEST_POSITION else None  # type: ignore[operator]


def are_dates(cells: pl.Series) -> bool:
    cells = cells.drop_nulls().head(50)
    if cells.str.contains(r"\d[-/., ]+\w+[-/., ]+\d|^\p{L}+ \d+,? \d").sum() <= len(cells) / 2:
        return False
    return max(parse_dates(cells, day_first).count() for day_first in (True, False)) > 0.8 * len(cells)


def are_times_of_day(cells: pl.Series) -> bool:
    cells = cells.drop_nulls().head(100)
    return cells.str.contains(_TIME_OF_DAY).sum() > len(cells) / 2


def _seconds_of_day(cells: pl.Series) -> pl.Series:
    hours, minutes, seconds, half = cells.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    hours, afternoon = hours.cast(pl.Float64), half.str.to_lowercase() == "p"
    hours = (hours % 12 + 12 * afternoon.cast(pl.Float64)).fill_null(hours)
    return hours * 3600 + minutes.cast(pl.Float64) * 60 + seconds.cast(pl.Float64).fill_null(0)


def parse_dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Microseconds since 1970, or null where a cell is not a date. A time without a zone is taken as UTC."""
    numeric = cells.str.contains(_NUMERIC_DATE).fill_null(False)
    tidy = (
        cells.str.replace(r"^(\d{1,4})(?:[/. ])(\d{1,2})(?:[/.]|, )(\d{1,4})", "$1-$2-$3")
        .str.replace(r"(\d)(T|st|nd|rd|th)([ ,\d])", "$1 $3")
        .str.replace(r"\s*(UTC|GMT|Z)$", "")
        .str.replace_all(r",? +|,", " ")
        .str.replace(_SHORT_YEAR + r"([0-3]\d)( |$)", "${1}20$2$3")
        .str.replace(_SHORT_YEAR + r"([4-9]\d)( |$)", "${1}19$2$3")
    )
    times = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    for dates, eligible in (_PLAIN_DATES, ~numeric), (("%d-%m-%Y" if day_first else "%m-%d-%Y",), numeric):
        pending = (eligible & tidy.str.contains(r"\d{4}")).arg_true()
        for layout in (date + clock for date in dates for clock in _CLOCKS):
            if pending.is_empty():
                break
            found = _formatted(tidy.gather(pending), layout)
            if found.count():
                times, pending = times.scatter(pending, found), pending.filter(found.is_null())
    return times


def _formatted(cells: pl.Series, layout: str) -> pl.Series:
    """%Y would take 24 for the year 24, so dates far from our time are no dates."""
    layout = layout.replace(".%f", "%.f").replace("%f", "%6f")  # as Python means it
    try:
        micros = cells.str.to_datetime(layout, time_unit="us", strict=False).dt.epoch("us").cast(pl.Float64)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"--time-format {layout!r} is not a strftime format such as '%d/%m/%Y %H:%M'.") from error
    remote = ((micros < _YEAR_1000) | (micros > _YEAR_3000)).fill_null(False)
    return micros.set(remote, None) if remote.any() else micros
