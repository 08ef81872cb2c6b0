"""Picks a list's items from a longer ranking, under quotas and with places kept for new items. No score changes."""

from collections import Counter

import numpy as np

from dwpz.data.queries.item_index import ItemIndex
from dwpz.numerics.rows import Rows
from dwpz.serving.tables import ranks


class Quotas:
    """At most so many items of a list may share a value. Each entry of a list is a value, and a gap is none."""

    def __init__(self, index: ItemIndex, limits: dict[str, int]) -> None:
        self._columns = [(index.groups(name), most) for name, most in limits.items()]

    def __bool__(self) -> bool:
        return bool(self._columns)

    def longest_list(self, allowed: np.ndarray | None, top: int) -> int:
        """No list can be longer, so nobody need look for more."""
        for groups, most in self._columns:
            counts: Counter[int] = Counter()
            room = 0
            for item in range(len(groups)) if allowed is None else np.flatnonzero(allowed).tolist():
                counts.update(first := groups[item][:1])
                if (room := room + (not first or counts[first[0]] <= most)) >= top:
                    break
            top = min(top, room)
        return top

    def pick(self, ranked: Rows, top: int, taken: Rows | None = None) -> np.ndarray:
        """A mask of the best entries of each row that fit, beside the other items that the row has already `taken`."""
        room = top - (0 if taken is None else taken.lengths) + np.zeros(len(ranked), np.int64)
        if not self:
            return ranks(ranked.lengths) <= room[ranked.owners]
        picked = np.zeros(len(ranked.columns), bool)
        for row, left in enumerate(room.tolist()):
            counts: Counter[tuple[int, int]] = Counter()
            for item in () if taken is None else taken.columns[taken.span(row)].tolist():
                counts.update(self._values(item))
            span = ranked.span(row)
            for entry, item in enumerate(ranked.columns[span].tolist(), span.start):
                if left <= 0:
                    break
                values = self._values(item)
                if all(counts[value] < self._columns[value[0]][1] for value in values):
                    counts.update(values)
                    picked[entry], left = True, left - 1
        return picked

    def _values(self, item: int) -> list[tuple[int, int]]:
        return [(column, value) for column, (groups, _) in enumerate(self._columns) for value in groups[item]]
