"""One spelling for an id, whether it comes as 17001, "17001.0" or a DECIMAL(38,10)."""

import re
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import polars as pl

from dwpz.errors import InputError

# plain: 17001.0 is 17001. decimal: 17001 is 17001.0, in a log that has always been spelled so.
# written: ids such as 2.0 and 2.1 are names, and stay as they are.
Spelling = Literal["plain", "decimal", "written"]
_WHOLE = r"^(-?(?:0|[1-9][0-9]*))(?:\.0+)?$"
_FRACTION = r"^[0-9]+\.[0-9]*[1-9][0-9]*$"


def id_text(given: Any) -> str:
    """The id for a value of any type: 17850.0, " 17850 " and Decimal("17850.00") are all "17850"."""
    return re.sub(_WHOLE, r"\1", _written(given))


def spellings(given: Any) -> list[str]:
    """The ids under which a store may hold this one, the likeliest first."""
    plain = id_text(given)
    return list(dict.fromkeys([_written(given), plain, re.sub(_WHOLE, r"\1.0", plain)]))


def _written(given: Any) -> str:
    if isinstance(given, float | np.floating) and _is_inexact(given):
        raise InputError(f"The id {given} is too large to be exact as a float. Give it as text or as an integer.")
    return cell_text(given).strip()


def _is_inexact(number: float | np.floating) -> bool:
    return bool(np.isfinite(number)) and abs(float(number)) >= 2.0 ** (np.finfo(type(number)).nmant + 1)


def cell_text(cell: Any) -> str:
    """A Python value as a CSV would hold it."""
    if isinstance(cell, float | np.floating):  # one that is not exact gets an exponent, as no id has
        return f"{cell:.0f}e+0" if _is_inexact(cell) else str(int(cell)) if float(cell).is_integer() else str(cell)
    if isinstance(cell, Decimal):
        text = f"{cell:f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(cell, bytes):
        text = cell.decode(errors="replace")
        if text.isprintable() and "\ufffd" not in text:
            return text
        text = cell.hex()  # 16 bytes are a UUID
        return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}" if len(cell) == 16 else text
    return str(cell)


def respelled(ids: pl.Series, spelling: Spelling = "plain", case: str | None = None) -> pl.Series:
    if case:
        ids = ids.str.to_uppercase() if case == "upper" else ids.str.to_lowercase()
    if spelling == "decimal":
        return ids.str.replace(_WHOLE, "${1}.0")
    return (
        ids.str.replace(_WHOLE, "${1}") if spelling == "plain" and ids.str.contains(".0", literal=True).any() else ids
    )


def without_exponents(ids: pl.Series) -> pl.Series:
    """1.700100e+04, as NumPy saves it, is 17001. In 9.78E+12 digits are missing, so it stays."""
    decimals, exponent = ids.str.extract_groups(r"^[0-9]\.([0-9]+)[eE]\+(0?[0-9]|1[0-4])$").struct.unnest()
    is_exact = decimals.str.len_bytes() >= exponent.cast(pl.Int64)
    numbers = ids.cast(pl.Float64, strict=False)
    whole = numbers.cast(pl.Int64, strict=False).cast(pl.String)
    return whole.zip_with((is_exact & (numbers % 1 == 0)).fill_null(False), ids)


def spelling_for(cells: pl.Series) -> Spelling:
    """How to spell the ids of a new log. Beside 2.1, the id 2.0 is no float."""
    return "written" if cells.str.contains(_FRACTION).sum() > len(cells) / 5 else "plain"


def spelling_of(stored: pl.Series) -> Spelling:
    """The spelling that leaves these stored ids as they are."""
    choices: tuple[Spelling, ...] = ("plain", "decimal")
    return next((each for each in choices if (respelled(stored, each) == stored).all()), "written")
