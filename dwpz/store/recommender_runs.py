"""A recommender's run. Each part loads on first use, and nothing loads all users."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from dwpz.data.log import KeyRange, Log, Users
from dwpz.errors import InputError
from dwpz.models.base import Context, Recommender, Reduction, Step
from dwpz.models.inputs import Content, People
from dwpz.models.placements.steps import placement_steps
from dwpz.models.registry import recommender_class
from dwpz.models.results import Fits, Lists
from dwpz.numerics.declarations import Array
from dwpz.numerics.keys import find_sorted
from dwpz.store.log import EventLog
from dwpz.store.manifest import Plan
from dwpz.store.records.cache import Cache
from dwpz.store.records.layout import from_json
from dwpz.store.runs import Run
from dwpz.store.store import Store

# A worker gets a new run object with each task, and should build the model and read the panel once.
_models = Cache(limit=1, size=lambda model: 1)
_panels = Cache(limit=1, size=lambda panel: 1)


@dataclass(frozen=True)
class Members:
    """Who is in a block or in the panel, in order of key."""

    ids: Annotated[np.ndarray, Array("users", "text", "Each user's id.")]
    keys: Annotated[np.ndarray, Array("users", "uint64", "A hash of each id, ascending.")]


@dataclass(frozen=True)
class Block:
    """The results for the users in one range of keys."""

    members: Members
    digests: Annotated[np.ndarray, Array("users", "uint64", "A hash of each user's events, to tell who has changed.")]
    fits: Fits
    lists: Lists
    refitted: int = 0  # how many of the users were fitted by this run, rather than its parent


@dataclass(frozen=True)
class Summary:
    """The reduction over all blocks."""

    helpfulness: Annotated[np.ndarray, Array("panel", "float64", "The sum of the weights that others give a source.")]
    exposure: Annotated[np.ndarray, Array("items", "int64", "How many stored lists have the item in their first ten.")]
    bandwidths: Annotated[np.ndarray, Array("features", "float64", "The geometric mean over users.")]
    feature_names: tuple[str, ...]


class RecommenderRun(Run):
    def __init__(self, store: Store, plan: Plan, log: Log | None = None) -> None:
        """`log` stands in for the plan's snapshot, as when an evaluation hides some events."""
        if plan.task != "recommender":
            raise InputError(
                f"{store.location} holds a grouped table, with no items to rank. "
                "Use `predict` for class probabilities, or `weights` to see which sets help each other."
            )
        super().__init__(store, plan)
        self.log: Log = EventLog(store, plan.snapshot) if log is None else log
        self._shared: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RecommenderRun, (self.store, self.plan, self.log)

    @property
    def blocks(self) -> range:
        return range(self.plan.blocks)

    def block(self, block: int) -> Block:
        return self.store.read(self.path(f"blocks/{block}"), Block)

    def members(self, block: int) -> Members:
        return self.store.read(self.path(f"blocks/{block}"), Members, "members")

    def fits(self, block: int) -> Fits:
        return self.store.read(self.path(f"blocks/{block}"), Fits, "fits")

    def lists(self, block: int) -> Lists:
        return self.store.read(self.path(f"blocks/{block}"), Lists, "lists")

    def users(self, block: int) -> Users:
        """The block's users with their events, in the order of its members."""
        return self.users_in(KeyRange.part(block, self.plan.blocks))

    def users_in(self, keys: KeyRange) -> Users:
        users = self.log.users(keys)
        return Users(users.ids, replace(users.people, panel_rows=find_sorted(self.sources.keys, users.people.keys)))

    @cached_property
    def sources(self) -> Members:
        """The panel's members: the users whom the columns of `Fits.weights` stand for."""
        return self.store.cached(self.path("sources"), Members)

    @property
    def panel(self) -> Users:
        def load() -> Users:
            users = self.log.users(KeyRange.sample(self.plan.panel_share))
            return Users(users.ids, replace(users.people, panel_rows=np.arange(len(users.ids))))

        return _panels.fetch((self.store.location, self.log.id, self.plan.panel_share), load)

    @cached_property
    def content(self) -> Content:
        return self.store.cached(self.path("content"), Content)

    @cached_property
    def summary(self) -> Summary:
        return self.store.read(self.path("summary"), Summary)

    @cached_property
    def model_class(self) -> type[Recommender]:
        kind = recommender_class(self.plan.settings.model)
        self.require_version(kind.version)
        return kind

    @cached_property
    def config(self) -> Any:
        return from_json(self.model_class.Config, self.plan.config)

    @cached_property
    def steps(self) -> dict[str, Step | Reduction]:
        steps = self.model_class.steps(self.log.summary, self.plan.settings, self.config, self.plan.parent is not None)
        return {step.name: step for step in (*steps, *placement_steps(self.log.summary))}

    def shared(self, step_name: str) -> Any:
        if step_name not in self._shared:
            self._shared[step_name] = self.store.cached(self.path(f"shared/{step_name}"), self.steps[step_name].result)
        return self._shared[step_name]

    @property
    def context(self) -> Context:
        """Without a parent. It is not kept, since a cycle with the run would keep every loaded array after a task."""
        log, settings = self.log, self.plan.settings
        return Context(log.summary, log.catalogue.keys, self.content, settings, self.config, self.shared, self._people)

    @cached_property
    def model(self) -> Recommender:
        return _models.fetch((self.store.location, self.plan.run), lambda: self.model_class(self.context))

    def _people(self) -> People:
        return self.panel.people
