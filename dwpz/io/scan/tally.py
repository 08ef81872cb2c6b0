"""What reading met. Tallies add up over the pieces, in any order, and hold only JSON values."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

Place = tuple[str, int, int]  # a file, the start of a span of it, and a row counted from there


@dataclass(frozen=True)
class ScanTally:
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # by topic, such as each rating's or each type's
    firsts: dict[str, Place] = field(default_factory=dict)  # where to find an example of something counted
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # the least and the most
    bad_rows: tuple[tuple[str, int, int, str, str], ...] = ()  # a place, what is wrong, and the row's text

    def __add__(self, other: ScanTally) -> ScanTally:
        counts = {topic: dict(self.of(topic) + other.of(topic)) for topic in self.counts.keys() | other.counts.keys()}
        firsts = self.firsts | {key: min(place, self.firsts.get(key, place)) for key, place in other.firsts.items()}
        ranges = self.ranges | {
            key: (min(both := (*span, *self.ranges.get(key, span))), max(both)) for key, span in other.ranges.items()
        }
        return ScanTally(counts, firsts, ranges, self.bad_rows + other.bad_rows)

    def of(self, topic: str) -> Counter[str]:
        return Counter(self.counts.get(topic, {}))

    def row(self, place: Place) -> int:
        """Counted from the top of the file, now that the lengths of all its spans are known."""
        file, start, row = place
        return row + sum(rows for at, rows in self.counts.get(f"rows of {file}", {}).items() if int(at) < start)

    def first(self, key: str) -> str:
        return f"{self.firsts[key][0]}, row {self.row(self.firsts[key]):,}"
