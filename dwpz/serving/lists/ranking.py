"""Top-N lists: the stored ones where they answer the question, and the model's own ranking where they do not."""

from dataclasses import replace

import numpy as np

from dwpz.models.inputs import People
from dwpz.models.records import concatenate, take
from dwpz.models.results import Fits, Lists
from dwpz.numerics.rows import Rows, starts_of
from dwpz.serving.lists.controls import Quotas
from dwpz.serving.lists.recipients import Recipients, StoredUsers
from dwpz.serving.rules import Rules
from dwpz.serving.run import ServedRun

LIKES_SEARCHED = 1_000  # how far down a ranking `min_p_like` looks, as it could otherwise score every item for everyone
_WIDENING = 4
_ENTRIES_AT_ONCE = 2_000_000


def best_lists(run: ServedRun, recipients: Recipients, rules: Rules) -> Lists:
    search, options = _Search(run, recipients, rules), rules.options
    if not options.new_items:
        return search.best(options.top, rules.allowed)
    is_new = run.sales.is_new if rules.allowed is None else run.sales.is_new & rules.allowed
    new = search.best(options.new_items, is_new)
    lists = _merged([(search.everyone, search.best(options.top, rules.allowed, new.scores))], new)
    order = np.lexsort((-lists.scores.values, lists.scores.owners))
    scores = replace(lists.scores, columns=lists.scores.columns[order], values=lists.scores.values[order])
    return Lists(scores, lists.p_like[order], lists.because[order])


def may_need_model(run: ServedRun, rules: Rules) -> bool:
    """Whether many of the stored lists may fall short."""
    options, settings = rules.options, run.plan.settings
    filtered = rules.allowed is not None and not np.array_equal(rules.allowed, run.items.catalogue.available)
    controlled = options.only_repeats or options.max_per or options.min_p_like or options.new_items
    return bool(filtered or controlled or options.top > settings.top or options.repeats not in (None, settings.repeats))


class _Search:
    """Looks ever further down the rankings of those whose lists are still short."""

    def __init__(self, run: ServedRun, recipients: Recipients, rules: Rules) -> None:
        self._run, self._recipients, self._options = run, recipients, rules.options
        self._excluded = rules.excluded_for(recipients.ids, len(run.items))
        self._quotas = Quotas(run.items, rules.options.quotas)
        repeats = rules.options.only_repeats or rules.options.repeats
        self._repeats = run.plan.settings.repeats if repeats is None else bool(repeats)
        self._fitted: tuple[np.ndarray, People, Fits] | None = None
        self.everyone = np.arange(len(recipients.ids))

    def best(self, top: int, allowed: np.ndarray | None, taken: Rows | None = None) -> Lists:
        """Each person's list, less the places of the items that it has already `taken`."""
        usual, width = self._run.plan.settings.top, len(self._run.items)
        candidates = width if allowed is None else int(allowed.sum())
        top = self._quotas.longest_list(allowed, min(top, candidates))
        deepest = max(top, min(candidates, LIKES_SEARCHED)) if self._options.min_p_like else candidates
        barred = self._excluded if taken is None else _union(self._excluded, taken)
        short, parts = self.everyone if top else self.everyone[:0], []

        def settle(people: np.ndarray, ranked: Lists, exhausted: np.ndarray) -> np.ndarray:
            """Keeps the lists that are done, and gives the people whose lists are not."""
            theirs = None if taken is None else taken.take(people)
            if self._options.min_p_like is not None:
                ranked = _keep(ranked, ranked.p_like >= self._options.min_p_like)
            lists = _keep(ranked, self._quotas.pick(ranked.scores, top, theirs))
            done = exhausted | (lists.scores.lengths + (0 if theirs is None else theirs.lengths) >= top)
            parts.append((people, lists) if done.all() else (people[done], take(lists, np.flatnonzero(done))))
            return people[~done]

        depth = max(top, usual)  # no less than the batch looks, so that a history gets the batch's list
        if len(short) and (stored := self._stored()) is not None:
            short = settle(short, _qualifying(stored, allowed, barred), stored.scores.lengths < usual)
        if self._quotas or self._options.min_p_like:
            depth = max(depth, _WIDENING * top)
        while len(short):
            depth, size, unsettled = min(depth, max(deepest, usual), width), max(1, _ENTRIES_AT_ONCE // depth), []
            fitted = self._fit(short)
            for first in range(0, len(short), size):
                people = short[first : first + size]
                ranked = self._rank(fitted, people, depth, allowed, barred)
                unsettled.append(settle(people, ranked, (ranked.scores.lengths < depth) | (depth >= deepest)))
            short, depth = np.concatenate(unsettled), depth * _WIDENING
        nothing = Lists(Rows.empty(len(self.everyone), width), np.zeros(0, np.float32), np.zeros(0, np.int32))
        return parts[0][1] if parts and len(parts[0][0]) == len(self.everyone) else _merged(parts, nothing)

    def _stored(self) -> Lists | None:
        recipients, settings = self._recipients, self._run.plan.settings
        if not isinstance(recipients, StoredUsers) or self._options.only_repeats or self._repeats != settings.repeats:
            return None
        return take(self._run.lists(recipients.block), recipients.rows)

    def _fit(self, people: np.ndarray) -> tuple[np.ndarray, People, Fits]:
        if self._fitted is None or not np.isin(people, self._fitted[0]).all():
            some = self._recipients if len(people) == len(self.everyone) else self._recipients.take(people)
            self._fitted = people, *some.fitted(self._run)
        return self._fitted

    def _rank(
        self,
        fitted: tuple[np.ndarray, People, Fits],
        some: np.ndarray,
        top: int,
        allowed: np.ndarray | None,
        barred: Rows,
    ) -> Lists:
        who, people, fits = fitted
        if len(some) < len(who):
            rows = np.searchsorted(who, some)
            people, fits = people.take(rows), take(fits, rows)
        barred = _union(barred.take(some), people.barred(self._repeats))
        among = people.barred(repeats=False) if self._options.only_repeats else None
        return self._run.model.rank(people, fits, top, allowed, barred, among)


def _merged(parts: list[tuple[np.ndarray, Lists]], everyones: Lists) -> Lists:
    """Each part says which people its lists are for. One person's lists are joined end to end."""
    count = len(everyones.scores)
    owners = np.concatenate([*(people for people, _ in parts), np.arange(count)])
    lists = take(concatenate([*(lists for _, lists in parts), everyones]), np.argsort(owners, kind="stable"))
    starts = lists.scores.starts[starts_of(np.bincount(owners, minlength=count))]
    return replace(lists, scores=replace(lists.scores, starts=starts))


def _qualifying(lists: Lists, allowed: np.ndarray | None, barred: Rows) -> Lists:
    if len(barred.columns):
        lists = _keep(lists, ~np.isin(lists.scores.pair_keys, barred.pair_keys))
    return lists if allowed is None else _keep(lists, allowed[lists.scores.columns])


def _keep(lists: Lists, entries: np.ndarray) -> Lists:
    return Lists(lists.scores.keep(entries), lists.p_like[entries], lists.because[entries])


def _union(first: Rows, second: Rows) -> Rows:
    """With ascending columns."""
    if not len(second.columns):
        return first
    owners, columns = np.divmod(np.union1d(first.pair_keys, second.pair_keys), first.width)
    return Rows.from_lengths(np.bincount(owners, minlength=len(first)), columns, np.ones(len(columns)), first.width)
