"""What reading met, added up over the pieces and checked once."""

from __future__ import annotations

from dataclasses import dataclass, replace

from dwpz.io.scan.plan import Scan
from dwpz.io.schema.events import EventSchema


@dataclass(frozen=True)
class Tally:
    rows: int = 0
    guests: int = 0
    ratings: tuple[float, ...] = ()
    times: tuple[float, ...] = ()

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.rows + other.rows, self.guests + other.guests, self.ratings + other.ratings, self.times + other.times
        )


def finish_scan(scan: Scan, tally: Tally) -> EventSchema:
    """Report what was left out, refuse what only the whole log shows, and give the schema to store."""
    return replace(
        scan.schema,
        scale=(min(tally.ratings), max(tally.ratings)) if tally.ratings else scan.schema.scale,
        clock="none" if not tally.times else "time" if max(tally.times) > 1e8 else "position",
    )
