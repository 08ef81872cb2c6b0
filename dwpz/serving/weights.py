"""Whose data helps whom."""

import logging

import numpy as np
import polars as pl

from dwpz.serving.people import withheld
from dwpz.serving.tables import stamped, texts_at
from dwpz.store.runs import Run

log = logging.getLogger(__name__)


def weight_table(run: Run, user: int | None, source: int | None, top: int | None) -> pl.DataFrame:
    """Listed weights, heaviest first: `top` for each user, or `top` in all when they are those of one source."""
    asked = np.arange(len(run.ids.users)) if user is None else np.array([user])
    blocks = np.unique(run.block_of(asked)).tolist()
    listed = pl.concat([_block_weights(run, block, user, source) for block in blocks])
    named = pl.concat([listed["user"].unique(), listed["source"].unique()]).unique().to_numpy()
    if len(gone := named[withheld(run, run.ids.users[named])]):
        listed = listed.filter(~pl.col("user").is_in(gone.tolist()), ~pl.col("source").is_in(gone.tolist()))

    if source is not None:
        listed = listed.sort("weight", descending=True, maintain_order=True)[:top]
    elif top is not None:
        listed = listed.filter(pl.int_range(pl.len()).over("user") < top)
    if user is not None and listed.is_empty():
        log.info("No such weight is listed. Each unlisted source weighs %g.", run.fits_of(asked).rest_weight[0])
    ids = {name: texts_at(run.ids.users, listed[name].to_numpy()) for name in ("user", "source")}
    return stamped(run, listed.with_columns(**ids))


def _block_weights(run: Run, block: int, user: int | None, source: int | None) -> pl.DataFrame:
    fits = run.fits(block)
    owners = fits.weights.owners
    table = pl.DataFrame(
        {
            "user": run.users_of(block).astype(np.int32)[owners],
            "source": fits.weights.columns,
            "weight": fits.weights.values,
            "rest_weight": fits.rest_weight[owners],
        }
    )
    wanted = [pl.col(name) == place for name, place in [("user", user), ("source", source)] if place is not None]
    others = table.filter(pl.col("user") != pl.col("source"), *wanted)
    return others.sort("user", "weight", "source", descending=[False, True, False])
