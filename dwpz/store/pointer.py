"""The one file that says what a store serves and what its next fit starts from."""

from dataclasses import dataclass, replace
from typing import Any

from dwpz.store.lock import writing
from dwpz.store.store import POINTER, RUNS, Store


@dataclass(frozen=True)
class Pending:
    """A night that no published run has seen, with the ids of the snapshots that it takes to undo it."""

    night: int
    before: str | None
    after: str
    own: str  # that night alone
    admitted: bool = False  # the user has vouched for it


@dataclass(frozen=True)
class Refused:
    """A night that was set aside."""

    night: int
    own: str
    reason: str


@dataclass(frozen=True)
class Pointer:
    run: str | None = None  # what is served
    history: tuple[str, ...] = ()  # runs that have been published, oldest first; gc may have removed some
    snapshot: str | None = None  # the latest data
    nights: int = 0  # how many there have been, so that no number is used twice
    pending: tuple[Pending, ...] = ()  # oldest first
    refused: tuple[Refused, ...] = ()
    vouched: str | None = None  # the data as `admit` or `drop` left it, until a run is published
    has_forgotten: bool = False  # so that a lost list of forgotten users is an error, not an empty list

    @property
    def snapshots(self) -> set[str]:
        """Those that are needed whichever runs are kept."""
        undoing = (one for each in self.pending for one in (each.before, each.after, each.own))
        return set(filter(None, (self.snapshot, self.vouched, *undoing, *(each.own for each in self.refused))))


def read_pointer(store: Store) -> Pointer:
    """A lost pointer is an error. Taken for a new store, it would let an append start afresh and gc remove the rest."""
    return Pointer() if is_new(store) else store.read(POINTER, Pointer)


def is_new(store: Store) -> bool:
    return not (store.has(POINTER) or store.children(RUNS))


def move_pointer(store: Store, **changes: Any) -> None:
    """The caller has flushed whatever the pointer will name."""
    with writing(store):
        store.write(POINTER, replace(read_pointer(store), **changes), durable=True)
