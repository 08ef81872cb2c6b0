"""Who is being served: stored users, newcomers with a history, and strangers without one."""

from dataclasses import dataclass

import numpy as np

from dwpz.data.ids import Texts, keys_of, positions, text_array
from dwpz.errors import InputError
from dwpz.models.inputs import People
from dwpz.models.results import Fits
from dwpz.numerics.rows import Rows
from dwpz.store.runs import Run
from dwpz.store.snapshots import forgotten_keys

NEWCOMERS_PER_BATCH = 64


@dataclass(frozen=True)
class Audience:
    ids: np.ndarray  # (people,) text: the name that each goes by in the answer
    users: np.ndarray  # (people,) int64: the stored user to serve them as, or -1
    histories: Rows  # people by items: the ratings that came with the question, if any

    @staticmethod
    def of_users(run: Run, users: np.ndarray) -> "Audience":
        """These stored users, less the forgotten."""
        users = users[~withheld(run, run.ids.users[users])]
        return Audience(run.ids.users[users], users, Rows.empty(len(users), len(run.ids.items)))

    @staticmethod
    def of_ids(run: Run, ids: Texts) -> "Audience":
        """A forgotten user is a stranger."""
        names = text_array(ids)
        users = np.where(withheld(run, names), -1, positions(run.ids.users, names))
        return Audience(names, users, Rows.empty(len(users), len(run.ids.items)))

    @staticmethod
    def of_histories(run: Run, ids: Texts, histories: Rows) -> "Audience":
        """A stored user's history is served as that user, who would otherwise be their own best source."""
        names = text_array(ids)
        users = [_stored_twin(run, name, histories, row) for row, name in enumerate(names)]
        return Audience(names, np.array(users, np.int64), histories)

    def take(self, rows: np.ndarray) -> "Audience":
        return Audience(self.ids[rows], self.users[rows], self.histories.take(rows))

    def batches(self, run: Run) -> list[np.ndarray]:
        """Row numbers, grouped so that each group is of newcomers alone or of one stored block."""
        new = self.users < 0
        blocks = np.where(new, -1 - np.cumsum(new) // NEWCOMERS_PER_BATCH, run.block_of(self.users))
        order = np.argsort(blocks, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1) if len(order) else []

    def fitted(self, run: Run) -> tuple[People, Fits]:
        """For one batch."""
        if (self.users >= 0).all():
            return run.data.people(self.users), run.fits_of(self.users)
        # One key for every newcomer: the answer depends on the history, whatever its owner is called.
        people = People(self.histories, np.zeros(len(self.users), np.uint64), self.users)
        return people, run.model.fit(people)


def withheld(run: Run, ids: np.ndarray) -> np.ndarray:
    """Which of these ids are of forgotten users. A run fitted before they were forgotten still holds them."""
    keys = forgotten_keys(run.store)
    return np.isin(keys_of(ids), keys) if len(keys) else np.zeros(len(ids), bool)


def refuse_forgotten(run: Run, ids: np.ndarray) -> None:
    if len(gone := ids[withheld(run, ids)]):
        raise InputError(f"The user {gone[0]!r} was erased with `dwpz forget`, and is served no more.")


def find_user(run: Run, user: str) -> int:
    refuse_forgotten(run, text_array([user]))
    return _find(run.ids.users, user, "set" if run.plan.feedback == "classes" else "user")


def find_item(run: Run, item: str) -> int:
    return _find(run.ids.items, item, "item")


def _find(ids: np.ndarray, wanted: str, kind: str) -> int:
    [position] = positions(ids, [wanted])
    if position < 0:
        raise InputError(
            f"The published run has no {kind} {wanted!r}. Give an id exactly as it was ingested, "
            f"or ingest and fit again if the {kind} is new."
        )
    return int(position)


def _stored_twin(run: Run, name: str, histories: Rows, row: int) -> int:
    """The stored user with exactly this history, or -1. Among several, the one of this name is preferred."""
    stored, span = run.data.ratings, histories.span(row)
    items, values = histories.columns[span], histories.values[span]
    twins = np.flatnonzero(stored.lengths == len(items)) if len(items) else np.zeros(0, np.int64)
    # The first few ratings rule out nearly everyone, and cheaply.
    for compared in (slice(0, 3), slice(3, None)):
        entries = stored.starts[twins, None] + np.arange(len(items))[compared]
        same = (stored.columns[entries] == items[compared]) & (stored.values[entries] == values[compared])
        twins = twins[same.all(axis=1)]
    if len(twins):
        twins = twins[~withheld(run, run.ids.users[twins])]
    return int(twins[np.argmax(run.ids.users[twins] == name)]) if len(twins) else -1
