"""A run: everything that one fit wrote. Each part loads on first use."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dwpz.data.snapshot import Ids, Snapshot
from dwpz.errors import StoreError
from dwpz.models.base import Context, Model, Step
from dwpz.models.inputs import Content, Dataset
from dwpz.models.records import PerPerson, concatenate, take
from dwpz.models.registry import model_class
from dwpz.models.results import Fits, Lists
from dwpz.store.manifest import Manifest, Plan, Summary
from dwpz.store.pointer import read_pointer
from dwpz.store.records.cache import Cache
from dwpz.store.snapshots import load_snapshot, snapshot_path
from dwpz.store.store import RUNS, Store

if TYPE_CHECKING:
    from dwpz.data.features.encoding import Basis

Answer = TypeVar("Answer")

# A worker gets a new Run with each task, and should build its model once.
_models = Cache(limit=2, size=lambda model: 1)


def run_path(run_id: str, name: str = "") -> str:
    return f"{RUNS}/{run_id}/{name}".rstrip("/")


class Run:
    """Pickles as its store and plan, without anything that it has loaded."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self.store, self.plan = store, plan
        self._shared: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.store, self.plan)

    @staticmethod
    def open(store: Store, run_id: str) -> "Run":
        return Run(store, store.read(run_path(run_id, "plan"), Plan))

    @staticmethod
    def published(store: Store) -> "Run":
        run_id = read_pointer(store).run
        if run_id is None:
            raise StoreError(f"The store {store.location} has no published run yet. Run `dwpz fit` on it first.")
        return Run.open(store, run_id)

    def path(self, name: str = "") -> str:
        return run_path(self.plan.run, name)

    @cached_property
    def ids(self) -> Ids:
        return self.store.cached(snapshot_path(self.plan.snapshot), Ids, "ids")

    @cached_property
    def data(self) -> Dataset:
        return self.store.cached(snapshot_path(self.plan.snapshot), Dataset, "data")

    @cached_property
    def snapshot(self) -> Snapshot:
        return load_snapshot(self.store, self.plan.snapshot)

    @cached_property
    def content(self) -> Content:
        return self.store.cached(self.path("content"), Content)

    @cached_property
    def basis(self) -> "Basis":
        from dwpz.data.features.encoding import Basis  # deferred: reading a stored list needs no feature code

        return self.store.cached(self.path("basis"), Basis)

    @cached_property
    def manifest(self) -> Manifest:
        return self.store.read(self.path("manifest"), Manifest)

    @cached_property
    def summary(self) -> Summary:
        return self.store.read(self.path("summary"), Summary)

    @cached_property
    def steps(self) -> dict[str, Step]:
        kind = model_class(self.plan.settings.model, self.plan.feedback)
        return {step.name: step for step in kind.steps(self.data, self.plan.settings, self.plan.parent is not None)}

    def shared(self, step_name: str) -> Any:
        if step_name not in self._shared:
            self._shared[step_name] = self.store.cached(self.path(f"shared/{step_name}"), self.steps[step_name].result)
        return self._shared[step_name]

    @cached_property
    def context(self) -> Context:
        """Without a parent, which only the steps of an incremental fit are given."""
        return Context(self.data, self.content, self.plan.settings, self.shared)

    @cached_property
    def model(self) -> Model:
        key = (self.store.location, self.plan)
        with _models.lock:
            model = _models.get(key)
            if model is None:
                model = model_class(self.plan.settings.model, self.plan.feedback)(self.context)
                _models.add(key, model)
        return model

    @property
    def blocks(self) -> range:
        return range(len(self.plan.bounds) - 1)

    def users_of(self, block: int) -> np.ndarray:
        return np.arange(self.plan.bounds[block], self.plan.bounds[block + 1])

    def block_of(self, users: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.plan.bounds, users, side="right") - 1

    def fits(self, block: int) -> Fits:
        return self.store.read(self.path(f"fits/{block}"), Fits)

    def lists(self, block: int) -> Lists:
        return self.store.read(self.path(f"lists/{block}"), Lists)

    def fits_of(self, users: np.ndarray) -> Fits:
        """In the order asked, reading only the blocks that hold them."""
        return self._gather(self.fits, users)

    def lists_of(self, users: np.ndarray) -> Lists:
        return self._gather(self.lists, users)

    def _gather(self, read: Callable[[int], PerPerson], users: np.ndarray) -> PerPerson:
        users = np.asarray(users, np.int64)
        blocks = self.block_of(users)
        needed = np.flatnonzero(np.bincount(blocks)).tolist() or [0]
        parts = [take(read(block), users[blocks == block] - self.plan.bounds[block]) for block in needed]
        return take(concatenate(parts), np.argsort(np.argsort(blocks, kind="stable")))


def from_published(store: Store, answer: Callable[[Run], Answer]) -> Answer:
    """Answer from one whole run, starting again if gc removes it meanwhile because a newer one is served."""
    while True:
        served = read_pointer(store).run
        try:
            return answer(Run.published(store))
        except StoreError:
            if read_pointer(store).run == served:
                raise
