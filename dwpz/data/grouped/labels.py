"""Whether a column can be the label."""

import logging

import numpy as np
import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.table import Table, listed
from dwpz.io.values import parse_numbers

log = logging.getLogger(__name__)

MOST_CLASSES = 100
_NO_LABEL = ["na", "n/a", "#n/a", "nan", "null", "\\n", "?"]  # "none" and "-" are common classes
_MOST_FRACTIONS, _MOST_WHOLE = 10, 20  # different numbers that may still be grades
_FEWEST_ROWS = 4  # for each class


def _is_continuous(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Grades are few and recur. Codes may be many, but count up from 0 or 1, and none is rare."""
    if len(numbers) <= 2:
        return False
    if (numbers % 1).any():
        return len(numbers) > _MOST_FRACTIONS or np.median(counts) < _FEWEST_ROWS
    if numbers.min() in (0, 1) and np.ptp(numbers) < len(numbers) and counts.min() >= _FEWEST_ROWS:
        return False
    return len(numbers) > _MOST_WHOLE or (len(numbers) > _MOST_FRACTIONS / 2 and np.median(counts) < 2)


def check_labels(table: Table, column: str, declared: bool) -> None:
    """`declared` says that the user has vouched for the values as classes."""
    classes, counts = table.frame[column].alias("label").value_counts().sort("label")
    if len(classes) < 2:
        found = f"only the label {classes[0][:60]!r}" if len(classes) else "no labels"
        raise InputError(f"Column {column!r} of {table.name} has {found}. Give rows of at least two classes.")
    numbers = parse_numbers(classes, table.decimal_comma)
    if not declared and counts.filter(known := numbers.is_not_null()).sum() > len(table) / 2:
        values = numbers.filter(known).to_numpy()
        if _is_continuous(values, counts.filter(known).to_numpy()):
            raise InputError(
                f"The label column {column!r} of {table.name} is continuous: it has {len(values):,} different numbers, "
                f"from {values.min():g} to {values.max():g}. dwpz predicts classes, so put the values into a few, such "
                f"as above and below a threshold. If each number is a class, add --column {column}=category."
            )
    check_classes(classes, f"column {column!r} of {table.name}")
    log.info("Classes: %s", listed(classes))


def check_classes(classes: pl.Series, where: str) -> None:
    remedy = "Check --label-column, or put the values into a few classes."
    limits.refuse_above(MOST_CLASSES, len(classes), "different labels", where[0].upper() + where[1:], remedy)
    if len(marks := classes.filter(classes.str.to_lowercase().is_in(_NO_LABEL))):
        log.warning("Taking %s for a class. If it means that there is no label, empty those cells.", listed(marks))
