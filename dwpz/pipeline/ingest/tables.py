"""A log's item tables and users tables, and what follows from them: the catalogue, attributes and embedded texts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from dwpz.data.attributes import attributes_of
from dwpz.data.descriptions import DELISTED, LISTED, Descriptions, Remarks, filled
from dwpz.data.ids import Texts, keys_of, positions, sorted_union, text_array, text_series
from dwpz.data.items.describe import Described
from dwpz.data.log import Catalogue, KeyRange
from dwpz.io import limits
from dwpz.io.table import listed
from dwpz.store.events.layout import Embedded, Layout, Tables, partitions_for
from dwpz.store.events.reader import read_table
from dwpz.store.parts import save_part
from dwpz.store.store import Store

log = logging.getLogger(__name__)

_REMOVABLE = 14  # each night may bring a whole table, so older ones are merged for good
_USERS_IN_A_PART = 10_000
_WHOLE = 0.8  # tables that list this share of the items are the whole catalogue


def descriptions_of(described: Described) -> Descriptions:
    """Only the rows that the tables speak of."""
    ids, remarks = text_array(described.ids), Remarks.of(described.remarks)
    in_table = np.zeros(len(ids), bool) if described.listed is None else described.listed
    table = Descriptions(ids, described.titles, (in_table * LISTED).astype(np.int8), described.columns, remarks)
    spoken_of = in_table | described.ids.is_in(described.remarks["item"].implode()).to_numpy()
    spoken_of = reduce(np.logical_or, (filled(column.values) for column in table.columns), spoken_of)
    return table if spoken_of.all() else table.at(ids[spoken_of])


def with_dropped_items(table: Descriptions, known: Texts, stored: Descriptions, append: bool) -> Descriptions:
    """Marks the `known` items that a whole catalogue leaves out. A table of a few new or changed items drops none."""
    ids = text_array(sorted_union(table.ids, known))
    tonight, before = (replace(each, columns=()).at(ids).listing for each in (table, stored))
    present, was_listed = tonight == LISTED, before == LISTED
    if not present.any():
        return table
    if present.mean() >= _WHOLE:
        dropped = ~present
    elif not append or present[was_listed].sum() >= _WHOLE * was_listed.sum():
        dropped = ~present & (before != 0)
    else:
        return table
    if not append and (unlisted := ~present & ~dropped).any():
        log.warning(
            "%s item(s) are in no item table, which lists too few to be the whole catalogue, so they may still be "
            "recommended (--allow FILE limits lists to a file's items): %s",
            f"{unlisted.sum():,}",
            listed(text_series(ids[unlisted]), 3),
        )
    if (newly := dropped & (before != DELISTED)).any():
        names = listed(text_series(ids[newly]), 3)
        log.warning(
            "%s item(s) are not in the item table, so they will not be recommended: %s", f"{newly.sum():,}", names
        )
    if not dropped.any():
        return table
    kept = dropped | (positions(table.ids, ids) >= 0)
    return replace(table.at(ids[kept]), listing=np.where(dropped, DELISTED, tonight).astype(np.int8)[kept])


def stored_kinds(store: Store, tables: Tables) -> dict[str, str]:
    return {column.name: column.kind for column in read_table(store, tables.merged).columns}


def saved_table(store: Store, night: int, table: Descriptions | None) -> Tables:
    if table is None:
        return Tables()
    path = save_part(store, "table", table)
    return Tables(((night, path),), path)


def joined_tables(store: Store, earlier: Tables, later: Tables) -> Tables:
    if not earlier.merged or not later.merged:
        return earlier if earlier.merged else later
    nightly = (*earlier.nightly, *later.nightly)
    while len(nightly) > _REMOVABLE + 1:
        nightly = ((0, _merged(store, [path for _, path in nightly[:2]])), *nightly[2:])
    return Tables(nightly, _merged(store, [earlier.merged, later.merged]))


def tables_of(store: Store, nightly: Sequence[tuple[int, str]]) -> Tables:
    return Tables(tuple(nightly), _merged(store, [path for _, path in nightly]) if nightly else None)


def _merged(store: Store, paths: list[str]) -> str:
    if len(set(paths)) == 1:
        return paths[0]
    return save_part(store, "table", reduce(Descriptions.overlaid, (read_table(store, path) for path in paths)))


def saved_catalogue(store: Store, with_events: np.ndarray, tables: Tables) -> tuple[str, int]:
    """The path and size of the catalogue of these items and of those in the tables."""
    table = read_table(store, tables.merged, columns=False)
    ids = text_array(sorted_union(with_events, table.ids))
    limits.refuse_above(limits.ITEMS, len(ids), "items", "The data", "Split it between stores.")
    table = table.at(ids)
    return save_part(store, "items", Catalogue(ids, table.titles, keys_of(ids), table.listing != DELISTED)), len(ids)


def with_user_tables(store: Store, layout: Layout, tables: Tables) -> Layout:
    if tables.merged == layout.user_tables.merged:
        return replace(layout, user_tables=tables)
    names, attributes = attributes_of(read_table(store, tables.merged))
    count = partitions_for(len(attributes.rows), _USERS_IN_A_PART) if tables.merged else 0
    paths = tuple(save_part(store, "users", attributes.within(KeyRange.part(index, count))) for index in range(count))
    return replace(layout, user_tables=tables, attribute_names=names, attributes=paths)


def embedded(store: Store, layout: Layout, earlier: Embedded | None) -> Layout:
    """With the vectors of its item table, if it names a model. Texts that `earlier` had are not embedded again."""
    if layout.embedded is None or layout.embedded.model == "none":
        return replace(layout, embedded=None)
    if layout.embedded.table == layout.item_tables.merged:
        return layout
    model, table = layout.embedded.model, read_table(store, layout.item_tables.merged)
    if not len(table.ids):
        return replace(layout, embedded=Embedded(model))
    from dwpz.pipeline.ingest.embedding import saved_vectors

    known = earlier.path if earlier and earlier.model == model else None
    return replace(
        layout, embedded=Embedded(model, saved_vectors(store, model, table, known), layout.item_tables.merged)
    )
