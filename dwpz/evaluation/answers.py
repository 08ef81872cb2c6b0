"""What lists and probabilities are scored against."""

from dataclasses import dataclass

import numpy as np

from dwpz.evaluation.metrics import is_in
from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class Relevance:
    """Which later events a list should have foreseen."""

    like_at: float | None  # None where there are no ratings
    repeats: bool  # whether an item counts that the user has had before
    views: bool = False  # whether events that do not consume an item count, as in a log with no purchases

    def chosen(self, events: Events) -> np.ndarray:
        """A mask of the events that are a rating or a purchase."""
        chosen: np.ndarray = (events.weights > 0) & (events.consumed | self.views)
        return chosen if self.like_at is None else ~np.isnan(events.values)

    def answers(self, known: People, later: Events) -> Rows:
        """People by items: 1 for a like or a purchase, and 0 for any other rating."""
        if self.like_at is None:
            chosen = later.totals(self.chosen(later))
            answers = chosen.with_values(chosen.values > 0)
        else:
            ratings = later.latest_ratings()
            answers = ratings.with_values(ratings.values >= self.like_at)
        return answers if self.repeats else answers.keep(~is_in(answers, known.barred(repeats=False)))


def has_only_views(events: Events) -> bool:
    return not (events.consumed & (events.weights > 0)).any()
