"""Lists of items and of pairs that bar or allow. One that may have been misread is refused, never skipped."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from dwpz.data.ids import find_ids, positions, text_series
from dwpz.data.log import KeyRange
from dwpz.data.overlap import check_spelling
from dwpz.data.queries.item_index import ItemIndex
from dwpz.errors import InputError
from dwpz.io.forks import polars_hangs, refuse_after_fork
from dwpz.io.ids import id_text, respelled
from dwpz.numerics.rows import Rows

if TYPE_CHECKING:
    from dwpz.io.formats.tables import Source

    ItemList = Source | Iterable[str | int | float]

log = logging.getLogger(__name__)

_COMMENT = re.compile(r"(^|\s)#.*", re.DOTALL)
_SEPARATORS = r",;|\t\[\]\"'"
_SAMPLED_EVENTS = 500_000


def is_table(given: Any) -> bool:
    """Whether it is a file or a frame, rather than a collection of ids."""
    return isinstance(given, str | os.PathLike) or hasattr(given, "columns")


@dataclass(frozen=True)
class Exclusions:
    users: pl.Series  # sorted ids, stored or not
    items: Rows  # a row for each of them, then an empty one for everybody else

    def of(self, users: np.ndarray) -> Rows:
        """A row of items for each of these user ids."""
        rows = find_ids(self.users, users)
        return self.items.take(np.where(rows < 0, len(self.users), rows))


def listed_items(given: ItemList, index: ItemIndex, role: str, may_be_empty: bool) -> np.ndarray:
    """The positions of the listed items that the catalogue has, each once, in the order given."""
    name = _named(given, role)
    if not is_table(given):
        cells: list[Any] = list(cast(Iterable[Any], given))
        places = index.find(cells)
        _check_unknown([id_text(cell) for cell in cells], places, index, name, must_match=False)
    else:
        from dwpz.data.queries.pairs import read_ids

        refuse_after_fork(f"read {name}")
        cells = read_ids(given).to_list()
        known = index.find(cells) >= 0
        cells = [each for cell, found in zip(cells, known, strict=True) for each in ([cell] if found else _ids(cell))]
        if not cells and not may_be_empty:
            raise InputError(f"There are no items in {name}, so the answer would be empty. Check what wrote it.")
        places = index.find(cells)
        _check_unknown(cells, places, index, name, must_match=True)
    return np.array(list(dict.fromkeys(places[places >= 0].tolist())), np.int64)


def read_exclusions(source: Source, index: ItemIndex) -> Exclusions | None:
    from dwpz.data.queries.pairs import read_pairs

    name = _named(source, "exclusions")
    refuse_after_fork(f"read {name}")
    pairs = read_pairs(source)
    if pairs.is_empty():
        return None
    cells = pairs["item"].unique().sort()
    distinct = [_COMMENT.sub("", cell).strip() if at < 0 else cell for cell, at in _found(cells.to_list(), index)]
    places = index.find(distinct)
    _check_unknown(distinct, places, index, name, must_match=True)

    owners = respelled(pairs["user"])
    users = owners.unique().sort()
    sample = index.log.users(KeyRange.sample(_SAMPLED_EVENTS / max(index.log.summary.events, 1))).ids
    check_spelling(name, users, "the store", respelled(text_series(sample)).unique(), "user")
    items = places[positions(cells, pairs["item"])]
    rows, columns = np.divmod(np.unique((positions(users, owners) * len(index) + items)[items >= 0]), len(index))
    return Exclusions(users, Rows.from_entries(rows, columns, np.ones(len(rows)), (len(users) + 1, len(index))))


def _named(given: Any, role: str) -> str:
    return f"the {role} {os.fspath(given)}" if isinstance(given, str | os.PathLike) else f"the {role}"


def _found(cells: list[str], index: ItemIndex) -> Iterable[tuple[str, int]]:
    return zip(cells, index.find(cells).tolist(), strict=True)


def _ids(line: str) -> list[str]:
    """What a line that is no id lists: `259 # recalled` one id, and `[259, 155]` two."""
    line = _COMMENT.sub("", line).strip()
    cells = line[1:-1].split(",") if line.startswith("[") and line.endswith("]") else [line]
    return [cell for cell in (cell.strip(" \t\n\"'") for cell in cells) if cell]


def _check_unknown(cells: list[str], places: np.ndarray, index: ItemIndex, name: str, must_match: bool) -> None:
    """A rule that is misread would let barred items through, so a notice is enough only where nothing looks wrong."""
    unknown = [cells[row] for row in np.flatnonzero(places < 0)]
    if not unknown:
        return
    if len(unknown) > 1 and not polars_hangs():
        check_spelling(name, text_series(cells).unique(), "the store", text_series(index.ids), "item")
    if must_match:
        spaces = "" if (np.strings.find(index.ids, " ") >= 0).mean() > 0.05 else r"\s"  # few ids have one
        for cell in unknown:
            if (index.find(re.findall(f"[^{_SEPARATORS}{spaces}]+", cell)[:1]) >= 0).any():
                raise InputError(
                    f"There are several cells on a line of {name}, as in {cell[:60]!r}. "
                    "Give one id to a line, or add a header that names the column 'item'."
                )
        if len(unknown) == len(cells):
            raise InputError(
                f"Nothing in {name} is an item of the store: it has {unknown[0][:60]!r}, and the store's ids are like "
                f"{index.ids[0]!r}. Check what wrote it."
            )
    counts = f"{len(unknown):,} of {len(cells):,}"
    log.warning("Items in %s that the catalogue lacks: %s, such as %r.", name, counts, unknown[0][:60])
