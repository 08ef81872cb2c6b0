"""Which nights the gate has to judge, and how a fit gets past a bad one."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from dwpz.errors import GateError
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.ingest.nights import set_aside
from dwpz.store.nights import night_of, pending
from dwpz.store.pointer import read_pointer
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class SuspectData(GateError):
    """A refusal that is the data's fault."""

    def __init__(self, message: str, reason: str = "", night: int | None = None) -> None:
        super().__init__(message)
        self.reason, self.night = reason, night


@dataclass(frozen=True)
class DataChange:
    """From one snapshot to another."""

    before: str
    after: str
    night: int | None = None  # None for a change that no ingest made, as after a rollback


def unjudged_changes(store: Store, served_snapshot: str, latest: str) -> list[DataChange]:
    """Each night is judged alone, so a sound one neither hides a bad one nor falls with it."""
    pointer = read_pointer(store)
    start = (pointer.pending[0].before if pointer.pending else latest) or served_snapshot
    changes = [] if pointer.vouched or start == served_snapshot else [DataChange(served_snapshot, start)]
    trusted = start if pointer.vouched == start else served_snapshot
    for entry in pointer.pending:
        replaces = night_of(store, entry).mode == "replace"
        changes = [] if replaces else changes  # what a whole export has replaced no longer matters
        if entry.admitted:
            trusted = entry.after
        else:
            changes.append(DataChange(trusted if replaces else entry.before or trusted, entry.after, entry.night))
    return changes


def past_earlier_nights(store: Store, session: Session, attempt: Callable[[], Result]) -> Result:
    """Set aside each refused night that a later one has followed, and try again. The newest is left to the caller."""
    while True:
        try:
            return attempt()
        except SuspectData as refusal:
            if refusal.night is None or refusal.night == pending(store)[-1].night:
                raise
            logger.warning("Night %d was refused, because %s.", refusal.night, refusal.reason)
            logger.warning("%s", put_aside(store, session, refusal.night, refusal.reason))


def put_aside(store: Store, session: Session, night: int, reason: str) -> str:
    """Returns what to tell the user."""
    set_aside(store, session, night, reason)
    return (
        f"Night {night} was set aside, so that no later one builds on it. If it is sound, run "
        f"`dwpz admit {store.location} {night}`. If not, `dwpz drop {store.location} {night}` deletes it."
    )
