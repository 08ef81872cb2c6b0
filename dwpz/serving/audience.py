"""Whom to tell about an item: each block's likeliest users, and then the likeliest of those."""

from __future__ import annotations

from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dwpz.serving.lists.recipients import StoredUsers
from dwpz.serving.rules import Rules
from dwpz.serving.run import ServedRun
from dwpz.serving.tables import described, ranks, stamped, texts_at
from dwpz.serving.work import Runner, TablePart, Work

if TYPE_CHECKING:
    from collections.abc import Generator

    from dwpz.models.placements.audience import Campaign

# For each item, the best users so far: their scores and ids, each (users, items). A gap scores minus infinity.
_Best = tuple[np.ndarray, np.ndarray]
_ITEMS_AT_ONCE = 128
_EVENTS_PER_PERSON = 400  # scoring so many events takes about as long as ranking for one person


def audiences(run: ServedRun, items: np.ndarray, rules: Rules, runner: Runner) -> Generator[TablePart, None, None]:
    from dwpz.models.placements.audience import KERNEL_ENTRIES, AudienceModel

    model, size = AudienceModel(run.context), max(1, min(_ITEMS_AT_ONCE, KERNEL_ENTRIES // 2 // len(run.items)))
    batches = [items[first : first + size] for first in range(0, max(len(items), 1), size)]
    parts = ((campaign, block) for campaign in map(model.campaign, batches) for block in run.blocks)
    effort = 1 + len(batches) * run.log.summary.events // _EVENTS_PER_PERSON
    with closing(runner(Work("export-audience", run, _best_of_block, (rules,), parts, effort))) as results:
        for batch in batches:
            best = next(results)
            for more in islice(results, run.plan.blocks - 1):
                scores, ids = (np.concatenate(pair) for pair in zip(best, more, strict=True))
                best = _best(scores, ids, rules.options.top)
            yield _table(run, batch, best, rules)


def _best_of_block(run: ServedRun, rules: Rules, part: tuple[Campaign, int]) -> _Best:
    campaign, block = part
    items = campaign.items
    users = StoredUsers.of_block(run, block)
    if not (len(users.ids) and len(items)):
        return np.zeros((0, len(items)), np.float32), np.zeros((0, len(items)), users.ids.dtype)
    people = users.people(run)
    scores, places = campaign.scores(people), np.full(len(run.items), -1)
    places[items] = np.arange(len(items))
    for barred in people.barred(bool(rules.options.repeats)), rules.excluded_for(users.ids, len(run.items)):
        barred = barred.keep(places[barred.columns] >= 0)
        scores[barred.owners, places[barred.columns]] = -np.inf
    ids = np.broadcast_to(users.ids[:, None], scores.shape)
    return _best(scores, ids, rules.options.top)


def _best(scores: np.ndarray, ids: np.ndarray, top: int) -> _Best:
    """Ties go to the earlier user, who has the lower key, so the answer does not depend on the blocks."""
    order = np.argsort(-scores, axis=0, kind="stable")[:top]
    return np.take_along_axis(scores, order, 0), np.take_along_axis(ids, order, 0)


def _table(run: ServedRun, items: np.ndarray, best: _Best, rules: Rules) -> TablePart:
    scores, ids = (each.T for each in best)
    listed = np.isfinite(scores)
    lengths = listed.sum(axis=1)
    owners = np.repeat(items, lengths)
    columns = {
        "item": texts_at(run.items.ids, owners),
        "rank": ranks(lengths),
        "user": texts_at(ids[listed], np.arange(len(owners))),
        "score": scores[listed],
    }
    table = stamped(run, pl.DataFrame(columns)).hstack(described(run.items, owners, rules.options))
    return TablePart(table, run.items.ids[items[lengths == 0]])
