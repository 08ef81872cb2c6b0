"""Stored events to what a model reads: returns cancel purchases, and types become weights."""

from dataclasses import replace

import numpy as np
import polars as pl

from dwpz.data.events.frames import keyed, rows_of
from dwpz.data.events.rows import UNKNOWN_TIME, EventRows, hashed
from dwpz.data.ids import keys_of
from dwpz.io.schema.events import EventSchema
from dwpz.models.events import Events
from dwpz.numerics.rows import starts_of


def resolve(rows: EventRows, user_keys: np.ndarray, width: int, schema: EventSchema) -> Events:
    """The events of the users with these sorted keys, who include the owner of every row. The rows are in order."""
    rows = _after_returns(rows, schema)
    starts = np.append(np.searchsorted(rows.users, user_keys), len(rows))
    same_basket = rows.repeats(["baskets"]) & ((rows.baskets != 0) | rows.repeats(["times"]))
    changes = starts_of(~same_basket)
    baskets = changes[1:] - np.repeat(changes[np.minimum(starts[:-1] + 1, len(rows))], np.diff(starts))
    return Events(
        starts,
        np.array(rows.items),
        np.where(rows.times == UNKNOWN_TIME, np.nan, rows.times),
        np.array(rows.values),
        _by_type(rows, schema, "weight", np.float32),
        _by_type(rows, schema, "consumes", np.bool_),
        baskets.astype(np.int32),
        width,
    )


def resolve_frame(
    frame: pl.DataFrame, owners: np.ndarray, items: np.ndarray, shape: tuple[int, int], schema: EventSchema
) -> Events:
    """As `resolve`, for a frame with time, value, kind and basket in any order. Owners and items are positions."""
    described = keyed(frame.select("time", "value", "kind", "basket"))
    rows = rows_of(described, np.asarray(owners, np.uint64), np.asarray(items, np.int32))
    return resolve(rows.take(rows.order()), np.arange(shape[0], dtype=np.uint64), shape[1], schema)


def _by_type(rows: EventRows, schema: EventSchema, quality: str, dtype: type) -> np.ndarray:
    column: np.ndarray = np.full(len(rows), getattr(schema.event_type(None), quality), dtype)
    for kind, key in zip(schema.event_types, keys_of([each.name for each in schema.event_types]), strict=True):
        column[rows.kinds == key] = getattr(kind, quality)
    return column


def _after_returns(rows: EventRows, schema: EventSchema) -> EventRows:
    """A return takes back the user's latest purchases of the item up to its own time, and is then gone itself."""
    are_ratings = schema.feedback == "ratings"
    returns = _by_type(rows, schema, "cancels", np.bool_) & np.isnan(rows.values) if are_ratings else rows.values < 0
    if not returns.any():
        return rows
    purchases = _by_type(rows, schema, "consumes", np.bool_) & (_by_type(rows, schema, "weight", np.float32) > 0)
    purchases &= ~returns & (np.isnan(rows.values) | (not are_ratings))
    pairs = hashed(rows.users, rows.items)
    involved = np.flatnonzero(returns | (purchases & np.isin(pairs, pairs[returns])))
    times = np.where(returns & (rows.times == UNKNOWN_TIME), np.inf, rows.times)[involved]
    involved = involved[np.lexsort((returns[involved], times, pairs[involved]))][::-1]
    amounts = np.where(returns[involved], -1.0, 1.0) if are_ratings else rows.values[involved]
    left, owed, owing_pair = [], 0.0, None
    for pair, amount in zip(pairs[involved].tolist(), amounts.tolist(), strict=True):
        balance = amount - (owed if pair == owing_pair else 0.0)
        # Quantities such as 0.1 + 0.2 kg do not cancel exactly.
        left.append(balance if balance > 1e-6 * abs(amount) else 0.0)
        owed, owing_pair = max(-balance, 0.0), pair
    kept, values = np.ones(len(rows), bool), np.array(rows.values)
    kept[involved] = np.array(left) > 0
    if not are_ratings:
        values[involved] = left
    return replace(rows, values=values).take(kept)
