"""One rehearsal, with the model that was built without its hidden ratings."""

from dwpz.models.hybrid.ranking import Ranker
from dwpz.models.hybrid.rehearsal import Rehearsal
from dwpz.models.inputs import Dataset


class Trial:
    def __init__(self, ranker: Ranker, data: Dataset, seen: Dataset, rehearsal: Rehearsal) -> None:
        self.ranker, self.parzen, self.seen, self.vanished = ranker, ranker.parzen, seen.ratings, rehearsal.vanished
        profiler = ranker.parzen.profiler
        self.profiles = profiler.of(seen.people(rehearsal.users))
        self.unseen, self.asked = rehearsal.unseen(data), rehearsal.asked(data)
        labels = profiler.start.scale.standard(self.asked.values)
        # What the start leaves of each hidden rating.
        self.targets = self.asked.with_values(labels - profiler.expected(self.asked, self.profiles.factors.mean))
        self.sources, self.likeness = ranker.parzen.nearest(self.profiles)
