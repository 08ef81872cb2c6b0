"""One piece of a log as batches of typed events."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from dwpz.io.ids import respelled
from dwpz.io.scan.plan import Scan
from dwpz.io.scan.tally import Tally
from dwpz.io.schema.scales import read_ratings
from dwpz.io.schema.times import read_times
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


def read_piece(scan: Scan, piece: Any) -> Iterator[tuple[pl.DataFrame, Tally]]:
    table, roles = piece, scan.schema.roles
    value = read_ratings(table, roles["rating"]) if "rating" in roles else pl.ones(len(table), eager=True)
    value = parse_numbers(table.frame[roles["count"]], False) if "count" in roles else value
    time = read_times(table, roles["time"], scan.options.time_format) / 1000 if "time" in roles else None
    user, item = respelled(table.frame[roles["user"]]), respelled(table.ids(roles["item"]))
    events = pl.select(user=user, item=item, time=time, value=value, kind=None, basket=None, event_id=None)
    events = events.cast(EVENT_COLUMNS).drop_nulls("value")
    ratings = tuple(events["value"].unique()) if "rating" in roles else ()
    times = tuple(events["time"].drop_nulls().top_k(1))
    yield events, Tally(len(events), events["user"].null_count(), ratings, times)
