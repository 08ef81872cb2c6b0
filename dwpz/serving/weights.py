"""Whose data helps whom."""

import logging

import numpy as np
import polars as pl

from dwpz.io import limits
from dwpz.serving.people import withheld
from dwpz.serving.tables import stamped, texts_at
from dwpz.store.runs import Run

log = logging.getLogger(__name__)


def weight_table(run: Run, user: int | None, source: int | None, top: int | None) -> pl.DataFrame:
    """Listed weights, heaviest first: `top` for each user, or `top` in all when they are those of one source."""
    asked = np.arange(len(run.ids.users)) if user is None else np.array([user])
    gone = np.flatnonzero(withheld(run, run.ids.users)).tolist()
    wanted = [pl.col("user") != pl.col("source"), ~pl.col("user").is_in(gone), ~pl.col("source").is_in(gone)]
    wanted += [pl.col(name) == place for name, place in [("user", user), ("source", source)] if place is not None]
    parts = []
    for block in np.unique(run.block_of(asked)).tolist():
        part = (
            _block_weights(run, block).filter(wanted).sort("user", "weight", "source", descending=[False, True, False])
        )
        parts.append(part if top is None else part.filter(pl.int_range(pl.len()).over("user") < top))
        remedy = "Keep each user's heaviest weights with --top."
        limits.refuse_above(limits.ANSWER_ROWS, sum(map(len, parts)), "rows or more", "The answer", remedy)

    listed = pl.concat(parts)
    if source is not None:
        listed = listed.sort("weight", descending=True, maintain_order=True)[:top]
    if user is not None and listed.is_empty():
        log.info("No such weight is listed. Each unlisted source weighs %g.", run.fits_of(asked).rest_weight[0])
    ids = {name: texts_at(run.ids.users, listed[name].to_numpy()) for name in ("user", "source")}
    return stamped(run, listed.with_columns(**ids))


def _block_weights(run: Run, block: int) -> pl.DataFrame:
    fits = run.fits(block)
    owners = fits.weights.owners
    columns = {
        "user": run.users_of(block).astype(np.int32)[owners],
        "source": fits.weights.columns,
        "weight": fits.weights.values,
        "rest_weight": fits.rest_weight[owners],
    }
    return pl.DataFrame(columns)
