"""Business rules on what may be recommended."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dwpz.data.ids import positions, text_series
from dwpz.data.overlap import check_spelling
from dwpz.data.queries.conditions import meeting
from dwpz.data.snapshot import Column, Ids
from dwpz.errors import InputError
from dwpz.numerics.rows import Rows

if TYPE_CHECKING:
    from dwpz.io.formats.tables import Source

    ItemList = Source | Iterable[str | int]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exclusions:
    users: pl.Series  # sorted ids, stored or not
    items: Rows  # a row for each of them, then an empty one for everybody else


@dataclass(frozen=True)
class Rules:
    """Filters, resolved against one snapshot's items."""

    allowed: np.ndarray | None = None  # (items,) bool
    exclusions: Exclusions | None = None
    repeats: bool | None = None

    def excluded_for(self, users: np.ndarray, items: int) -> Rows:
        """A row of items for each of these user ids."""
        if self.exclusions is None:
            return Rows.empty(len(users), items)
        rows = positions(self.exclusions.users, users)
        return self.exclusions.items.take(np.where(rows < 0, len(self.exclusions.users), rows))


@dataclass(frozen=True)
class Filters:
    """Filters as a user gives them. An item must pass them all."""

    allow: ItemList | None = None
    deny: ItemList | None = None
    exclude: Source | None = None  # pairs of user and item
    where: str | Sequence[str] = ()
    repeats: bool | None = None  # whether seen items may appear; None follows the fit's setting

    def resolve(self, ids: Ids, columns: Sequence[Column]) -> Rules:
        conditions = [self.where] if isinstance(self.where, str) else self.where
        # A title may be given as results show it, with its year, or without.
        columns = [replace(c, values=c.values + "|" + ids.titles) if c.name == "title" else c for c in columns]
        masks = [meeting(condition, columns) for condition in conditions]
        if self.allow is not None:
            masks.append(_listed(self.allow, ids, "allow list"))
        if self.deny is not None:
            masks.append(~_listed(self.deny, ids, "deny list"))
        allowed = np.logical_and.reduce(masks) if masks else None
        if allowed is not None and not allowed.any():
            log.warning("No item passes all the filters, so every list is empty.")
        return Rules(allowed, None if self.exclude is None else _exclusions(self.exclude, ids), self.repeats)


def _listed(items: ItemList, ids: Ids, role: str) -> np.ndarray:
    from dwpz.data.queries.pairs import read_ids

    places = _places(read_ids(items), ids, role)
    return np.bincount(places[places >= 0], minlength=len(ids.items)) > 0


def _exclusions(source: Source, ids: Ids) -> Exclusions:
    from dwpz.data.queries.pairs import read_pairs

    pairs = read_pairs(source).unique(maintain_order=True)
    users, items = pairs["user"].unique().sort(), _places(pairs["item"], ids, "exclusions")
    check_spelling("the exclusions", users, "the store", text_series(ids.users), "user")
    rows, known = positions(users, pairs["user"]), items >= 0
    shape = len(users) + 1, len(ids.items)
    return Exclusions(users, Rows.from_entries(rows[known], items[known], np.ones(known.sum()), shape))


def _places(items: pl.Series, ids: Ids, role: str) -> np.ndarray:
    places = positions(ids.items, items)
    if len(unknown := items.filter(places < 0)):
        # A rule that is misread would let barred items through, so a notice is not enough.
        check_spelling(f"the {role}", items.unique(), "the store", text_series(ids.items), "item")
        if (positions(ids.items, unknown.str.extract(r"^([^,;\t]+)[,;\t]").drop_nulls()) >= 0).sum() > len(items) / 2:
            raise InputError(
                f"The {role} has several cells on a line, as in {unknown[0][:60]!r}. "
                "Give one id to a line, or add a header that names the column 'item'."
            )
        counts = f"{len(unknown):,} of {len(items):,}"
        log.warning("Items in the %s that the catalogue lacks: %s, such as %r.", role, counts, unknown[0])
    return places
