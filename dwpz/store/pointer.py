"""The one file that says what a store serves and what its next fit starts from."""

from dataclasses import dataclass, replace
from typing import Any

from dwpz.store.lock import writing
from dwpz.store.store import POINTER, RUNS, Store


@dataclass(frozen=True)
class Pointer:
    run: str | None = None  # what is served
    history: tuple[str, ...] = ()  # runs that have been published, oldest first; gc may have removed some
    snapshot: str | None = None  # the latest data
    undo: str | None = None  # the data before a job's own ingest, until that job is past the gate
    has_forgotten: bool = False  # so that a lost list of forgotten users is an error, not an empty list


def read_pointer(store: Store) -> Pointer:
    """A lost pointer is an error. Taken for a new store, it would let an append start afresh and gc remove the rest."""
    return Pointer() if is_new(store) else store.read(POINTER, Pointer)


def is_new(store: Store) -> bool:
    return not (store.has(POINTER) or store.children(RUNS))


def move_pointer(store: Store, **changes: Any) -> None:
    """The caller has flushed whatever the pointer will name."""
    with writing(store):
        store.write(POINTER, replace(read_pointer(store), **changes), durable=True)
