"""Stops when two tables write the same ids differently, or are not about the same things."""

import polars as pl

from dwpz.errors import InputError
from dwpz.io.table import listed

_FEW = 0.2  # of the smaller side
_DECIMALS = r"[.,]0+$"


def _loosened(ids: pl.Series) -> pl.DataFrame:
    loose = ids.str.to_lowercase().str.replace(_DECIMALS, "").str.strip_chars_start("0'")
    return pl.DataFrame({"id": ids, "loose": loose})


def missing_from(ids: pl.Series, others: pl.Series) -> pl.Series:
    return ids.filter(~ids.is_in(others.implode()))


def shared(ids: pl.Series, others: pl.Series) -> int:
    return int(ids.is_in(others.implode()).sum())


def check_spelling(name: str, ids: pl.Series, other_name: str, others: pl.Series, what: str) -> None:
    """Stop if many ids are unknown on the other side only for how they are written. Both sides are distinct."""
    strangers = missing_from(ids, others)
    if strangers.is_empty():
        return
    twins = _loosened(strangers).join(_loosened(missing_from(others, ids)), on="loose").sort("id", "id_right")
    twins = twins.unique("loose", keep="first", maintain_order=True)
    if len(twins) >= max(3, 0.02 * min(len(ids), len(others))):
        ours, theirs = twins["id"], twins["id_right"]
        raise InputError(
            f"{len(twins):,} {what} ids are written differently in the two places: {name} has {listed(ours[:3])} "
            f"where {other_name} has {listed(theirs[:3])}. {_cause(ours, theirs, what)}"
        )


def _cause(ours: pl.Series, theirs: pl.Series, what: str) -> str:
    if (ours.str.to_lowercase() == theirs.str.to_lowercase()).sum() > len(ours) / 2:
        case = "lower" if (theirs == theirs.str.to_lowercase()).all() else "upper"
        way_on = f", or ingest with --item-case {case}" if what == "item" else ""
        return f"They differ only in letter case. Write them alike{way_on}."
    if (ours.str.replace(_DECIMALS, "") == theirs.str.replace(_DECIMALS, "")).sum() > len(ours) / 2:
        return "One side has written them with decimals. Export both columns as text."
    return "A spreadsheet may have stripped leading zeros. Export both columns as text."


def are_apart(ids: pl.Series, others: pl.Series) -> bool:
    return shared(ids, others) < _FEW * min(len(ids), len(others))


def refuse_apart(name: str, ids: pl.Series, others: pl.Series, what: str) -> None:
    ours, theirs = (listed(missing_from(*sides).sort(), 3) for sides in ((ids, others), (others, ids)))
    raise InputError(
        f"{name} and the events share only {shared(ids, others):,} {what} ids. The first has {ours}; the events "
        f"have {theirs}. Check that they belong together, or name the id column with --{what}-key."
    )
