"""Which item each row of a history names: by id, or by title and year as film and book sites export them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from dwpz.data.ids import find_ids
from dwpz.data.items.columns import as_numbers
from dwpz.data.items.matching import match_titles
from dwpz.data.items.titles import match_key, split_year
from dwpz.data.log import Catalogue, Column
from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.ids import respelled
from dwpz.io.schema.choosing import Roles
from dwpz.io.schema.doubts import count_rows
from dwpz.io.schema.events import EventSchema
from dwpz.io.table import Table, listed

_SAMPLE = 2_000


@dataclass(frozen=True)
class ItemFinder:
    catalogue: Catalogue
    columns: Sequence[Column]
    schema: EventSchema

    def name_roles(self, table: Table, roles: Roles) -> None:
        """Add the columns that hold the item's id, title and year, as far as there are any."""
        free = [column for column in table.columns if column not in roles.values()]
        own = [column for column in free if names.plain(column) == names.plain(self.schema.roles.get("item", "item"))]
        ids = [*own, *names.all_matching(free, names.ITEM + names.PLAIN_ID)]
        head = table.head(_SAMPLE)
        roles["item"] = max(ids, key=lambda column: (self._by_id(head, column) >= 0).sum(), default=None)
        roles["year"] = next(iter(names.all_matching(free, names.YEAR + names.RELEASE)), None)
        roles["title"] = next(iter(names.matching(free, names.TITLE)), None)
        is_sure = names.plain(roles["item"] or "") in names.ITEM[0]
        words = [column for column in free if column != roles["item"] and _holds_words(head.frame[column])]
        if not roles["title"] and words and not is_sure:  # a site may call it anything, such as nameEng
            matches = {column: (self._by_title(head, roles | {"title": column}) >= 0).sum() for column in words}
            best = max(words, key=matches.__getitem__)
            roles["title"] = best if matches[best] > len(head) / 10 else None
        if not (roles["item"] or roles["title"]):
            raise InputError(f"{table.name} needs a column 'item' or 'title', but has {listed(table.columns)}.")
        column = roles["item"]
        is_confirmed = roles["title"] and (self.catalogue.titles != "").any()
        is_doubtful = words and not is_confirmed and names.matching([column or ""], names.PLAIN_ID)
        if column and is_doubtful and count_rows(head.frame[column]):
            raise InputError(
                f"{table.name}: column {column!r} may only number the rows, and no other column holds titles that "
                "the store knows. Name it 'item' if it holds the store's ids, or add a column 'title'."
            )

    def find(self, table: Table, roles: Roles) -> tuple[np.ndarray, bool]:
        """Each row's item or -1, and whether titles found them."""
        by_id = self._by_id(table, item) if (item := roles.get("item")) else np.full(len(table), -1)
        if (title := roles.get("title")) and len(rows := np.flatnonzero(by_id >= 0)[:_SAMPLE]):
            # A site's own ids, or the numbers of its rows, may coincide with the store's ids.
            theirs, ours = table.frame[title].gather(rows).fill_null(""), self.catalogue.titles[by_id[rows]]
            theirs, ours = (match_key(split_year(titles)[0]) for titles in (theirs, ours))
            if ((theirs == ours) | (ours == "") | (theirs == "")).sum() < len(ours) / 2:
                by_id[:] = -1
        if (by_id >= 0).sum() > len(table) / 2:
            return by_id, False
        by_title = self._by_title(table, roles)
        return (by_title, True) if (by_title >= 0).sum() > (by_id >= 0).sum() else (by_id, False)

    def _by_id(self, table: Table, column: str) -> np.ndarray:
        return find_ids(
            self.catalogue.ids, respelled(table.frame[column].fill_null(""), "written", self.schema.item_case)
        )

    def _by_title(self, table: Table, roles: Roles) -> np.ndarray:
        """Sites give a local and an original title, and the year of a work and of its edition."""
        titles = [roles.get("title") or roles["item"] or "", *names.matching(table.columns, names.TITLE[-1:])]
        year = roles.get("year")
        dates = (names.all_matching(table.columns, names.YEAR) or [year]) if year else []
        asked = table.frame.select(pl.nth([table.columns.index(column) for column in dict.fromkeys([*titles, *dates])]))
        distinct = asked.unique()
        years = [_years(distinct[column]) for column in dates] or [pl.Series([None] * len(distinct), dtype=pl.Float64)]
        items = np.full(len(distinct), -1)
        for title, years_of in product(titles, years):
            items = np.where(items >= 0, items, match_titles(self.catalogue, self.columns, distinct[title], years_of))
        found = distinct.with_columns(pl.Series("\0item", items))
        return asked.join(found, on=asked.columns, how="left", nulls_equal=True, maintain_order="left")[
            :, -1
        ].to_numpy()


def _years(cells: pl.Series) -> pl.Series:
    written = cells.str.extract(r"\b([12][0-9]{3})\b").cast(pl.Float64, strict=False)
    return written.fill_null(as_numbers(cells, False, serials=True).floor().replace(0.0, None))


def _holds_words(cells: pl.Series) -> bool:
    return cells.str.contains(r"\p{L}{2}").sum() > len(cells) / 2 and cells.n_unique() > min(len(cells) / 2, 20)
