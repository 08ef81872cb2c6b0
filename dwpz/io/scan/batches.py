"""One piece of a log as batches of typed events."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import or_

import polars as pl

from dwpz.io.bad_rows import refuse_many
from dwpz.io.formats.spans import FileSpan
from dwpz.io.formats.tables import aligned
from dwpz.io.ids import respelled
from dwpz.io.scan.plan import Scan
from dwpz.io.scan.sample import Piece, naming_rows
from dwpz.io.scan.tally import Place, ScanTally
from dwpz.io.schema.context import MOST_EVENT_TYPES
from dwpz.io.schema.event_types import are_undone, quantities, read_types
from dwpz.io.schema.events import EventSchema
from dwpz.io.schema.scales import read_counts, read_ratings, rescaled, unrated_codes
from dwpz.io.schema.sequences import unlisted
from dwpz.io.schema.times import DAY, read_times
from dwpz.io.table import Table
from dwpz.io.values import parse_numbers

EVENT_COLUMNS = pl.Schema(
    {
        "user": pl.String,  # null for a guest
        "item": pl.String,
        "time": pl.Float64,  # seconds since 1970, or a position
        "value": pl.Float32,  # a rating, or null for a typed event without one; else a quantity, negative for a return
        "kind": pl.String,  # the name of an EventType
        "basket": pl.String,
        "event_id": pl.String,
    }
)
BATCH_ROWS = 1_000_000
_CLEARLY_TOO_MANY = 10_000
_PLACEHOLDERS = ["NA", "N/A", "\\N", "NULL", "null", "NaN", "nan", "None", "-", "-1", "guest", "Guest", "anonymous"]
_WHOLE_LIST = "the whole list"


def read_piece(scan: Scan, piece: Piece) -> Iterator[tuple[pl.DataFrame, ScanTally]]:
    """Frames of EVENT_COLUMNS, none over BATCH_ROWS, each with the tally of the rows that it came from."""
    bad = read = 0
    for part in piece:
        start, rows_before = part.start if isinstance(part, FileSpan) else 0, 0
        with naming_rows(part, scan.reading):
            for table in part.tables(scan.reading):
                events, tally = _batch(scan, aligned(part, table, scan.heading, scan.reading.columns), start)
                if isinstance(part, FileSpan) and part.stop is not None:  # later spans need it to number their rows
                    tally.counts[f"rows of {part.name}"] = {str(start): table.last_row - rows_before}
                rows_before = table.last_row
                bad, read = bad + len(tally.bad_rows), read + tally.of("rows")["read"]
                if tally.bad_rows and bad > _CLEARLY_TOO_MANY:  # rather than gather a whole file's worth
                    refuse_many(scan.name, bad, max(2 * scan.estimated_rows, read), f"In one, {tally.bad_rows[0][3]}")
                for first in range(0, max(len(events), 1), BATCH_ROWS):
                    yield events.slice(first, BATCH_ROWS), ScanTally() if first else tally


def _batch(scan: Scan, table: Table, start: int) -> tuple[pl.DataFrame, ScanTally]:
    schema = scan.schema
    roles = {role: column for role, column in schema.roles.items() if column != "none"}
    absent = [pl.lit(None, pl.String).alias(column) for column in set(roles.values()) if column not in table.frame]
    table = replace(table, frame=table.frame.with_columns(absent))  # JSON leaves out keys that have no value
    if scan.list_separator:
        if roles.get("basket") == roles["item"]:
            roles["basket"] = _WHOLE_LIST
            table = replace(table, frame=table.frame.with_columns(table.frame[roles["item"]].alias(_WHOLE_LIST)))
        table = unlisted(table, roles, scan.list_separator)
    cells = {role: table.frame[column] for role, column in roles.items()}
    kinds = read_types(table, roles.get("event"))
    # A log of typed events also holds logins and searches, and a column that is not read may fill a row by itself.
    is_other = cells["item"].is_null() & (kinds.is_not_null() | cells["user"].is_null())
    table.refuse(roles["item"], cells["item"].is_null() & ~is_other, "is not an id. Fill it in or remove the row.")
    times = None
    if "time" in roles:
        times = read_times(table, roles["time"], schema.time_format, schema.time_unit, roles.get("time_of_day"))
    events = pl.select(
        user=_users(schema, table.ids(roles["user"], schema.user_spelling, gaps=True)),
        item=table.ids(roles["item"], schema.item_spelling, schema.item_case, gaps=True),
        time=times,
        value=_ratings(scan, table) if "rating" in roles else _quantities(scan, table, roles, kinds),
        kind=kinds,
        basket=respelled(cells["basket"]) if "basket" in roles else None,
        event_id=table.ids(roles["event_id"], gaps=True) if "event_id" in roles else None,
        is_undone=are_undone(cells["status"]) if "status" in roles else False,
    )
    is_unvalued = events["value"].is_null() & (kinds.is_null() | ("rating" not in roles)) & ~is_other
    left_out = {"no item": is_other, "no rating" if "rating" in roles else "no count": is_unvalued}
    return _tallied(scan, table, start, events, left_out, "time" in roles and _are_dates(cells["time"], times))


def _users(schema: EventSchema, ids: pl.Series) -> pl.Series:
    guests = respelled(
        pl.Series([guest for guest in schema.guests if guest != "none"], dtype=pl.String), schema.user_spelling
    )
    return ids.replace(guests.unique(), None) if len(guests) else ids


def _are_dates(cells: pl.Series, times: pl.Series | None) -> bool:
    """A date in 1970 is as small a number as a position is."""
    if times is None or not times.count():
        return False
    first = cells.slice(times.is_not_null().arg_max() or 0, 1)
    return first.dtype.is_temporal() or not parse_numbers(first, False).count()


def _ratings(scan: Scan, table: Table) -> pl.Series:
    column = scan.schema.roles["rating"]
    ratings = read_ratings(table, column)
    if codes := unrated_codes(scan.schema.unrated):
        ratings = ratings.set(ratings.is_in(codes).fill_null(False), None)
    if scan.bounds:
        low, high = scan.bounds
        outside = (ratings < low - 1e-4) | (ratings > high + 1e-4)
        table.refuse(column, outside, f"is outside the scale from {low:g} to {high:g}. Mend it, or change --scale.")
    return rescaled(ratings, scan.bounds, scan.rescaled_to) if scan.bounds and scan.rescaled_to else ratings


def _quantities(scan: Scan, table: Table, roles: dict[str, str], kinds: pl.Series) -> pl.Series:
    counts = read_counts(table, roles["count"]) if "count" in roles else pl.ones(len(table), eager=True)
    if "returns" in roles:
        counts = counts.set((parse_numbers(table.frame[roles["returns"]], False) < 0).fill_null(False), -1)
    return quantities(counts, kinds, scan.options.events, scan.schema.event_types)


def _tallied(
    scan: Scan, table: Table, start: int, events: pl.DataFrame, left_out: dict[str, pl.Series], is_dated: bool
) -> tuple[pl.DataFrame, ScanTally]:
    """The events without the rows that are bad or left out, and the tally of all three."""

    def place(marked: pl.Series) -> Place:
        file, row = table.origin(marked.arg_max() or 0)
        return file, start, row

    bad, is_bad = table.bad_rows()
    left_out = {reason: marked & ~is_bad for reason, marked in left_out.items() if (marked & ~is_bad).any()}
    firsts = {reason: place(marked) for reason, marked in left_out.items()}
    read, dropped = len(table) - is_bad.sum() + len(bad), reduce(or_, left_out.values(), is_bad)
    if dropped.any():
        events, table = (
            events.filter(~dropped),
            replace(table, frame=pl.DataFrame(), origins=table.origins.filter(~dropped)),
        )
    values, times, ranges, ratings = events["value"], events["time"].cast(pl.Float64), {}, {}
    if events["user"].has_nulls():
        firsts["guests"] = place(events["user"].is_null())
    if times.count():
        ranges["times"] = _range(times)
    if scan.schema.has("rating") and values.count():
        counted = values.drop_nulls().value_counts()
        rounded = counted.group_by(pl.col("value").round_sig_figs(4) + 0.0).agg(pl.col("count").sum())
        ratings = {repr(rating): count for rating, count in rounded.rows()}
        ranges["ratings"] = _range(counted["value"].round_sig_figs(7) + 0.0)
        firsts |= {f"rating {rating:.4g}": place(values == rating) for rating in _range(values)}
    kinds = events["kind"].drop_nulls().value_counts(sort=True).head(MOST_EVENT_TYPES + 1)
    # An undone order is a purchase and its return, so it also takes back what an earlier night stored of it.
    undone = events.filter(pl.col("is_undone"), pl.col("value") > 0).with_columns(-pl.col("value"))
    rows = {
        "read": read,
        "events": len(events),
        "guests": events["user"].null_count(),
        "returns": 0 if scan.schema.has("rating") else (values < 0).sum(),
        "undone": len(undone),
        "unrated": values.null_count(),
        "dated": is_dated,
        "timed": (times.head(100) % DAY != 0).any() or (times % DAY != 0).any(),
    }
    counts = {
        "rows": {what: int(count) for what, count in rows.items()},
        "left out": {reason: int(marked.sum()) for reason, marked in left_out.items()},
        "ratings": ratings,
        "placeholders": dict(events["user"].filter(events["user"].is_in(_PLACEHOLDERS)).value_counts().rows()),
        "kinds": dict(kinds.rows()),
        "notes": dict.fromkeys(table.notes, 1),
        "encodings": {f"{table.encoding.replace(' ', '_')} {table.name}": 1} if table.encoding else {},
    }
    bad_rows = tuple((file, start, row, why, text[:10_000]) for file, row, why, text in bad.rows())
    events = (pl.concat([events, undone]) if len(undone) else events).drop("is_undone")
    return events.cast(EVENT_COLUMNS), ScanTally(counts, firsts, ranges, bad_rows)


def _range(numbers: pl.Series) -> tuple[float, float]:
    return numbers.to_frame().select(least=pl.first().min(), most=pl.first().max()).row(0)
