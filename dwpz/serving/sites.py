"""The answers of a grouped table's run: class probabilities, their parts, and the sets' weights."""

import logging
from collections.abc import Callable

import numpy as np
import polars as pl

from dwpz.data.grouped.reading import read_rows
from dwpz.data.ids import keys_of
from dwpz.errors import InputError
from dwpz.io.formats.tables import Source
from dwpz.io.ids import spellings
from dwpz.io.table import listed
from dwpz.models.labelled.features import FeatureTable
from dwpz.serving.forgotten import ForgottenUsers
from dwpz.serving.sites_explain import parts_table
from dwpz.serving.tables import stamped, texts_at
from dwpz.store.runs import Run
from dwpz.store.sites_runs import POOLED, SitesRun

log = logging.getLogger(__name__)

Classify = Callable[[np.ndarray, FeatureTable], np.ndarray]


class Sites:
    """Its methods may be called from several threads."""

    def __init__(self, run: Run, keep: bool = False) -> None:
        """With `keep`, everything is read now, so that it goes on answering after `gc` has removed the run."""
        self._run = run = SitesRun(run.store, run.plan)
        self._forgotten, self._keys = ForgottenUsers(run.store), keys_of(run.sources.names)
        if keep:
            blocks = [run.block(block) for block in range(run.plan.blocks)]
            self._kept = (blocks, run.table, run.model, run.block(POOLED)) if run.has_model else blocks

    def predict(self, source: Source, classify: Classify | None = None) -> pl.DataFrame:
        """In the order given: row, set, the most probable label, p_<class>..., pooled, run."""
        run, sets = self._run, self._run.sources
        rows = read_rows(source, sets.roles, sets.encoding.features, sets.years)
        targets = sets.find(rows.sets.fill_null(""))
        hidden = self._hidden()
        unfitted = [at for at in np.unique(targets).tolist() if hidden[at] or run.own_fit(at) is None]
        pooled = np.isin(targets, unfitted)
        if pooled.any():
            names = rows.sets.filter(pooled).fill_null("").unique(maintain_order=True)
            log.warning("These sets are unknown or were not fitted, and get the pooled answer: %s.", listed(names, 5))
        probabilities = (classify or run.classify)(np.where(pooled, -1, targets), rows.features)
        labels = pl.Series(sets.classes, dtype=pl.String).gather(probabilities.argmax(axis=1))
        by_class = {f"p_{name}": column for name, column in zip(sets.classes, probabilities.T, strict=True)}
        return stamped(
            run, pl.DataFrame({"row": rows.ids, "set": rows.sets, "label": labels, **by_class, "pooled": pooled})
        )

    def explain(self, set_id: str, row_id: str, top: int | None = None) -> pl.DataFrame:
        """A stored row's probabilities for one set, in parts that add up to the last line."""
        run, target, hidden = self._run, self._find(set_id), self._hidden()
        table = run.table
        rows = [row for spelling in spellings(row_id) for row in np.flatnonzero(table.row_ids == spelling)]
        if not rows or hidden[run.sources.find(table.set_names[table.sets[rows[:1]]])].any():
            numbering = "" if table.roles.id else " Without --id-column, rows are numbered from 1."
            raise InputError(f"The published run has no row {row_id!r}. Give the id of an ingested row.{numbering}")
        return parts_table(run, target, table.features.take(np.array(rows[:1])), hidden, top)

    def weights(self, user: str | None, source: str | None, top: int | None) -> pl.DataFrame:
        """Listed weights, heaviest first: `top` for each set, or `top` in all when they are those of one source."""
        run, hidden, names = self._run, self._hidden(), self._run.sources.names
        helpers = ~hidden if source is None else np.arange(len(names)) == self._find(source)
        parts = []
        for target in np.flatnonzero(~hidden).tolist() if user is None else [self._find(user)]:
            fit = run.fit_of(target)
            order = np.argsort(-fit.weights, kind="stable")
            order = order[helpers[fit.listed[order]] & (fit.listed[order] != target)][:top]
            parts.append(
                (
                    np.full(len(order), target),
                    fit.listed[order],
                    fit.weights[order],
                    np.full(len(order), fit.rest_weight, np.float32),
                )
            )
        helped, helper, weight, rest = map(np.concatenate, zip(*parts, strict=True))
        order = np.arange(len(weight)) if source is None else np.argsort(-weight, kind="stable")[:top]
        ids = {"user": texts_at(names, helped[order]), "source": texts_at(names, helper[order])}
        return stamped(run, pl.DataFrame({**ids, "weight": weight[order], "rest_weight": rest[order]}))

    def _hidden(self) -> np.ndarray:
        """(sets,) those that were forgotten after the fit."""
        return self._forgotten.among(self._keys)

    def _find(self, name: str) -> int:
        [target] = self._run.sources.find([name])
        if self._forgotten.among(keys_of([name]) if target < 0 else self._keys[[target]]).any():
            raise InputError(f"The set {name!r} was erased with `dwpz forget`, and is served no more.")
        if target < 0:
            raise InputError(
                f"The published run has no set {name!r}. Give its name exactly as it was ingested, "
                "or ingest and fit again if the set is new."
            )
        return int(target)
