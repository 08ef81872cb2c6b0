"""A run that is held in memory."""

from dwpz.model.results import Fits, Lists
from dwpz.store.runs import Run


class KeptRun(Run):
    """Reads everything at once, so it goes on answering after `gc` has removed the run from the store."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.store, run.plan)
        self._fits = [run.fits(block) for block in run.blocks]
        self._lists = [run.lists(block) for block in run.blocks]
        self._parts = self.ids, self.snapshot, self.model, [self.shared(name) for name in self.steps]

    def fits(self, block: int) -> Fits:
        return self._fits[block]

    def lists(self, block: int) -> Lists:
        return self._lists[block]
