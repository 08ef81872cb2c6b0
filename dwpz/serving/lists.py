"""Top-N lists: the stored ones where they answer the question, and the model's where they do not."""

from dataclasses import replace

import numpy as np
import polars as pl

from dwpz.data.queries.filters import Rules
from dwpz.models.records import concatenate, take
from dwpz.models.results import Lists
from dwpz.numerics.rows import Rows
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
    """What qualifies of each person's usual list, then more if that falls short. So no two answers disagree on it."""
    top, usual_top = min(top, len(run.ids.items)), run.plan.settings.top
    repeats = run.plan.settings.repeats if rules.repeats is None else rules.repeats
    excluded = rules.excluded_for(audience.ids, len(run.ids.items))
    usual = _usual_lists(run, audience, repeats)
    kept = _head(_qualifying(usual, rules.allowed, excluded), top)
    short = np.flatnonzero((kept.scores.lengths < top) & (usual.scores.lengths >= usual_top))
    if not len(short):
        return kept
    shown = usual.scores.take(short)
    barred = _union(excluded.take(short), shown)
    more = _ranked(run, audience.take(short), max(top, usual_top), rules.allowed, barred, repeats)
    # This search is wider, and may find an item that the usual one passed over.
    ceilings = shown.values[shown.starts[1:] - 1][more.scores.owners]
    more = Lists(more.scores.with_values(np.minimum(more.scores.values, ceilings)), more.p_like)
    return _head(_gathered(run, audience, [(np.arange(len(audience.users)), kept), (short, more)]), top)


def _usual_lists(run: Run, audience: Audience, repeats: bool) -> Lists:
    """As the fit stored them, or would have. The model is loaded only for those who have none."""
    stored = (audience.users >= 0) & (repeats == run.plan.settings.repeats)
    others, width = np.flatnonzero(~stored), len(run.ids.items)
    nothing = Rows.empty(len(others), width)
    parts = [(others, _ranked(run, audience.take(others), min(run.plan.settings.top, width), None, nothing, repeats))]
    if stored.any():
        parts.append((np.flatnonzero(stored), run.lists_of(audience.users[stored])))
    return _gathered(run, audience, parts)


def _ranked(run: Run, audience: Audience, top: int, allowed: np.ndarray | None, barred: Rows, repeats: bool) -> Lists:
    def rank(rows: np.ndarray) -> tuple[np.ndarray, Lists]:
        people, fits = audience.take(rows).fitted(run)
        left_out = barred.take(rows) if repeats else _union(barred.take(rows), people.histories)
        return rows, run.model.rank(people, fits, top, allowed, left_out)

    return _gathered(run, audience, in_threads(run, rank, audience.batches(run)))


def _gathered(run: Run, audience: Audience, parts: list[tuple[np.ndarray, Lists]]) -> Lists:
    """Each part says which of the audience its lists are for. One person's lists are joined end to end."""
    if not parts:
        return Lists(Rows.empty(len(audience.users), len(run.ids.items)), np.zeros(0, np.float32))
    owners = np.concatenate([rows for rows, _ in parts])
    lists = take(concatenate([lists for _, lists in parts]), np.argsort(owners, kind="stable"))
    firsts = np.searchsorted(np.sort(owners), np.arange(len(audience.users) + 1))
    return Lists(replace(lists.scores, starts=lists.scores.starts[firsts]), lists.p_like)


def _qualifying(lists: Lists, allowed: np.ndarray | None, excluded: Rows) -> Lists:
    if len(excluded.columns):
        lists = _keep(lists, ~np.isin(lists.scores.pair_keys, excluded.pair_keys))
    return lists if allowed is None else _keep(lists, allowed[lists.scores.columns])


def _head(lists: Lists, top: int) -> Lists:
    return _keep(lists, ranks(lists.scores.lengths) <= top)


def _keep(lists: Lists, entries: np.ndarray) -> Lists:
    return Lists(lists.scores.keep(entries), lists.p_like[entries])


def _union(first: Rows, second: Rows) -> Rows:
    if not len(first.columns):
        return second
    owners, columns = np.divmod(np.union1d(first.pair_keys, second.pair_keys), first.width)
    return Rows.from_lengths(np.bincount(owners, minlength=len(first)), columns, np.ones(len(columns)), first.width)
