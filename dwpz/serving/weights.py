"""Whose data helps whom."""

import logging
from typing import Any

import numpy as np
import polars as pl

from dwpz.numerics.keys import find_sorted
from dwpz.serving.lists.recipients import StoredUsers
from dwpz.serving.run import ServedRun
from dwpz.serving.tables import ranks, stacked, stamped, texts_at
from dwpz.serving.work import Runner, TablePart, Work

log = logging.getLogger(__name__)


def everyones_weights(run: ServedRun, top: int | None) -> Work:
    return Work("export-weights", run, _block_weights, (None, top), run.blocks)


def weights_between(run: ServedRun, user: Any, source: Any, top: int | None, runner: Runner) -> pl.DataFrame:
    """The heaviest weights of one user, for one source, or both."""
    column = None if source is None else int(find_sorted(run.sources.keys, run.find_user(source).keys)[0])
    if user is not None:
        found = run.find_user(user)
        users = StoredUsers(found.ids, int(run.block_of(found.keys)[0]), found.rows)
        table = _weights(run, users, column, top)
        if table.is_empty():
            rest = run.fits(users.block).rest_weight[found.rows[0]]
            log.info("No such weight is listed. Each unlisted source weighs %g.", rest)
        return table
    if column == -1:
        log.info("That user is not in the sample from which sources are drawn.")
    table = stacked([part.table for part in runner(Work("weights", run, _block_weights, (column, None), run.blocks))])
    order = np.lexsort((np.array(table["user"].to_list(), str), -table["weight"].to_numpy()))[:top]
    return pl.DataFrame([cells.gather(order) for cells in table])


def _block_weights(run: ServedRun, source: int | None, top: int | None, block: int) -> TablePart:
    return TablePart(_weights(run, StoredUsers.of_block(run, block), source, top))


def _weights(run: ServedRun, users: StoredUsers, source: int | None, top: int | None) -> pl.DataFrame:
    fits, sources = run.fits(users.block), run.sources
    weights = fits.weights.take(users.rows)
    listed = ~run.forgotten.among(sources.keys)[weights.columns]
    listed &= sources.keys[weights.columns] != run.members(users.block).keys[users.rows][weights.owners]
    weights = weights.keep(listed if source is None else listed & (weights.columns == source))
    order = np.lexsort((weights.columns, -weights.values, weights.owners))
    order = order if top is None else order[ranks(weights.lengths) <= top]
    owners = weights.owners[order]
    columns = {
        "user": texts_at(users.ids, owners),
        "source": texts_at(sources.ids, weights.columns[order]),
        "weight": weights.values[order],
        "rest_weight": fits.rest_weight[users.rows][owners],
    }
    return stamped(run, pl.DataFrame(columns))
