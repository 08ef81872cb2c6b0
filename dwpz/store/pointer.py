"""The one file that says what a store serves and what its next fit starts from."""

from dataclasses import dataclass, replace
from typing import Any

from dwpz.store.lock import writing
from dwpz.store.store import Store

POINTER = "pointer"


@dataclass(frozen=True)
class Pointer:
    run: str | None = None  # what is served
    history: tuple[str, ...] = ()  # runs that have been published, oldest first; gc may have removed some
    snapshot: str | None = None  # the latest data
    has_forgotten: bool = False  # so that a lost list of forgotten users is an error, not an empty list


def read_pointer(store: Store) -> Pointer:
    return store.read(POINTER, Pointer) if store.has(POINTER) else Pointer()


def move_pointer(store: Store, **changes: Any) -> None:
    """The caller has flushed whatever the pointer will name."""
    with writing(store):
        store.write(POINTER, replace(read_pointer(store), **changes), durable=True)
