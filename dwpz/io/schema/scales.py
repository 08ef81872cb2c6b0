"""Rating cells to numbers, and codes that only look like ratings."""

import logging
from collections.abc import Sequence

import polars as pl

from dwpz.errors import InputError
from dwpz.io.schema.roles import THUMBS
from dwpz.io.table import Table
from dwpz.io.values import parse_numbers, unreadable

log = logging.getLogger(__name__)

_LARGEST = 1e9
_FAR_CODES = (99, 999, 9999, -9, -99, -999, -9999)


def read_ratings(table: Table, column: str) -> pl.Series:
    """Null for a gap. Thumbs and true or false are 1 and 0."""
    cells = table.frame[column]
    ratings = parse_numbers(cells, decimal_comma=True)
    if ratings.null_count() > cells.null_count():
        words = cells.str.to_lowercase().replace_strict(THUMBS, default=None, return_dtype=pl.Float64)
        if ratings.is_in([0.0, 1.0]).all():  # among stars, "yes" is a mistake and not one star
            ratings = ratings.fill_null(words)
    advice = "Ratings are numbers, true or false, or up or down; leave the cell empty if there is none."
    table.refuse(column, unreadable(cells, ratings) | (ratings.abs() > _LARGEST), f"is not a rating. {advice}")
    return ratings


def read_counts(table: Table, column: str) -> pl.Series:
    """Null for a gap, and for 0: the item was not met."""
    cells = table.frame[column]
    counts = parse_numbers(cells, table.decimal_comma)
    bad = unreadable(cells, counts) | (counts < 0) | (counts > _LARGEST)
    table.refuse(column, bad, "is not a count. Use --count-column none to take each row as one click.")
    return counts.replace(0.0, None)


def without_unrated(
    table: Table, column: str, ratings: pl.Series, unrated: Sequence[float | str], accepted: Sequence[float]
) -> pl.Series:
    """Null the codes that the user named, and stop at a likely one that they did not.

    `accepted` holds the distinct ratings that are already in the store.
    """
    words = [str(code).lower() for code in unrated]
    try:
        codes = [float(word) for word in words if word != "none"]
    except ValueError:
        raise InputError(f"--unrated takes a number or 'none', not {', '.join(words)}.") from None
    if codes:
        ratings = ratings.set(ratings.is_in(codes).fill_null(False), None)
    if "none" in words:
        return ratings
    scale = sorted({*ratings.drop_nulls().unique(), *accepted})
    for code in _possible_codes(scale):
        if code in accepted:
            continue
        rest = [rating for rating in scale if rating != code]
        if code == 0 and rest[-1] <= 7 and not accepted and not _outnumbers(ratings, 0, rest[0]):
            log.warning('Taking 0 as the lowest rating. If it means "not rated", use --unrated 0.')
            continue
        table.refuse(
            column,
            ratings == code,
            f'may mean "not rated": the other ratings run from {rest[0]:g} to {rest[-1]:g}. '
            f"Use --unrated {code:g} to leave such rows out, or --unrated none if it is a real rating.",
        )
    return ratings


def _outnumbers(ratings: pl.Series, value: float, neighbour: float) -> bool:
    """Scales from 0 to 5 are common. On one, 0 is about as rare as 1, whereas a code stands out beyond chance."""
    count, beside = (int((ratings == each).sum()) for each in (value, neighbour))
    return count > 1.5 * beside + 2 * count**0.5


def _possible_codes(scale: list[float]) -> list[float]:
    near = [rating for rating in scale if rating not in _FAR_CODES]
    if not near:
        return []
    codes: list[float] = [code for code in _FAR_CODES if code in scale and abs(code) > 1.5 * max(-near[0], near[-1])]
    if near[0] == -1 and near[-1] >= 3 and near[1] >= 0:
        codes.append(-1)
    if near[0] == 0 and 5 <= near[-1] <= 10 and near[1] >= 0.5:
        codes.append(0)
    return codes
