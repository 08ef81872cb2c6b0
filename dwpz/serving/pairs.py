"""The chance of a like for any pairs of user and item."""

import logging

import numpy as np
import polars as pl

from dwpz.data.ids import positions
from dwpz.numerics.rows import Rows
from dwpz.serving.people import Audience
from dwpz.serving.tables import numbers, stamped
from dwpz.serving.threads import in_threads
from dwpz.store.runs import Run

log = logging.getLogger(__name__)


def pair_table(run: Run, pairs: pl.DataFrame) -> pl.DataFrame:
    """One row for each pair, in the order given."""
    askers = pairs["user"].unique().sort()
    audience = Audience.of_ids(run, askers)
    owners, items = positions(askers, pairs["user"]), positions(run.ids.items, pairs["item"])
    strangers, missing = audience.users[owners] < 0, items < 0

    p_like = np.full(len(pairs), np.nan, np.float32)
    if run.plan.feedback == "clicks":
        log.warning("p_like is empty, because this store holds clicks and no ratings. `dwpz recommend` gives scores.")
    else:
        # Strangers all get the same answer, so the first stands for them all.
        owners[strangers] = np.argmin(audience.users) if strangers.any() else 0
        p_like[~missing] = _chances(run, audience, owners[~missing], items[~missing])
        _report(pairs["user"].filter(strangers), "an unknown user, who gets the crowd's answer")
    _report(pairs["item"].filter(missing), "an unknown item, so p_like is empty")

    basis = pl.Series(["unknown item", "crowd", "user"]).gather(np.select([missing, strangers], [0, 1], 2))
    return stamped(run, pairs.select("user", "item", p_like=numbers(p_like), basis=basis))


def _chances(run: Run, audience: Audience, owners: np.ndarray, items: np.ndarray) -> np.ndarray:
    width = len(run.ids.items)
    distinct, places = np.unique(owners * width + items, return_inverse=True)
    askers, lengths = np.unique(distinct // width, return_counts=True)
    asked = Rows.from_lengths(lengths, distinct % width, np.zeros(len(distinct)), width)
    audience = audience.take(askers)
    chances = np.empty(len(distinct), np.float32)

    def predict(rows: np.ndarray) -> None:
        chances[asked.entries_of(rows)] = run.model.predict(*audience.take(rows).fitted(run), asked.take(rows))

    in_threads(run, predict, audience.batches(run))
    return chances[places]


def _report(ids: pl.Series, what: str) -> None:
    if len(ids):
        examples = ", ".join(map(repr, ids.unique(maintain_order=True).head(3)))
        log.warning("Pairs with %s: %s, such as %s.", what, f"{len(ids):,}", examples)
