"""The first half of the shuffle: each piece of the input is cut by user into buckets, which wait in the store."""

import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Annotated, Any

import numpy as np
import polars as pl

from dwpz.data.events.frames import digest_of, key_column, keyed, labels_of
from dwpz.data.events.rows import Labels
from dwpz.data.ids import sorted_union, text_array
from dwpz.data.log import KeyRange, part_of
from dwpz.errors import StoreError
from dwpz.io import limits
from dwpz.io.scan.tally import ScanTally
from dwpz.numerics.declarations import Array
from dwpz.store.events.layout import partitions_for
from dwpz.store.store import Store

Batches = Iterable[tuple[pl.DataFrame, ScanTally]]
BUCKET_ROWS = 1_000_000
_CHUNK_ROWS = 500_000  # smaller batches are joined, so that files are few
_SAMPLED_USERS = 50_000
_BUSY_USERS = 200


@dataclass(frozen=True)
class StagedBucket:
    path: str
    checksum: int


@dataclass(frozen=True)
class Staged:
    """What some pieces held. Bucket i of a chunk has the users in `KeyRange.part(i, len(chunk))`."""

    chunks: tuple[tuple[StagedBucket, ...], ...]
    items: Annotated[np.ndarray, Array("items", "text", "The items that the staged rows name, sorted.")]
    some_users: Labels
    busy_users: dict[str, int]  # their rows at the least, so that no robot gets as far as filling a task's memory
    rows: int
    forgotten_rows: int
    digest: int
    tally: ScanTally

    def buckets(self, keys: KeyRange) -> list[StagedBucket]:
        return [chunk[index] for chunk in self.chunks for index in keys.parts(len(chunk))]


def combined(name: str, *parts: Staged) -> Staged:
    items = sorted_union([], *(part.items for part in parts))
    limits.refuse_above(limits.ITEMS, len(items), "items", name, "Check that the column holds ids, or split the data.")
    rows = sum(part.rows for part in parts)
    limits.refuse_above(limits.RATINGS, rows, "events", name, "Ingest the most recent ones.")
    busy: Counter[str] = sum((Counter(part.busy_users) for part in parts), Counter())
    for user, count in busy.most_common(1):
        refuse_busy_user(user, count)
    return Staged(
        tuple(chunk for part in parts for chunk in part.chunks),
        text_array(items),
        Labels.union([part.some_users for part in parts]).take(slice(_SAMPLED_USERS)),
        dict(busy.most_common(_BUSY_USERS)),
        rows,
        sum(part.forgotten_rows for part in parts),
        sum(part.digest for part in parts) % 2**64,
        reduce(add, (part.tally for part in parts), ScanTally()),
    )


@dataclass
class Staging:
    """Holds rows in memory while there is `room`, which only an ingest that stays in one process has."""

    store: Store
    folder: str
    name: str  # of the input
    expected_rows: int
    forgotten: np.ndarray
    room: int = 0
    held: dict[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def is_kept(self) -> bool:
        """Whether all rows are in the store, where a later ingest can find them."""
        return not self.room and not self.held

    def stage(self, read: Callable[[Any], Batches], numbered_piece: tuple[int, Any]) -> Staged:
        """A piece that an interrupted ingest of the same files had finished is not read again."""
        number, piece = numbered_piece
        receipt, is_kept = f"{self.folder}/pieces/{number}", self.is_kept
        if is_kept and self.store.intact(receipt) and self._is_whole(earlier := self.store.read(receipt, Staged)):
            return earlier
        staged, frames, tally = combined(self.name), [], ScanTally()
        for frame, more in read(piece):
            frames.append(frame)
            tally += more
            if sum(map(len, frames)) >= _CHUNK_ROWS:
                staged, frames, tally = self._with_chunk(staged, number, frames, tally), [], ScanTally()
        staged = self._with_chunk(staged, number, frames, tally) if frames else staged
        if is_kept:
            self.store.write(receipt, staged)
        return staged

    def load(self, buckets: Iterable[StagedBucket], keys: KeyRange) -> pl.DataFrame:
        """The staged rows of a range of users, as `keyed` gives them."""
        frames = []
        for bucket in buckets:
            frame = self._get(bucket)
            if frame is None:
                raise StoreError(f"{bucket.path} is missing or damaged in {self.store.location}. Ingest again.")
            frames.append(within(frame, keys))
        return pl.concat(frames, how="diagonal", rechunk=True)

    def _with_chunk(self, staged: Staged, piece: int, frames: list[pl.DataFrame], tally: ScanTally) -> Staged:
        events = keyed(pl.concat(frames, rechunk=True).drop_nulls("user"))
        digest, offered = digest_of(events), len(events)
        if len(self.forgotten):
            events = events.filter(~np.isin(key_column(events, "user"), self.forgotten))
        # An estimate may be far too low, as for a file that is packed very tightly.
        count = partitions_for(max(self.expected_rows, 2 * staged.rows), BUCKET_ROWS)
        chunks = (self._put(f"{self.folder}/rows/{piece}-{len(staged.chunks)}", events, count),) if len(events) else ()
        items, users = text_array(events["item"].unique()), _some_users(events)
        chunk = Staged(chunks, items, *users, len(events), offered - len(events), digest, tally)
        return combined(self.name, staged, chunk)

    def _put(self, name: str, events: pl.DataFrame, count: int) -> tuple[StagedBucket, ...]:
        events = events.select(c.name for c in events if c.name not in ("item", "event_id") and c.count())
        places = part_of(key_column(events, "user"), count)
        self.room = max(self.room - len(events), 0)
        buckets, files = [], {}
        for index, frame in enumerate(_split(events, places, count)):
            path = f"{name}-{index}.arrow"
            if self.room:
                self.held[path] = frame
            else:
                # The oldest level writes only the text of these rows, rather than whole buffers that they share.
                frame.write_ipc(packed := io.BytesIO(), compression="lz4", compat_level=pl.CompatLevel.oldest())
                files[path] = packed.getvalue()
            buckets.append(StagedBucket(path, zlib.crc32(files.get(path, b""))))
        if files and not self.store.files.children(""):  # a first input has proved larger than it looked
            Store.create(self.store)
        self.store.files.put(files)
        return tuple(buckets)

    def _get(self, bucket: StagedBucket) -> pl.DataFrame | None:
        if bucket.path in self.held:
            return self.held[bucket.path]
        [content] = self.store.files.get([bucket.path])
        return pl.read_ipc(io.BytesIO(content)) if content and zlib.crc32(content) == bucket.checksum else None

    def _is_whole(self, staged: Staged) -> bool:
        return all(self._get(bucket) is not None for bucket in staged.buckets(KeyRange()))


def _some_users(events: pl.DataFrame) -> tuple[Labels, dict[str, int]]:
    """Those with the lowest keys, and those with the most rows."""
    if not len(events):
        return Labels.union([]), {}
    users = events.group_by("user_key").agg(pl.col("user").first(), pl.len())
    busy = users.top_k(_BUSY_USERS, by="len").select("user", "len")
    return labels_of(users.bottom_k(_SAMPLED_USERS, by="user_key"), "user"), dict(busy.iter_rows())


def within(events: pl.DataFrame, keys: KeyRange) -> pl.DataFrame:
    users = key_column(events, "user")
    return events.filter((users >= np.uint64(keys.first)) & (users <= np.uint64(keys.last)))


def _split(events: pl.DataFrame, places: np.ndarray, count: int) -> list[pl.DataFrame]:
    if count == 1:
        return [events]
    ordered, sizes = events[np.argsort(places.astype(np.uint16), kind="stable")], np.bincount(places, minlength=count)
    return [ordered.slice(start, size) for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True)]


def refuse_busy_user(user: str, events: int) -> None:
    remedy = "Remove this user: it is likely a robot or a shared id."
    limits.refuse_above(limits.RATINGS_PER_USER, events, "events", f"User {user!r}", remedy)
