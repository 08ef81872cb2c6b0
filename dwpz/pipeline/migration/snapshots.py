"""A format 1 snapshot as an event log or a grouped table, without its forgotten users."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dwpz.data.events.counts import DAY
from dwpz.data.events.deliveries import TOTAL
from dwpz.data.ids import text_series
from dwpz.data.items.describe import REMARKS, Described
from dwpz.io.ids import spelling_of
from dwpz.io.scan.batches import EVENT_COLUMNS
from dwpz.io.schema.events import EventSchema, EventType
from dwpz.io.schema.times import clock_of
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.ingest.frames import write_log
from dwpz.pipeline.migration.format1 import NO_TIME, OldSnapshot
from dwpz.reporting.saved import Saved
from dwpz.store.store import EVALUATIONS, Store

_ROWS_AT_ONCE = 1_000_000


def convert_snapshot(store: Store, old: OldSnapshot, kept: np.ndarray, session: Session) -> str:
    """`kept` is a mask of users. Returns the new snapshot's id."""
    if old.data.feedback == "classes":
        return _grouped_table(store, old, kept)
    schema = _schema(old)
    items = Described(text_series(old.ids.items), old.ids.titles, old.columns, None, pl.DataFrame(schema=REMARKS))
    rows = int(old.data.ratings.lengths[kept].sum())
    batches = old.click_batches if schema.clock == "none" else ()
    return write_log(store, _events(old, kept, schema), rows, schema, items, session, batches)


def _schema(old: OldSnapshot) -> EventSchema:
    """What the values show. Format 1 kept no names of columns, so the next night's are inferred afresh."""
    values, are_ratings = old.data.ratings.values, old.data.feedback == "ratings"
    times = np.zeros(0) if old.times is None else old.times[old.times != NO_TIME] / 1000
    clock = clock_of(float(times.max())) if len(times) else "none"
    return EventSchema(
        feedback="ratings" if are_ratings else "implicit",
        clock=clock,
        scale=(float(values.min()), float(values.max())) if are_ratings else None,
        dates_only=clock == "time" and not (times % DAY).any(),
        event_types=() if are_ratings or clock == "none" else (EventType(TOTAL),),
        user_spelling=spelling_of(text_series(old.ids.users)),
        item_spelling=spelling_of(text_series(old.ids.items)),
    )


def _events(old: OldSnapshot, kept: np.ndarray, schema: EventSchema) -> Iterator[pl.DataFrame]:
    """One for each pair. A count is a total up to the pair's last time, which events that arrive later may itemise."""
    matrix, users, items = old.data.ratings, text_series(old.ids.users), text_series(old.ids.items)
    owners, kind = matrix.owners, pl.when(pl.col("time").is_not_null() & bool(schema.event_types)).then(pl.lit(TOTAL))
    for first in range(0, len(owners), _ROWS_AT_ONCE):
        entries = first + np.flatnonzero(kept[owners[first : first + _ROWS_AT_ONCE]])
        times = np.full(len(entries), NO_TIME) if old.times is None else old.times[entries]
        columns = {
            "user": users.gather(owners[entries]),
            "item": items.gather(matrix.columns[entries]),
            "time": pl.Series(np.where(times == NO_TIME, np.nan, times / 1000), nan_to_null=True),
            "value": matrix.values[entries],
        }
        yield pl.DataFrame(columns).with_columns(kind=kind, basket=None, event_id=None).cast(EVENT_COLUMNS)


def _grouped_table(store: Store, old: OldSnapshot, kept: np.ndarray) -> str:
    from dwpz.data.grouped.table import GroupedTable, Roles
    from dwpz.store.sites import save_table

    data, labelled = old.data, old.data.ratings.keep(kept[old.data.ratings.owners])
    rows, (set_column, *id_column) = labelled.columns, data.key_columns
    table = GroupedTable.of(
        old.ids.users[labelled.owners],
        np.array(data.classes, old.ids.users.dtype)[labelled.values.astype(int)],
        old.ids.items[rows],
        {column.name: column.values[rows] for column in old.columns},
        Roles(set_column, "", *id_column),
        None if data.groups is None else data.groups[rows],
    )
    return save_table(store, table)


def convert_evaluations(store: Store, old_id: str, new_id: str) -> None:
    for name in store.records(f"{EVALUATIONS}/{old_id}"):
        if store.intact(path := f"{EVALUATIONS}/{old_id}/{name}"):
            saved = store.read(path, Saved)
            about: dict[str, Any] = saved.evaluation["about"] | {"snapshot": new_id, "format": 1}
            about["feedback"] = about["feedback"].replace("clicks", "implicit")
            about["task"] = "classifier" if about["feedback"] == "classes" else "recommender"
            converted = replace(saved, evaluation=saved.evaluation | {"about": about})
            store.write(f"{EVALUATIONS}/{new_id}/{name}", converted, durable=True)
