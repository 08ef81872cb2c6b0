"""Who a list is for: stored users of one block, or people whose events came with the question."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.models.records import take
from dwpz.models.results import Fits
from dwpz.serving.run import Found, ServedRun, by_block

Basis = Literal["user", "history", "crowd"]


@dataclass(frozen=True)
class StoredUsers:
    ids: np.ndarray  # (people,) text: the name that each goes by in the answer
    block: int
    rows: np.ndarray  # (people,) int64
    basis: Basis = "user"

    @staticmethod
    def of_block(run: ServedRun, block: int) -> StoredUsers:
        """All of them but the forgotten."""
        members = run.members(block)
        rows = np.flatnonzero(~run.forgotten.among(members.keys))
        return StoredUsers(members.ids[rows], block, rows)

    def take(self, some: np.ndarray) -> StoredUsers:
        return replace(self, ids=self.ids[some], rows=self.rows[some])

    def people(self, run: ServedRun) -> People:
        return run.people(run.members(self.block).keys[self.rows])

    def fitted(self, run: ServedRun) -> tuple[People, Fits]:
        return self.people(run), take(run.fits(self.block), self.rows)


@dataclass(frozen=True)
class Visitors:
    """People who are fitted when they ask."""

    ids: np.ndarray
    given: People
    basis: Basis = "history"

    @staticmethod
    def strangers(run: ServedRun, ids: np.ndarray) -> Visitors:
        return Visitors(ids, People.newcomers(Events.empty(len(ids), len(run.items)), run.log.summary), "crowd")

    def take(self, some: np.ndarray) -> Visitors:
        return replace(self, ids=self.ids[some], given=self.given.take(some))

    def fitted(self, run: ServedRun) -> tuple[People, Fits]:
        return self.given, run.model.fit(self.given)


Recipients = StoredUsers | Visitors


def recipients_of(run: ServedRun, found: Found) -> list[tuple[np.ndarray, Recipients]]:
    """Groups, each with the places of its people in `found`. Those who are unknown or forgotten are strangers."""
    blocks = np.where(found.rows < 0, -1, run.block_of(found.keys))
    return [
        (some, StoredUsers(found.ids[some], block, found.rows[some]))
        if block >= 0
        else (some, Visitors.strangers(run, found.ids[some]))
        for block, some in by_block(blocks)
    ]
