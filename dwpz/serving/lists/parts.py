"""Lists as a table, one task at a time."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from dwpz.serving.lists.histories import Histories
from dwpz.serving.lists.ranking import best_lists, may_need_model
from dwpz.serving.lists.recipients import Recipients, StoredUsers
from dwpz.serving.rules import Rules
from dwpz.serving.run import ServedRun
from dwpz.serving.tables import described, numbers, ranks, repeated, stacked, stamped, texts_at
from dwpz.serving.work import TablePart, Work

Share = tuple[int, int, int]  # a block, which slice of its users, and of how many
_ROWS_AT_ONCE = 1_000_000
_READ_PER_RANKED = 5  # copying so many stored lists counts as much as ranking one
_FEWEST_SHARES = 8  # so that every core has work even where a run has one block


def lists_for_everyone(run: ServedRun, rules: Rules) -> Work:
    users = run.log.summary.users
    modelled = users if may_need_model(run, rules) else 0
    tasks = max(min(_FEWEST_SHARES, modelled // 500), users * min(rules.options.top, len(run.items)) / _ROWS_AT_ONCE)
    slices = max(1, math.ceil(tasks / run.plan.blocks))
    shares = [(block, index, slices) for block in run.blocks for index in range(slices)]
    return Work("export-lists", run, _part, (rules,), shares, modelled or users // _READ_PER_RANKED)


def lists_for(run: ServedRun, rules: Rules, groups: Sequence[Recipients | Histories]) -> Work:
    stored = not may_need_model(run, rules)
    modelled = sum(len(group.ids) for group in groups if not (stored and isinstance(group, StoredUsers)))
    return Work("export-lists", run, _part, (rules,), groups, modelled)


def _part(run: ServedRun, rules: Rules, who: Share | Recipients | Histories) -> TablePart:
    if isinstance(who, tuple):
        block, index, slices = who
        users = StoredUsers.of_block(run, block)
        who = users.take(np.array_split(np.arange(len(users.ids)), slices)[index])
    parts = [_table(run, group, rules) for group in (who.recipients(run) if isinstance(who, Histories) else [who])]
    return TablePart(stacked([part.table for part in parts]), np.concatenate([part.unanswered for part in parts]))


def _table(run: ServedRun, recipients: Recipients, rules: Rules) -> TablePart:
    lists, options = best_lists(run, recipients, rules), rules.options
    scores = lists.scores
    columns = {
        "user": texts_at(recipients.ids, scores.owners),
        "rank": ranks(scores.lengths),
        "item": texts_at(run.items.ids, scores.columns),
        "score": scores.values,
        "p_like": numbers(lists.p_like),
        "basis": repeated(recipients.basis, len(scores.values)),
    }
    added = described(run.items, scores.columns, options)
    if options.because:
        added.append(texts_at(run.items.ids, lists.because).alias("because"))
        if options.titles:
            added.append(texts_at(run.items.titles, lists.because).alias("because_title"))
    return TablePart(stamped(run, pl.DataFrame(columns)).hstack(added), recipients.ids[scores.lengths == 0])
