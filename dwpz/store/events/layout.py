"""What a snapshot records about an event log: its nights, and the parts that hold them."""

from dataclasses import astuple, dataclass, field
from typing import Any, Literal

from dwpz.data.events.counts import Counts
from dwpz.data.log import KeyRange
from dwpz.io.schema.events import EventSchema

Mode = Literal["append", "replace"]
# What equal rows in two exports are, where nothing tells: the same events sent again, or further ones.
Overlap = Literal["skip", "add"]
PARTITION_EVENTS = 500_000


def partitions_for(rows: int, most_in_one: int | None = None) -> int:
    """The smallest power of two that is enough."""
    return 1 << (max(rows - 1, 0) // (most_in_one or PARTITION_EVENTS)).bit_length()


@dataclass(frozen=True)
class Night:
    """One ingest."""

    number: int
    mode: Mode
    rows: int  # the events that it delivered
    digest: int  # of those, to know the same file again
    arrived: str = ""  # ISO 8601, UTC
    source: str = ""
    new: int = 0  # these three add up to `rows`
    had: int = 0
    corrected: int = 0
    rewritten: float = 0.0  # the share of the stored events that it changed or dropped
    replaced: str | None = None  # the snapshot that it replaced, if any
    migrated: bool = False  # it has one row for each user and item, however many events they stand for
    batches: tuple[str, ...] = ()  # if migrated, the digests of the files behind it
    apart: bool = False  # its rows add to equal rows of other nights, rather than repeat them


@dataclass(frozen=True)
class SegmentEntry:
    """One segment, and what a reader needs in order to skip it."""

    path: str | None = None  # None if no user in its range has a row
    rows: int = 0
    times: tuple[float, float] | None = None  # of the rows that have one
    values: tuple[float, float] | None = None
    untimed: bool = False
    has_ids: bool = False
    fractional: tuple[str, ...] = ()  # which of "times" and "values" are not all whole numbers


@dataclass(frozen=True)
class Layer:
    """The rows of some consecutive nights. Segment i holds the users in `KeyRange.part(i, len(segments))`."""

    segments: tuple[SegmentEntry, ...]
    first: int
    last: int

    @property
    def rows(self) -> int:
        return sum(segment.rows for segment in self.segments)

    def within(self, keys: KeyRange) -> list[SegmentEntry]:
        return [self.segments[index] for index in keys.parts(len(self.segments)) if self.segments[index].path]


@dataclass(frozen=True)
class Tables:
    """The item tables, or the users tables, of a log."""

    nightly: tuple[tuple[int, str], ...] = ()  # each night's number and table, oldest first; night 0 is for good
    merged: str | None = None


@dataclass(frozen=True)
class Embedded:
    model: str
    path: str | None = None
    table: str | None = None  # the merged item table whose texts these are


@dataclass(frozen=True)
class Layout:
    schema: EventSchema
    nights: tuple[Night, ...]
    catalogue: str
    items: int
    layers: tuple[Layer, ...] = ()
    counts: Counts = field(default_factory=Counts)
    users: int = 0
    item_tables: Tables = field(default_factory=Tables)
    user_tables: Tables = field(default_factory=Tables)
    attribute_names: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # one part for each of so many equal ranges of keys
    embedded: Embedded | None = None
    overlap: Overlap | None = None

    @property
    def segments(self) -> list[SegmentEntry]:
        return [segment for layer in self.layers for segment in layer.segments if segment.path]

    @property
    def rows(self) -> int:
        """With the rows that repeat or were corrected, unlike `counts.events`."""
        return sum(layer.rows for layer in self.layers)

    @property
    def embedded_model(self) -> str | None:
        return self.embedded.model if self.embedded else None

    @property
    def content(self) -> list[Any]:
        """Equal for logs that every model reads alike, however they were split into nights."""
        meaning = [self.schema.feedback, self.schema.clock, [astuple(kind) for kind in self.schema.event_types]]
        tables = [self.item_tables.merged, self.user_tables.merged, self.embedded_model]
        return [self.counts.content, self.catalogue, *meaning, *tables]

    @property
    def parts(self) -> tuple[str, ...]:
        tables = self.item_tables, self.user_tables
        paths = {self.catalogue, *self.attributes, *(segment.path for segment in self.segments)}
        paths |= {each.merged for each in tables} | {path for each in tables for _, path in each.nightly}
        return tuple(sorted(filter(None, paths | {self.embedded.path if self.embedded else None})))
