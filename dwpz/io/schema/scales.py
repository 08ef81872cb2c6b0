"""Rating and count cells to numbers, and the ratings that do not fit among the others."""

import logging
import re
from collections.abc import Mapping, Sequence

import polars as pl

from dwpz.errors import InputError
from dwpz.io.table import Table
from dwpz.io.values import YES_NO, parse_numbers, unreadable

log = logging.getLogger(__name__)

Range = tuple[float, float]
THUMBS = (
    YES_NO
    | dict.fromkeys(["up", "thumbs up", "thumbs_up", "thumbsup", "like", "liked", "y", "t", "👍"], 1.0)
    | dict.fromkeys(["down", "thumbs down", "thumbs_down", "thumbsdown", "dislike", "disliked", "n", "f", "👎"], 0.0)
)
_LARGEST = 1e9
_FAR_CODES = (99, 999, 9999, -9, -99, -999, -9999)
_USUAL_SCALES = ((0, 1), (-1, 1), (0, 5), (-5, 5), (0, 10), (-10, 10), (0, 100), (-100, 100))
_NUMBER = r"([-+]?\d+(?:\.\d+)?)"


def read_ratings(table: Table, column: str) -> pl.Series:
    """Null for a gap. Thumbs and true or false are 1 and 0."""
    cells = table.frame[column]
    ratings = parse_numbers(cells, decimal_comma=True)
    if ratings.null_count() > cells.null_count() and cells.dtype == pl.String:
        words = cells.str.to_lowercase().replace_strict(THUMBS, default=None, return_dtype=pl.Float64)
        if ratings.is_in([0.0, 1.0]).all():  # among stars, "yes" is a mistake and not one star
            ratings = ratings.fill_null(words)
    advice = "Ratings are numbers, true or false, or up or down; leave the cell empty if there is none."
    table.refuse(column, unreadable(cells, ratings) | (ratings.abs() > _LARGEST), f"is not a rating. {advice}")
    return ratings


def read_counts(table: Table, column: str) -> pl.Series:
    """Null for a gap, and negative for a return."""
    cells = table.frame[column]
    counts = parse_numbers(cells, table.decimal_comma)
    if counts.null_count() > cells.null_count() and cells.dtype == pl.String:
        counts = parse_numbers(cells.str.replace(r"^\((.+)\)$|^(.*\d)-$", "-$1$2"), table.decimal_comma)  # (3) and 3-
        counts = counts.fill_null(
            cells.str.to_lowercase().replace_strict(YES_NO, default=None, return_dtype=pl.Float64)
        )
    bad = unreadable(cells, counts) | (counts.abs() > _LARGEST)
    table.refuse(column, bad, "is not a count. Use --count-column none to take each row as one event.")
    return counts


def unrated_codes(unrated: Sequence[float | str]) -> list[float]:
    try:
        return [float(code) for code in unrated if str(code).lower() != "none"]
    except ValueError:
        raise InputError(f"--unrated takes a number or 'none', not {', '.join(map(str, unrated))}.") from None


def parse_scale(scale: str | Range) -> Range:
    text = scale if isinstance(scale, str) else " to ".join(map(str, scale))
    found = re.fullmatch(rf"\s*{_NUMBER}\s*(?:-|to|\.\.|[,:\s])\s*{_NUMBER}\s*", text)
    if not found or float(found[1]) >= float(found[2]):
        raise InputError(f"The scale {scale!r} is not a lowest and a highest rating, such as 1-10.")
    return float(found[1]), float(found[2])


def rescaled(ratings: pl.Series, given: Range, wanted: Range) -> pl.Series:
    return wanted[0] + (ratings - given[0]) * ((wanted[1] - wanted[0]) / (given[1] - given[0]))


def usual_scale(seen: Range) -> Range:
    """The whole scale of which these ratings may be a part: 2 to 4 may well be followed by a 5, but not by a 9."""
    return next(
        ((low, high) for low, high in _USUAL_SCALES if low <= seen[0] and seen[1] <= high), (-_LARGEST, _LARGEST)
    )


def scale_without_strays(counts: Mapping[float, int]) -> Range | None:
    """A usual scale that the ratings fill, but for a rare few; None if there is no such scale or no such few."""
    total = sum(counts.values())
    for low, high in _USUAL_SCALES:
        inside = [rating for rating in counts if low <= rating <= high]
        strays = [rating for rating in counts if not low <= rating <= high]
        if not strays:
            break
        are_far = min(map(abs, strays)) > 2 * high and total > 3
        most = max(1, 0.02 * total) if are_far else 0.002 * total
        if len(inside) > 1 and max(inside) >= 0.8 * high and sum(counts[rating] for rating in strays) <= most:
            return min(inside), max(inside)
    return None


def likely_code(counts: Mapping[float, int], stored: Range | None) -> float | None:
    """A rating that may well mean "not rated". One within the `stored` scale has been accepted before."""
    scale = sorted({*counts, *(stored or ())})
    near = [rating for rating in scale if rating not in _FAR_CODES]
    if not near:
        return None
    codes: list[float] = [code for code in _FAR_CODES if code in scale and abs(code) > 1.5 * max(-near[0], near[-1])]
    if near[0] == -1 and near[-1] >= 3 and near[1] >= 0:
        codes.append(-1)
    if near[0] == 0 and 5 <= near[-1] <= 10 and near[1] >= 0.5:
        # Scales from 0 to 5 are common. On one, 0 is about as rare as 1, whereas a code stands out beyond chance.
        zeros = counts.get(0, 0)
        if stored or near[-1] > 7 or zeros > 1.5 * counts.get(near[1], 0) + 2 * zeros**0.5:
            codes.append(0)
        else:
            log.warning('Taking 0 as the lowest rating. If it means "not rated", use --unrated 0.')
    return next((code for code in codes if not (stored and stored[0] <= code <= stored[1])), None)


def are_counts(counts: Mapping[float, int]) -> bool:
    """Ratings end at 100 at most, and on a long scale 1 is not the commonest by far."""
    if not counts or min(counts) < 0:
        return False
    total = sum(counts.values())
    return max(counts) > 100 or (max(counts) > 10 and total >= 20 and counts.get(1, 0) > total / 4)
