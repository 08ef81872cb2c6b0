"""Whether the item table has lost what it said of the items."""

import numpy as np

from dwpz.data.log import Column, Log
from dwpz.numerics.keys import find

_MOST_BITS = 4  # so that a column with another value for every item does not outweigh the rest
_RICH_BITS = 2
_MOST_ITEMS = 20_000


def content_loss(old: Log, new: Log, max_shrink: float) -> str | None:
    """Only items that both logs hold are compared, since a catalogue may shrink.

    A column counts by how much it tells the items apart, so a flag such as `promo` may well be blank one night.
    """
    if old.summary.attributes and not new.summary.attributes and max_shrink < 1:
        return "the users table is gone or empty"
    places = find(new.catalogue.keys, old.catalogue.keys)
    rows = np.flatnonzero(places >= 0)
    rows = rows[np.argsort(old.catalogue.keys[rows])[:_MOST_ITEMS]]
    before, after = _cells(old, rows), _cells(new, places[rows])
    had = {name: _bits(cells) for name, cells in before.items()}
    renamed = [name for name in after if name not in before]
    has = {name: _bits(after[name]) if name in after else 0.0 for name in [*before, *renamed]}
    if max_shrink >= 1 or not any(had.values()):
        return None
    worst = max(had, key=lambda name: had[name] - has[name])
    if (lost := 1 - sum(has.values()) / sum(had.values())) >= max(max_shrink, 0.05):
        return f"the item table has lost {lost:.0%} of its content, above all in {worst!r}. Check that it is whole"
    for name in (name for name, bits in had.items() if bits >= _RICH_BITS):
        if has[name] < had[name] / 2 and (name in after or not renamed):
            return f"the item table's column {name!r} is gone or mostly blank. Check that the table is whole"
        if name in after and _is_text(old, name) and _moved(before[name], after[name]) > 0.5:
            return f"most values of the item table's column {name!r} now belong to other items. Check its ids"
    return None


def _cells(log: Log, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Each column as a number for each of these items, equal for equal values, and NaN for a gap."""
    columns = [Column("title", "text", log.catalogue.titles), *log.item_columns]
    return {column.name: _numbers(column.values[rows]) for column in columns}


def _numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        return values if values.ndim == 1 else values.sum(axis=1)
    return np.array([hash(text) if text else np.nan for text in values.tolist()], np.float64)


def _bits(cells: np.ndarray) -> float:
    """The entropy of the values, times the share of items that have one."""
    counts = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
    shares = counts / max(counts.sum(), 1)
    return float(min(-(shares * np.log2(shares)).sum(), _MOST_BITS) * counts.sum() / max(len(cells), 1))


def _is_text(log: Log, name: str) -> bool:
    """Prices, stock and other states change by themselves."""
    return all(column.kind in ("text", "list") for column in log.item_columns if column.name == name)


def _moved(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.mean((before != after) & np.isin(after, before)))
