"""The tasks that score the model and the baselines on one block of users."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.evaluation import baselines
from dwpz.evaluation.answers import Relevance
from dwpz.evaluation.baselines import ItemTotals
from dwpz.evaluation.metrics import Tally, score_lists, score_order, score_probabilities
from dwpz.evaluation.splits import Cut, item_counts
from dwpz.evaluation.training import TrainingLog
from dwpz.models.inputs import People
from dwpz.numerics.keys import find_sorted
from dwpz.numerics.rows import Rows
from dwpz.pipeline.fit.blocks import fit_people
from dwpz.store.recommender_runs import RecommenderRun


@dataclass(frozen=True)
class TestSet:
    """Whom and what to score. No model sees it."""

    log: TrainingLog
    blocks: int
    relevance: Relevance
    allowed: np.ndarray  # (items,) bool: what a list may hold
    top: int | None  # the length of the lists; None if there are none

    def tested(self, block: int) -> tuple[People, Rows]:
        """The block's users who have answers, with their training events, and those answers."""
        users, hidden = self.log.split.divide(self.log.whole, KeyRange.part(block, self.blocks))
        answers = self.relevance.answers(users.people, hidden)
        rows = np.flatnonzero(answers.lengths)
        return users.people.take(rows), answers.take(rows)


@dataclass(frozen=True)
class GivenLists:
    """Another system's lists."""

    keys: np.ndarray  # (users,) uint64, ascending
    places: Rows  # users by items: each item's place in the list, from 0

    def within(self, keys: KeyRange) -> "GivenLists":
        rows = np.arange(len(self.keys))[keys.within(self.keys)]
        return GivenLists(self.keys[rows], self.places.take(rows))


@dataclass(frozen=True)
class BaselineScores:
    tallies: dict[str, Tally]
    histories: np.ndarray  # (tested,) how many items each has in training
    answers: int
    unlisted: int  # tested users for whom the given lists have nothing


def score_model(run: RecommenderRun, test: TestSet, block: int) -> Tally | None:
    """Only the tested users are fitted, and their fits are never stored."""
    people, answers = test.tested(block)
    if not len(people):
        return None
    people = replace(people, panel_rows=find_sorted(run.sources.keys, people.keys))
    model, tally = run.model, Tally()
    fits = fit_people(model, people)
    if test.relevance.like_at is not None:
        tally = score_probabilities(answers, model.predict(people, fits, answers.with_values(0 * answers.values)))
    if test.top is None:
        return tally
    allowed, barred = None if test.allowed.all() else test.allowed, people.barred(test.relevance.repeats)
    lists = model.rank(people, fits, min(test.top, answers.width), allowed, barred)
    return tally | score_lists(answers, lists.scores, test.top)


def score_baselines(
    test: TestSet, items: ItemTotals, given: GivenLists | None, seed: int, block: int
) -> BaselineScores | None:
    people, answers = test.tested(block)
    if not len(people):
        return None
    rated, barred = test.relevance.like_at is not None, people.barred(test.relevance.repeats)
    by_item = {"item_average": items.mean(items.ratings)} if rated else {}
    by_item["popularity"] = items.users
    if isinstance(test.log.split, Cut):
        by_item["recent_best_sellers"] = items.best_sellers
    tallies = {name: score_order(answers, by_item[name][answers.columns]) if rated else Tally() for name in by_item}
    if rated:
        like_rates = items.mean(items.likes)[answers.columns]
        tallies["item_average"] = score_probabilities(answers, like_rates) | tallies["item_average"]
    unlisted = 0
    if test.top is not None:
        for name, scores in by_item.items():
            order = baselines.best_first(scores, test.log.catalogue.keys, test.allowed, seed)
            tallies[name] |= score_lists(answers, baselines.same_for_all(order, barred, test.top), test.top)
        if test.relevance.repeats:
            order = baselines.best_first(items.best_sellers, test.log.catalogue.keys, test.allowed, seed)
            purchases = people.events.totals(test.relevance.chosen(people.events))
            own = baselines.most_bought(purchases, order, barred, test.top)
            tallies["own_most_bought"] = score_lists(answers, own, test.top)
        if given is not None:
            rows = find_sorted(given.keys, people.keys)
            lists = Rows.stack([Rows.empty(1, answers.width), given.places]).take(rows + 1)
            tallies["lists"] = score_lists(answers, lists, test.top, lists.values.astype(np.int64))
            unlisted = int(np.sum(rows < 0))
    return BaselineScores(tallies, item_counts(people), len(answers.values), unlisted)
