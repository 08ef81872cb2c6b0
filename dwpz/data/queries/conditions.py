"""Conditions on the item table, such as genres=Comedy, stock=true or released>=1995-06-01."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches

import numpy as np

from dwpz.data.log import Column
from dwpz.data.queries.attributes import as_year, column_named, is_blank, items_by_value
from dwpz.errors import InputError
from dwpz.io.values import YES_NO

log = logging.getLogger(__name__)

_ORDERINGS = (">=", "<=", ">", "<")
_RELATION = re.compile(r"!=|>=|<=|==?|>|<|~")
_CALENDAR = re.compile(r"([0-9]{4})(?:[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2}))?)?")
_SLACK = 1e-9  # of a year: a thirtieth of a second, and far more than rounding
_SLIP = 0.87  # Comdy is this much like Comedy, and inactive is not as much like active
_VALUES_COMPARED = 2_000


def meeting(condition: str, columns: Sequence[Column], may_be_unmet: bool = False) -> np.ndarray:
    """A mask of the items that meet the condition. An item with a gap in the column meets only `!=`.

    A value that no item has is refused as a typing mistake. With `may_be_unmet`, as for a standing order that must
    survive a night with nothing on sale, it is refused only if it is one slip away from a value that is there.
    """
    name, relation, value = _parts(condition)
    column = column_named(name, columns)
    if is_blank(column):
        return np.full(len(column.values), relation == "!=")
    relations = ("=", "!=", *(_ORDERINGS if column.kind == "number" else ["~"]))
    if relation not in relations:
        raise InputError(f"In {condition!r}, {column.name} is a {column.kind} column. Use {' or '.join(relations)}.")
    if relation in _ORDERINGS:
        first, last = _span(value, column)
        cells = column.values
        return {">=": cells >= first, ">": cells > last, "<=": cells <= last, "<": cells < first}[relation]

    choices = [choice.strip().lower() for choice in value.split("|") if choice.strip()]
    matches = _having(column, choices, relation == "~")
    if not matches.any():
        _unmet(condition, relation, value, column, may_be_unmet or column.form == "truth")
    return ~matches if relation == "!=" else matches


def _parts(condition: str) -> tuple[str, str, str]:
    if found := _RELATION.search(condition):
        name, value = condition[: found.start()].strip(), condition[found.end() :].strip()
        if name and value.strip("| "):
            return name, found[0].replace("==", "="), value
    raise InputError(
        f"Cannot read the condition {condition[:200]!r}. Write a column, one of = != ~ < <= > >=, and a value, "
        "as in genres=Comedy or 'year>=1990'."
    )


def _having(column: Column, choices: list[str], anywhere: bool) -> np.ndarray:
    matches = np.zeros(len(column.values), bool)
    if column.kind == "number":
        for first, last in (_span(choice, column) for choice in choices):
            matches |= (column.values >= first) & (column.values <= last)
        return matches
    for entry, items in items_by_value(column).items():
        if any(choice in entry for choice in choices) if anywhere else entry in choices:
            matches[items] = True
    return matches


def _span(value: str, column: Column) -> tuple[float, float]:
    """The lowest and the highest number that the value stands for. Among dates, 1995 is that whole year."""
    if column.form != "date":
        with suppress(ValueError):
            if math.isfinite(number := YES_NO[value.lower()] if value.lower() in YES_NO else float(value)):
                return number, number
    if column.form == "date" or "year" in column.name.lower():
        with suppress(ValueError, OverflowError):
            start, end = _period(value)
            return as_year(start) - _SLACK, as_year(end) - _SLACK
    if column.form == "date":
        raise InputError(f"{column.name} holds dates, and {value!r} is not one. Write 1995, 1995-06 or 1995-06-30.")
    if column.form == "truth":
        raise InputError(f"{column.name} holds true or false, and {value!r} is neither.")
    raise InputError(f"{column.name} holds numbers, and {value!r} is not one. Compare it with a number.")


def _period(value: str) -> tuple[datetime, datetime]:
    """The start of a year, month, day or second, and the start of the next."""
    if (found := _CALENDAR.fullmatch(value)) is None:
        moment = datetime.fromisoformat(value.upper())
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return moment, moment + timedelta(seconds=1)
    start = datetime(*(int(part or 1) for part in found.groups()))  # type: ignore[arg-type]
    if found[3]:
        return start, start + timedelta(days=1)
    return start, (start + timedelta(days=31 if found[2] else 366)).replace(day=1)


def _unmet(condition: str, relation: str, value: str, column: Column, may_be_unmet: bool) -> None:
    nearest = _nearest(value, column, _SLIP if may_be_unmet else 0.6)
    complaint = f"No item's {column.name} matches {value!r}." + (f" The nearest is {nearest!r}." if nearest else "")
    if relation == "!=":
        log.warning("%s The condition %r leaves nothing out.", complaint, condition)
    elif may_be_unmet and not (nearest and not any(map(str.isdigit, value))):
        log.warning("%s No item meets the condition %r.", complaint, condition)
    else:
        raise InputError(f"{complaint} Every list would be empty: change the condition.")


def _nearest(value: str, column: Column, likeness: float) -> str | None:
    if column.kind not in ("list", "category"):
        return None
    entries = items_by_value(column)
    common = sorted(entries, key=lambda entry: -len(entries[entry]))[:_VALUES_COMPARED]
    for entry in get_close_matches(value.lower()[:100], common, 1, likeness):
        return next(each for each in column.values[entries[entry][0]].split("|") if each.lower() == entry)
    return None
