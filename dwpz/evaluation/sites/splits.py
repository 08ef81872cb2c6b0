"""Which rows of a grouped table are hidden. The choice depends on ids and the seed, never on labels."""

import logging
from collections.abc import Iterator

import numpy as np

from dwpz.data.grouped.table import GroupedTable
from dwpz.data.ids import keys_of
from dwpz.evaluation.splits import fifth, places
from dwpz.numerics.draws import draw

log = logging.getLogger(__name__)

FEW_ROWS, _TURNS = 20, 4


def units_of(table: GroupedTable) -> np.ndarray:
    """(rows,) the key of each row's group. Without groups, each row is its own."""
    return table.groups if len(table.groups) else keys_of(table.row_ids)


def turns_of(
    table: GroupedTable, units: np.ndarray, protocol: str, targets: np.ndarray, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each turn, the rows that are hidden and those of them that are scored. No set is scored twice.

    `warm` hides about a fifth of each set in the mask `targets`. In `few`, some of those sets keep about twenty rows
    while all others keep theirs, in up to four turns.
    """
    before, keys, sizes = _rows_before_group(table.sets, units, seed), keys_of(table.set_names), table.sizes
    spare = (before >= ((sizes - fifth(sizes, keys, seed))[table.sets] if protocol == "warm" else FEW_ROWS)) & targets[
        table.sets
    ]
    sets, turns = np.unique(table.sets[spare]), 1 if protocol == "warm" else _TURNS
    sets = sets[np.argsort(draw(seed, "few sets", keys[sets]), kind="stable")]
    for turn in range(min(turns, len(sets))):
        scored = spare & np.isin(table.sets, sets[turn::turns])
        hidden = np.isin(units, units[scored])  # a patient who is tested at one site is not learned from at another
        if elsewhere := np.count_nonzero(hidden & ~scored):
            log.info(
                "%s more rows are hidden because their group is tested in another set. "
                "If each set numbers its groups from 1, ingest ids that differ between sets.",
                f"{elsewhere:,}",
            )
        if not hidden.all():
            yield hidden, scored


def _rows_before_group(sets: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """Shuffle the groups; for each row, count its set's rows in the groups that come before its own."""
    numbers = np.unique(units, return_inverse=True)[1]
    cells = np.unique(sets * np.int64(len(sets)) + numbers, return_inverse=True)[1]
    before = np.full(cells.max() + 1, len(sets))
    np.minimum.at(before, cells, places(sets, draw(seed, "evaluation", units)))
    return before[cells]
