"""Where an evaluation's runs are kept while it lasts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from dwpz.models.base import Reduction, Step
from dwpz.models.inputs import Sharing
from dwpz.pipeline.fit.planning import identified
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import run_path
from dwpz.store.store import SCRATCH, Store


@contextmanager
def scratch_store(store: Store) -> Iterator[Store]:
    """A store of its own, so that nothing in it can be published or mistaken for a real run."""
    store.remove(SCRATCH)
    try:
        yield Store.create(f"{store.location}/{SCRATCH}")
    finally:
        store.remove(SCRATCH)


class SharingRun(RecommenderRun):
    """A run with another sharing. It takes every step that does not depend on the sharing from the base run."""

    def __init__(self, base: RecommenderRun, sharing: Sharing) -> None:
        plan = identified(replace(base.plan, settings=replace(base.plan.settings, sharing=sharing)))
        super().__init__(base.store, plan, base.log)
        self._base = base

    def __reduce__(self) -> tuple[Any, ...]:
        return SharingRun, (self._base, self.plan.settings.sharing)

    @cached_property
    def steps(self) -> dict[str, Step | Reduction]:
        """The model's own, without the placements. None is scratch, since another sharing may need it."""
        steps = self.model_class.steps(self.log.summary, self.plan.settings, self.config, False)
        return {step.name: replace(step, scratch=False) for step in steps}

    def path(self, name: str = "") -> str:
        own = name == "plan" or (name.startswith("shared/") and self._depends(name.removeprefix("shared/")))
        return run_path(self.plan.run if own else self._base.plan.run, name)

    def _depends(self, step: str) -> bool:
        return self.steps[step].by_sharing or any(map(self._depends, self.steps[step].needs))
