"""The nights of a store, and how each stands with the gate."""

from typing import Any

from dwpz.errors import InputError
from dwpz.store.events.layout import Night
from dwpz.store.pointer import Pending, Refused, read_pointer
from dwpz.store.snapshots import load_snapshot
from dwpz.store.store import Store

_SHOWN = ("arrived", "source", "mode", "rows", "new", "had", "corrected", "rewritten")


def pending(store: Store) -> tuple[Pending, ...]:
    """The nights that the gate has yet to judge, oldest first."""
    return tuple(each for each in read_pointer(store).pending if not each.admitted)


def nights_in(store: Store, snapshot_id: str | None) -> tuple[Night, ...]:
    """Oldest first. A grouped table has none."""
    layout = load_snapshot(store, snapshot_id).log if snapshot_id else None
    return layout.nights if layout else ()


def night_of(store: Store, entry: Pending | Refused) -> Night:
    return nights_in(store, entry.after if isinstance(entry, Pending) else entry.own)[-1]


def list_nights(store: Store) -> list[dict[str, Any]]:
    """Every night of the latest data and every refused one, as JSON values, oldest first."""
    pointer = read_pointer(store)
    states = {each.night: "admitted" if each.admitted else "unjudged" for each in pointer.pending}
    found = [(night, states.get(night.number, "published"), "") for night in nights_in(store, pointer.snapshot)]
    found += [(night_of(store, each), "refused", each.reason) for each in pointer.refused]
    return [
        {"night": night.number, "state": state, **{name: getattr(night, name) for name in _SHOWN}, "reason": reason}
        for night, state, reason in sorted(found, key=lambda each: each[0].number)
    ]


def night_number(store: Store, given: int | str) -> int:
    """The number that a user gave, if the store has such a night."""
    pointer = read_pointer(store)
    found = [*(night.number for night in nights_in(store, pointer.snapshot)), *(each.night for each in pointer.refused)]
    numbers = {str(number): number for number in sorted(found)}
    if str(given).strip() not in numbers:
        known = f"Its latest are {', '.join(list(numbers)[-5:])}" if numbers else "It has none"
        raise InputError(f"The store has no night {given!r}. {known}; `dwpz status` lists them.")
    return numbers[str(given).strip()]
