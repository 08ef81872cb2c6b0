"""The chance of a like, or the score, for any pairs of user and item."""

import logging
import math

import numpy as np
import polars as pl

from dwpz.data.ids import find_ids, positions
from dwpz.numerics.rows import Rows
from dwpz.serving.lists.recipients import Recipients, recipients_of
from dwpz.serving.run import ServedRun
from dwpz.serving.tables import numbers, stamped, texts_at
from dwpz.serving.work import Runner, Work

log = logging.getLogger(__name__)

_PEOPLE_AT_ONCE = 2_000


def pair_table(run: ServedRun, pairs: pl.DataFrame, titles: bool, runner: Runner) -> pl.DataFrame:
    """One row for each pair, in the order given."""
    askers, width = pairs["user"].unique().sort(), len(run.items)
    found = run.find_users(askers.to_list())
    owners, items = positions(askers, pairs["user"]), find_ids(run.items.ids, pairs["item"])
    strangers, missing = found.rows[owners] < 0, items < 0
    if strangers.any():  # they all get the same answer, so one stands for them all
        owners[strangers] = owners[strangers][0]

    distinct, places = np.unique((owners * width + items)[~missing], return_inverse=True)
    lengths = np.bincount(distinct // width, minlength=len(askers))
    asked = Rows.from_lengths(lengths, distinct % width, np.zeros(len(distinct)), width)
    entries, parts = [], []
    for people, group in recipients_of(run, found):
        asking = np.flatnonzero(lengths[people])
        asking = asking[np.argsort(found.keys[people[asking]], kind="stable")]
        for some in np.array_split(asking, math.ceil(len(asking) / _PEOPLE_AT_ONCE)) if len(asking) else ():
            entries.append(asked.entries_of(people[some]))
            parts.append((group.take(some), asked.take(people[some])))
    answers, values = np.empty(len(distinct), np.float32), np.full(len(pairs), np.nan, np.float32)
    for part, found_values in enumerate(runner(Work("predict", run, _values, (), parts, len(askers)))):
        answers[entries[part]] = found_values
    values[~missing] = answers[places]

    _report(pairs["user"].filter(strangers), "an unknown user, who gets the answer for someone with no history")
    _report(pairs["item"].filter(missing), "an unknown item, which get no answer")
    rated = run.log.summary.feedback == "ratings"
    basis = pl.Series(["unknown item", "crowd", "user"]).gather(np.select([missing, strangers], [0, 1], 2))
    p_like = numbers(values if rated else np.full_like(values, np.nan))
    table = stamped(run, pairs.select("user", "item", p_like=p_like, basis=basis))
    table = table.with_columns(title=texts_at(run.items.titles, items)) if titles else table
    return table if rated else table.with_columns(score=numbers(values))


def _values(run: ServedRun, part: tuple[Recipients, Rows]) -> np.ndarray:
    recipients, asked = part
    answer = run.model.predict if run.log.summary.feedback == "ratings" else run.model.score
    return answer(*recipients.fitted(run), asked)


def _report(ids: pl.Series, what: str) -> None:
    if len(ids):
        examples = ", ".join(map(repr, ids.unique(maintain_order=True).head(3)))
        log.warning("Pairs with %s: %s, such as %s.", what, f"{len(ids):,}", examples)
