"""Class probabilities for the rows of a grouped table, and their parts."""

import logging
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from dwpz.data.grouped import read_rows
from dwpz.data.ids import positions
from dwpz.errors import InputError
from dwpz.io.formats.tables import Source
from dwpz.io.table import listed
from dwpz.models.inputs import Content, People
from dwpz.models.multisite.model import Grouped, is_pooled
from dwpz.models.records import take
from dwpz.models.results import Fits
from dwpz.numerics.rows import Rows
from dwpz.serving.people import find_user, withheld
from dwpz.serving.tables import stamped
from dwpz.store.runs import Run

log = logging.getLogger(__name__)


def _fitted(run: Run, sets: np.ndarray) -> list[tuple[People, Fits]]:
    """One for each of these ascending positions, of which the first may be -1 for an unknown set."""
    known, fitted = sets[sets >= 0], []
    if len(known) < len(sets):
        stranger = People(Rows.empty(1, run.data.ratings.width), np.zeros(1, np.uint64), sets[:1])
        fitted.append((stranger, run.model.fallback(stranger)))
    if len(known):
        people, fits = run.data.people(known), run.fits_of(known)
        fitted += [(people.take(one), take(fits, one)) for one in np.arange(len(known))[:, None]]
    return fitted


def _some(content: Content, rows: np.ndarray) -> Content:
    terms = tuple(replace(column, weights=column.weights.take(rows)) for column in content.terms)
    return replace(content, numbers=content.numbers[rows], terms=terms)


def _by_class(run: Run, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {f"p_{name}": column for name, column in zip(run.data.classes, probabilities.T, strict=True)}


def predict_rows(run: Run, source: Source) -> pl.DataFrame:
    """In the order given: row, set, the most probable label, p_<class>..., pooled, run."""
    rows = read_rows(source, run.data.key_columns, run.basis, run.content)
    sets = positions(run.ids.users, rows.sets.fill_null(""))
    sets[np.isin(sets, np.flatnonzero(withheld(run, run.ids.users)))] = -1
    order = np.argsort(sets, kind="stable")
    distinct, firsts = np.unique(sets[order], return_index=True)

    model = cast(Grouped, run.model)
    probabilities, pooled = np.empty((len(sets), len(run.data.classes))), np.zeros(len(sets), bool)
    for (person, fits), asked in zip(_fitted(run, distinct), np.split(order, firsts)[1:], strict=True):
        probabilities[asked] = model.probabilities(person, fits, _some(rows.content, asked))
        pooled[asked] = is_pooled(person, fits)
    if pooled.any():
        unfitted = rows.sets.filter(pooled).fill_null("").unique(maintain_order=True)
        log.warning("These sets are unknown or were not fitted, and get the pooled answer: %s.", listed(unfitted, 5))
    labels = pl.Series(run.data.classes, dtype=pl.String).gather(probabilities.argmax(axis=1))
    columns = {"row": rows.ids, "set": rows.sets, "label": labels, **_by_class(run, probabilities), "pooled": pooled}
    return stamped(run, pl.DataFrame(columns))


def explain_row(run: Run, set_id: str, row_id: str, top: int = 5) -> pl.DataFrame:
    """A stored row's probabilities for one set, in parts that add up to the last line, naming `top` sources."""
    target, [row] = find_user(run, set_id), positions(run.ids.items, [row_id])
    hidden = withheld(run, run.ids.users)
    if row < 0 or hidden[run.data.ratings.owners[run.data.ratings.columns == row]].any():
        numbering = "" if run.data.key_columns[1:] else " Without --id-column, rows are numbered from 1."
        raise InputError(f"The published run has no row {row_id!r}. Give the id of an ingested row.{numbering}")
    [(person, fits)] = _fitted(run, np.array([target]))
    parts = cast(Grouped, run.model).parts(person, fits, int(row))

    weights = np.full(len(run.ids.users), fits.rest_weight[0], np.float64)
    weights[fits.weights.columns], weights[target] = fits.weights.values, 1.0
    own = np.flatnonzero(parts.sets == target)
    sources = np.flatnonzero((parts.sets >= 0) & (parts.sets != target) & ~hidden[parts.sets])
    named = np.r_[own, sources[np.argsort(-np.abs(parts.added[sources]).sum(axis=1), kind="stable")[:top]]]
    rest = np.setdiff1d(np.arange(len(parts.sets)), named)
    added = [parts.start, *parts.added[named], parts.added[rest].sum(axis=0), parts.start + parts.added.sum(axis=0)]
    table = pl.DataFrame(
        {
            "part": ["start", *["own rows"] * len(own), *["source"] * (len(named) - len(own)), "other sets", "total"],
            "source": [None, *run.ids.users[parts.sets[named]].tolist(), None, None],
            "weight": [None, *weights[parts.sets[named]].tolist(), None, None],
            "evidence": [
                None,
                *np.r_[parts.evidence[named], parts.evidence[rest].sum(), parts.evidence.sum()].tolist(),
            ],
            **_by_class(run, np.array(added)),
        }
    )
    return table if len(rest) else table.filter(pl.col("part") != "other sets")
