"""One rehearsal, with the model that was built without its hidden ratings."""

from dwpz.models.hybrid.ranking import Ranker
from dwpz.models.hybrid.rehearsal import Rehearsal
from dwpz.models.inputs import People


class Trial:
    def __init__(self, ranker: Ranker, data: People, seen: People, rehearsal: Rehearsal) -> None:
        self.ranker, self.parzen, self.seen, self.vanished = ranker, ranker.parzen, seen.histories, rehearsal.vanished
        profiler = ranker.parzen.profiler
        self.profiles = profiler.of(seen.take(rehearsal.users))
        self.unseen, self.asked = rehearsal.unseen(data), rehearsal.asked(data, profiler.item_keys)
        labels = profiler.start.scale.standard(self.asked.values)
        # What the start leaves of each hidden rating.
        self.targets = self.asked.with_values(labels - profiler.expected(self.asked, self.profiles.factors.mean))
        self.sources, self.likeness = ranker.parzen.nearest(self.profiles)
