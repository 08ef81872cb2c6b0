"""Adds rows to a grouped table, so that none is lost or counted twice without a word."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from dwpz.data.grouped.labels import check_classes
from dwpz.data.grouped.reading import MOST_ROWS, MOST_SETS
from dwpz.data.grouped.table import GroupedTable, joined
from dwpz.data.ids import text_array, text_series
from dwpz.io import limits
from dwpz.io.table import listed
from dwpz.models.labelled.repeats import earlier_twins, twins_are_copies
from dwpz.numerics.draws import draw

log = logging.getLogger(__name__)


def appended(stored: GroupedTable, more: GroupedTable) -> GroupedTable:
    """A row with a stored id replaces that row. Rows without ids are numbered on from the stored ones."""
    old, new, kept = stored.digests(), more.digests(), np.ones(len(stored), bool)
    if stored.roles.id:
        kept = ~text_series(stored.row_ids).is_in(text_series(more.row_ids).implode()).to_numpy()
        added, known = np.ones(len(more), bool), np.isin(more.row_ids.tolist(), stored.row_ids[~kept].tolist())
        had, corrected = int(known.sum()), int(np.count_nonzero(old[~kept] != new[known]))
    else:
        added = ~_repeated(stored, more, old, new)
        numbers = pl.Series(int(stored.row_ids[-1]) + np.cumsum(added))
        more = replace(more, row_ids=text_array(numbers.cast(pl.String)))
        had, corrected = int(np.count_nonzero(~added)), 0
    counts = (f"{count:,}" for count in (len(more) - had, corrected, had - corrected))
    log.info("%s row(s) are new, %s correct a stored row, and %s were stored already", *counts)

    table = replace(joined([(stored, kept), (more, added)]), roles=more.roles)
    limits.refuse_above(MOST_ROWS, len(table), "rows", "With these, the table", "Ingest a sample.")
    limits.refuse_above(MOST_SETS, len(table.set_names), "sets", "With these, the table", "Join small sets.")
    if unseen := [name for name in table.classes if name not in stored.classes]:
        check_classes(text_series(table.classes), "with these, the table")
        log.warning(
            "These labels are new, and become classes: %s. The table had %s.", listed(unseen), listed(stored.classes)
        )
    return table


def _repeated(stored: GroupedTable, more: GroupedTable, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Which of the new rows, that have no ids, are stored already. In a survey, equal rows may be different people."""
    if np.array_equal(old[-len(new) :], new):  # the last rows, sent again
        return np.ones(len(new), bool)
    in_place = np.isin(draw(0, "row", new, earlier_twins(more.sets)), draw(0, "row", old, earlier_twins(stored.sets)))
    if in_place.sum() == np.isin(stored.set_names.tolist(), more.set_names.tolist())[stored.sets].sum():
        return in_place  # a longer export of these sets
    known = np.isin(draw(0, "row", new, earlier_twins(new)), draw(0, "row", old, earlier_twins(old)))
    if not known.any() or twins_are_copies(stored.features.values, np.unique(old, return_index=True)[1]):
        return known
    log.warning(
        "%s row(s) are equal to stored ones, and are added as further cases. If they are the same cases, ingest the "
        "whole table again without --append. With --id-column, they could be told apart.",
        f"{known.sum():,}",
    )
    return np.zeros(len(new), bool)
