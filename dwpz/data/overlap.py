"""Stops when two tables write the same ids differently, or are not about the same things."""

import polars as pl

from dwpz.errors import InputError
from dwpz.io.table import listed

_ADVICE = "Ids are compared as text: a spreadsheet may have stripped leading zeros or written 12 as 12.0."
_FEW = 0.2  # of the smaller side


def _loosened(ids: pl.Series) -> pl.DataFrame:
    loose = ids.str.to_lowercase().str.replace(r"[.,]0+$", "").str.strip_chars_start("0'")
    return pl.DataFrame({"id": ids, "loose": loose})


def missing_from(ids: pl.Series, others: pl.Series) -> pl.Series:
    return ids.filter(~ids.is_in(others.implode()))


def check_spelling(name: str, ids: pl.Series, other_name: str, others: pl.Series, what: str) -> None:
    """Stop if many ids are unknown on the other side only for how they are written. Both sides are distinct."""
    strangers = missing_from(ids, others)
    if strangers.is_empty():
        return
    twins = _loosened(strangers).join(_loosened(missing_from(others, ids)), on="loose").sort("id", "id_right")
    twins = twins.unique("loose", keep="first", maintain_order=True)
    if len(twins) >= max(3, 0.02 * min(len(ids), len(others))):
        raise InputError(
            f"{len(twins):,} {what} ids are written differently in the two places: {name} has {listed(twins['id'], 3)} "
            f"where {other_name} has {listed(twins['id_right'], 3)}. {_ADVICE} Export both columns as text."
        )


def check_shared(name: str, ids: pl.Series, other_name: str, others: pl.Series) -> None:
    strangers = missing_from(ids, others)
    shared = len(ids) - len(strangers)
    if shared < _FEW * min(len(ids), len(others)):
        raise InputError(
            f"{name} and {other_name} share only {shared:,} item ids. The first has {listed(strangers.sort(), 3)}; the "
            f"second has {listed(missing_from(others, ids).sort(), 3)}. {_ADVICE} Use --item-key to name the id column."
        )
