"""Top-N lists: the stored ones where they answer the question, and the model's where they do not."""

import numpy as np
import polars as pl

from dwpz.data.filters import Rules
from dwpz.model.records import concatenate, take
from dwpz.model.results import Lists
from dwpz.model.rows import Rows
from dwpz.serving.people import Audience
from dwpz.serving.tables import numbers, ranks, stamped, texts_at
from dwpz.serving.threads import in_threads
from dwpz.store.runs import Run


def block_table(run: Run, block: int, top: int, rules: Rules) -> pl.DataFrame:
    """One block's part of an export."""
    return list_table(run, Audience.of_users(run, run.users_of(block)), top, rules)


def list_table(run: Run, audience: Audience, top: int, rules: Rules) -> pl.DataFrame:
    lists = best_lists(run, audience, top, rules)
    owners = lists.scores.owners
    basis = np.select([audience.histories.lengths > 0, audience.users >= 0], [0, 1], 2)
    columns = {
        "user": texts_at(audience.ids, owners),
        "rank": ranks(lists.scores.lengths),
        "item": texts_at(run.ids.items, lists.scores.columns),
        "score": lists.scores.values,
        "p_like": numbers(lists.p_like),
        "basis": pl.Series(["history", "user", "crowd"]).gather(basis[owners]),
    }
    return stamped(run, pl.DataFrame(columns))


def best_lists(run: Run, audience: Audience, top: int, rules: Rules) -> Lists:
    """The model is loaded only if somebody's stored list falls short."""
    top = min(top, len(run.ids.items))
    repeats = run.plan.settings.repeats if rules.repeats is None else rules.repeats
    excluded = rules.excluded_for(audience.ids, len(run.ids.items))
    usable = np.flatnonzero((audience.users >= 0) & (run.plan.settings.repeats or not repeats))
    stored, enough = _from_stored(run, audience.users[usable], top, rules.allowed, excluded.take(usable), repeats)
    answered = usable[enough]
    waiting = np.setdiff1d(np.arange(len(audience.users)), answered, assume_unique=True)

    def rank(rows: np.ndarray) -> Lists:
        people, fits = audience.take(rows).fitted(run)
        barred = excluded.take(rows) if repeats else _union(excluded.take(rows), people.histories)
        # A longer list is chosen from more candidates, so never ask for less than the batch did.
        return _head(run.model.rank(people, fits, max(top, run.plan.settings.top), rules.allowed, barred), top)

    batches = [waiting[rows] for rows in audience.take(waiting).batches(run)]
    parts = [take(stored, np.flatnonzero(enough)), *in_threads(run, rank, batches)]
    return take(concatenate(parts), np.argsort(np.concatenate([answered, *batches])))


def _from_stored(
    run: Run, users: np.ndarray, top: int, allowed: np.ndarray | None, barred: Rows, repeats: bool
) -> tuple[Lists, np.ndarray]:
    """What qualifies of each stored list, and whether that is the whole answer."""
    if not len(users):
        return Lists(Rows.empty(0, barred.width), np.zeros(0, np.float32)), np.zeros(0, bool)
    lists = run.lists_of(users)
    holds_everything = lists.scores.lengths < run.plan.settings.top
    if run.plan.settings.repeats and not repeats:
        barred = _union(barred, run.data.ratings.take(users))
    if len(barred.columns):
        lists = _keep(lists, ~np.isin(lists.scores.pair_keys, barred.pair_keys))
    if allowed is not None:
        lists = _keep(lists, allowed[lists.scores.columns])
    return _head(lists, top), holds_everything | (lists.scores.lengths >= top)


def _head(lists: Lists, top: int) -> Lists:
    return _keep(lists, ranks(lists.scores.lengths) <= top)


def _keep(lists: Lists, entries: np.ndarray) -> Lists:
    return Lists(lists.scores.keep(entries), lists.p_like[entries])


def _union(first: Rows, second: Rows) -> Rows:
    if not len(first.columns):
        return second
    owners, columns = np.divmod(np.union1d(first.pair_keys, second.pair_keys), first.width)
    return Rows.from_lengths(np.bincount(owners, minlength=len(first)), columns, np.ones(len(columns)), first.width)
