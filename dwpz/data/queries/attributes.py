"""The columns of the item table, as conditions, quotas and exports read them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from dwpz.data.log import Column
from dwpz.errors import InputError


def column_named(name: str, columns: Sequence[Column]) -> Column:
    usable = [column for column in columns if column.kind != "embedding"]
    named = [column for column in usable if _folded(column.name) == _folded(name)]
    if named:
        return max(named, key=lambda column: column.name == name)
    if not usable:
        raise InputError(f"The store has no item columns, so none named {name!r}. Ingest an item table with --items.")
    raise InputError(f"The items have no column {name!r}. Use one of: {', '.join(column.name for column in usable)}.")


def _folded(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def is_blank(column: Column) -> bool:
    return bool((np.isnan(column.values) if column.kind == "number" else column.values == "").all())


def items_by_value(column: Column) -> dict[str, list[int]]:
    """For each value in lower case, or each entry of a list, the items that have it. A gap is no value."""
    found = defaultdict(list)
    for item, cell in enumerate(column.values.tolist()):
        if cell == cell:  # not NaN
            for entry in set(str(cell).lower().split("|")) - {""}:
                found[entry].append(item)
    return dict(found)


def as_year(moment: datetime) -> float:
    """A date as a column holds it: the year, plus the share of it that has passed."""
    first = datetime(moment.year, 1, 1)
    return moment.year + (moment - first) / _length_of(moment.year)


def as_moment(year: float) -> datetime:
    """The inverse of `as_year`, to the second."""
    whole = int(year)
    return datetime(whole, 1, 1) + timedelta(seconds=round((year - whole) * _length_of(whole).total_seconds()))


def _length_of(year: int) -> timedelta:
    return timedelta(days=datetime(year, 12, 31).timetuple().tm_yday)


def as_written(column: Column, items: np.ndarray) -> list[str | float | bool | None]:
    """These items' cells as the item table had them, with None for a gap."""
    cells = [None if cell == "" or cell != cell else cell for cell in column.values[items].tolist()]
    if column.form == "truth":
        return [None if cell is None else bool(cell) for cell in cells]
    if column.form == "date":
        return [None if cell is None else as_moment(cell).isoformat().removesuffix("T00:00:00") for cell in cells]
    return cells
