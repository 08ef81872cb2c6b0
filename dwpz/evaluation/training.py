"""The part of a log that an evaluation's fit may see."""

import hashlib
from dataclasses import dataclass

import numpy as np

from dwpz.data.log import Catalogue, Column, KeyRange, Users
from dwpz.evaluation.splits import Split
from dwpz.models.inputs import LogSummary, People
from dwpz.store.log import EventLog


@dataclass(frozen=True)
class TrainingLog:
    """A log that leaves out the hidden events as it is read, so nothing is copied."""

    whole: EventLog
    split: Split
    summary: LogSummary

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.whole.id} {self.split!r}".encode()).hexdigest()[:12]

    @property
    def partitions(self) -> int:
        return self.whole.partitions

    @property
    def catalogue(self) -> Catalogue:
        return self.whole.catalogue

    @property
    def item_columns(self) -> tuple[Column, ...]:
        return self.whole.item_columns

    def users(self, keys: KeyRange) -> Users:
        users = self.split.shown(self.whole, keys)
        return users.take(np.flatnonzero(is_known(users.people)))


def is_known(people: People) -> np.ndarray:
    """Whom a log of only these events would hold. The others are newcomers."""
    return (people.events.lengths > 0) | (people.attributes.lengths > 0)
