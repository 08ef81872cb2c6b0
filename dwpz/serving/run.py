"""A recommender's run as questions read it: by user, and one block at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dwpz.data.ids import keys_of, text_array
from dwpz.data.log import KeyRange, Log, part_of
from dwpz.data.queries.item_index import ItemIndex
from dwpz.errors import StoreError
from dwpz.io.ids import id_text, spellings
from dwpz.io.schema.events import EventSchema
from dwpz.models.inputs import People
from dwpz.models.placements.records import STEP, Pairs, Sales
from dwpz.models.placements.steps import stores_pairs
from dwpz.models.results import Fits, Lists
from dwpz.numerics.keys import find_sorted
from dwpz.serving.errors import ForgottenUser, UnknownId
from dwpz.serving.forgotten import ForgottenUsers
from dwpz.store.log import EventLog
from dwpz.store.manifest import Plan
from dwpz.store.recommender_runs import Members, RecommenderRun
from dwpz.store.records.cache import Cache
from dwpz.store.runs import Run
from dwpz.store.store import Store

Record = TypeVar("Record")
KEPT_EVENTS = 20_000_000  # about 1 GB with their users' lists and weights


@dataclass(frozen=True)
class Found:
    """Where some ids are in a run."""

    ids: np.ndarray  # (people,) text: as the store spells them, if it has them
    keys: np.ndarray  # (people,) uint64
    rows: np.ndarray  # (people,) int64: the row in the key's block, or -1 for someone unknown or forgotten
    forgotten: np.ndarray  # (people,) bool

    def refuse_forgotten(self) -> Found:
        if self.forgotten.any():
            gone = self.ids[self.forgotten][0]
            raise ForgottenUser(f"The user {gone!r} was erased with `dwpz forget`, and is served no more.")
        return self


class ServedRun(RecommenderRun):
    def __init__(self, store: Store, plan: Plan, log: Log | None = None) -> None:
        super().__init__(store, plan, log)
        self.forgotten = ForgottenUsers(store)

    def __reduce__(self) -> tuple[Any, ...]:
        return ServedRun, (self.store, self.plan, self.log)

    @staticmethod
    def of(run: Run) -> ServedRun:
        return run if isinstance(run, ServedRun) else ServedRun(run.store, run.plan, getattr(run, "log", None))

    @cached_property
    def schema(self) -> EventSchema:
        return EventLog(self.store, self.plan.snapshot).schema

    @cached_property
    def items(self) -> ItemIndex:
        return ItemIndex(self.log)

    @cached_property
    def sales(self) -> Sales:
        return self._placements(Sales, "sales")

    @cached_property
    def pairs(self) -> Pairs:
        if stores_pairs(self.log.summary):
            return self._placements(Pairs, "pairs")
        from dwpz.models.placements.together import count_pairs

        return count_pairs(self.context, self.context.panel)

    def _placements(self, kind: type[Record], part: str) -> Record:
        _ = self.plan.version or self.model_class  # says why a run that has no model cannot answer
        return self.store.cached(self.path(f"shared/{STEP}"), kind, part)

    def members(self, block: int) -> Members:
        return self._of_block(block, Members, "members")

    def fits(self, block: int) -> Fits:
        return self._of_block(block, Fits, "fits")

    def lists(self, block: int) -> Lists:
        return self._of_block(block, Lists, "lists")

    def _of_block(self, block: int, kind: type[Record], part: str) -> Record:
        return self._recent.fetch((block, part), lambda: self.store.read(self.path(f"blocks/{block}"), kind, part))

    @cached_property
    def _recent(self) -> Cache:
        return Cache(limit=48, size=lambda record: 1)

    def block_of(self, keys: np.ndarray) -> np.ndarray:
        return part_of(keys, self.plan.blocks)

    def people(self, keys: np.ndarray) -> People:
        """These stored users of one block, with their events."""
        people = self.users_in(KeyRange(int(keys.min()), int(keys.max()))).people
        return people.take(find_sorted(people.keys, keys))

    def find_users(self, given: Sequence[Any]) -> Found:
        """Ids may be of any type: 17850.0 finds 17850. Only the blocks that could hold them are read."""
        choices = [spellings(each) for each in given]
        texts = [text for choice in choices for text in choice]
        keys, owners = keys_of(texts), np.repeat(np.arange(len(choices)), [len(choice) for choice in choices])
        ids = text_array([each if isinstance(each, str) else id_text(each) for each in given])
        found = Found(ids, np.zeros(len(ids), np.uint64), np.full(len(ids), -1), np.zeros(len(ids), bool))
        gone, tries = self.forgotten.among(keys), np.arange(len(keys)) - np.searchsorted(owners, owners)
        for attempt in range(int(tries.max(initial=-1)) + 1):
            asked = np.flatnonzero((tries == attempt) & (found.rows < 0)[owners] & ~found.forgotten[owners])
            found.forgotten[owners[asked]] = gone[asked]
            asked = asked[~gone[asked]]
            for block, some in by_block(self.block_of(keys[asked])):
                members = self.members(block)
                rows = find_sorted(members.keys, keys[asked[some]])
                people, rows = owners[asked[some]][rows >= 0], rows[rows >= 0]
                found.ids[people], found.keys[people], found.rows[people] = members.ids[rows], members.keys[rows], rows
        return found

    def find_user(self, given: Any) -> Found:
        found = self.find_users([given]).refuse_forgotten()
        if found.rows[0] < 0:
            raise _unknown("user", found.ids[0])
        return found

    def find_item(self, given: Any) -> int:
        [place] = self.items.find([given])
        if place < 0:
            raise _unknown("item", id_text(given))
        return int(place)


def by_block(blocks: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each block that occurs, with the places where it does."""
    if len(blocks) < 2:
        return [(int(block), np.zeros(1, np.int64)) for block in blocks]
    order = np.argsort(blocks, kind="stable")
    return [(int(blocks[some[0]]), some) for some in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)]


def _unknown(kind: str, wanted: str) -> UnknownId:
    return UnknownId(
        f"The published run has no {kind} {wanted!r}. Give an id as it was ingested, "
        f"or ingest and fit again if the {kind} is new."
    )


class KeptRun(ServedRun):
    """Reads everything at once, so that it answers fast, and also after `gc` has removed the run from the store.

    Of a log that is too large for that, it keeps every stored list and reads fits and events as they are asked for.
    """

    def __init__(self, run: Run) -> None:
        super().__init__(run.store, run.plan, getattr(run, "log", None))
        whole = self.log.summary.events <= KEPT_EVENTS
        parts: dict[str, type] = {"members": Members, "lists": Lists} | ({"fits": Fits} if whole else {})
        self._kept: dict[tuple[int, str], Any] = {
            (block, part): self.store.read(self.path(f"blocks/{block}"), kind, part)
            for block in self.blocks
            for part, kind in parts.items()
        }
        self._everyone = [self.users(block).people for block in self.blocks] if whole else None
        self.items.find([])
        self._loaded: list[Any] = [self.items.columns, self.sources, self.schema]
        try:
            kept_steps = [name for name, step in self.steps.items() if not step.scratch]
        except StoreError:  # another version's model: its lists and weights are still served
            self.has_model = False
        else:
            self.has_model = True
            self._loaded += [*map(self.shared, kept_steps), self.model, self.context.panel, self.sales]
            self._loaded += [self.pairs] if stores_pairs(self.log.summary) else []

    def _of_block(self, block: int, kind: type[Record], part: str) -> Record:
        return self._kept.get((block, part)) or super()._of_block(block, kind, part)

    def people(self, keys: np.ndarray) -> People:
        if self._everyone is None:
            return super().people(keys)
        people = self._everyone[int(self.block_of(keys[:1])[0])]
        return people.take(find_sorted(people.keys, keys))
