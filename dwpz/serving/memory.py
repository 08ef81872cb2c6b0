"""A run that is held in memory."""

from importlib import import_module

import numpy as np

from dwpz.models.results import Fits, Lists
from dwpz.serving.people import Audience
from dwpz.store.runs import Run


class KeptRun(Run):
    """Reads everything at once, so it goes on answering after `gc` has removed the run from the store."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.store, run.plan)
        self._fits = [run.fits(block) for block in run.blocks]
        shared = [self.shared(name) for name, step in self.steps.items() if not step.scratch]
        self._parts = self.ids, self.snapshot, self.model, shared
        if run.plan.feedback == "classes":
            self.basis = run.basis
        else:
            self._lists = [run.lists(block) for block in run.blocks]

    def fits(self, block: int) -> Fits:
        return self._fits[block]

    def lists(self, block: int) -> Lists:
        return self._lists[block]

    def warm_up(self) -> None:
        """Serve one newcomer, so that no caller waits for the readers and kernels to load."""
        import_module("dwpz.data.queries.history")
        lengths = self.data.ratings.lengths
        typical = np.argsort(lengths)[[len(lengths) // 2]]
        newcomer = Audience(self.ids.users[typical], np.array([-1]), self.data.ratings.take(typical))
        people, fits = newcomer.fitted(self)
        self.model.rank(people, fits, 1, None, people.histories)
