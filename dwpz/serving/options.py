"""The options of a list, stated once for Python, the command line, job files and the HTTP service."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dwpz.errors import InputError

if TYPE_CHECKING:
    from dwpz.data.queries.filters import ItemList
    from dwpz.io.formats.tables import Source

Kind = Literal["lists", "similar", "together", "audience"]
_FOR_ITEMS = ("top", "allow", "deny", "where", "titles", "columns")
_FOR_AUDIENCES = (*_FOR_ITEMS, "exclude", "repeats")


@dataclass(frozen=True)
class ListOptions:
    """What a list may hold, and which columns it has. An item must pass every filter.

    Parameters
    ----------
    top : int
        The length of each list.
    allow, deny : path, data frame or list of ids
        Only these items, or none of them.
    where : str or list of str
        Conditions on the item table, such as "genres=Comedy" or "year>=1990".
    titles : bool
        Add the column `title`.
    columns : str or list of str
        Add these columns of the item table.
    exclude : path or data frame
        Pairs of user and item to leave out.
    repeats : bool
        Whether items that the user has had may appear. The default follows the fit.
    only_repeats : bool
        Only items that the user has had, with those that are due first.
    max_per : str, list of str or dict
        At most so many items with one value in a column, as in "brand=2" or {"brand": 2}.
    min_p_like : float
        Only items with at least this chance of a like.
    new_items : int
        How many places of each list are kept for new items.
    because : bool
        Add the column `because`: the user's own item that did most for the row.

    Examples
    --------
    >>> ListOptions(top=5, max_per="brand=2").quotas
    {'brand': 2}
    """

    top: int = 10
    allow: ItemList | None = None
    deny: ItemList | None = None
    where: str | Sequence[str] = ()
    titles: bool = False
    columns: str | Sequence[str] = ()
    exclude: Source | None = None
    repeats: bool | None = None
    only_repeats: bool = False
    max_per: str | Sequence[str] | Mapping[str, int] = ()
    min_p_like: float | None = None
    new_items: int = 0
    because: bool = False

    def __post_init__(self) -> None:
        check_count("top", self.top, 1)
        check_count("new_items", self.new_items, 0)
        for name in "titles", "repeats", "only_repeats", "because":
            self._require(name, bool | np.bool_, "true or false")
        for name in "allow", "deny", "exclude":
            self._require(name, Iterable | os.PathLike, "a file" + ("" if name == "exclude" else " or a list of ids"))
        self._require("min_p_like", Real, "a number from 0 to 1")
        if self.min_p_like is not None and not 0 <= self.min_p_like <= 1:
            raise InputError(f"min_p_like is {self.min_p_like!r}. Give a number from 0 to 1.")
        if self.new_items > self.top:
            raise InputError(f"{self.new_items} places for new items do not fit in a list of {self.top}.")
        if self.only_repeats and self.repeats is False:
            raise InputError("A list of only repeats cannot also leave repeats out. Give one of the two options.")
        if self.only_repeats and self.new_items:
            raise InputError("A list of only repeats has no places for new items. Give one of the two options.")
        _ = self.conditions, self.item_columns, self.quotas

    def _require(self, name: str, kind: Any, wanted: str) -> None:
        value = getattr(self, name)
        if not (value is None or isinstance(value, kind) or hasattr(value, "columns")):
            raise InputError(f"{name} is {value!r}. Give {wanted}.")

    @property
    def conditions(self) -> tuple[str, ...]:
        return _texts("where", self.where)

    @property
    def item_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_texts("columns", self.columns)))

    @property
    def quotas(self) -> dict[str, int]:
        """For each column, the most items that may share a value."""
        given = self.max_per
        texts = [f"{name}={most}" for name, most in given.items()] if isinstance(given, Mapping) else given
        quotas = {}
        for text in _texts("max_per", texts):
            name, _, most = (part.strip() for part in text.rpartition("="))
            if not (name and most.isdecimal() and len(most) < 10 and int(most)):
                raise InputError(f"Cannot read max_per {text!r}. Write a column and a count from 1, as in brand=2.")
            quotas[name] = int(most)
        return quotas

    def check_for(self, kind: Kind) -> None:
        """Refuse an option that would be ignored."""
        usable = _FOR_AUDIENCES if kind == "audience" else (*_FOR_ITEMS, "max_per")
        for field in fields(ListOptions) if kind != "lists" else ():
            value = getattr(self, field.name)
            if field.name not in usable and value is not None and (field.name in ("exclude", "repeats") or value):
                raise InputError(f"{field.name} does not apply to {kind}, whose options are {', '.join(usable)}.")


def check_count(name: str, count: object, least: int) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"{name} is {count!r}. Give a whole number of at least {least}.")


def _texts(name: str, given: Any) -> tuple[str, ...]:
    texts = () if given is None else tuple(given) if isinstance(given, list | tuple | set) else (given,)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{name} is {given!r}. Give a text or a list of texts.")
    return texts
