"""A run: everything that one fit wrote."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeVar

from dwpz.errors import StoreError
from dwpz.store.manifest import Manifest, Plan
from dwpz.store.pointer import read_pointer
from dwpz.store.store import RUNS, Store

Answer = TypeVar("Answer")


def run_path(run_id: str, name: str = "") -> str:
    return f"{RUNS}/{run_id}/{name}".rstrip("/")


class Run:
    """What runs of every kind have. It pickles as its store and plan, without anything that it has loaded."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self.store, self.plan = store, plan

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.store, self.plan)

    @classmethod
    def open(cls, store: Store, run_id: str) -> Self:
        return cls(store, store.read(run_path(run_id, "plan"), Plan))

    @classmethod
    def published(cls, store: Store) -> Self:
        run_id = read_pointer(store).run
        if run_id is None:
            raise StoreError(f"The store {store.location} has no published run yet. Run `dwpz fit` on it first.")
        return cls.open(store, run_id)

    def path(self, name: str = "") -> str:
        return run_path(self.plan.run, name)

    @cached_property
    def manifest(self) -> Manifest:
        return self.store.read(self.path("manifest"), Manifest)

    def require_version(self, version: int) -> None:
        """Another version of a model would silently give its stored arrays another meaning."""
        if self.plan.version != version:
            raise StoreError(
                f"Run {self.plan.run} was fitted by version {self.plan.version} of its model, and this dwpz has "
                f"version {version}. Its stored lists and weights are still served. For anything else, run `dwpz fit`."
            )


def from_published(store: Store, answer: Callable[[Run], Answer]) -> Answer:
    """Answer from one whole run, starting again if gc removes it meanwhile because a newer one is served."""
    while True:
        served = read_pointer(store).run
        try:
            return answer(Run.published(store))
        except StoreError:
            if read_pointer(store).run == served:
                raise
