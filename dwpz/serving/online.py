"""One list at a time, as plain values and without data frames: what a service calls for each request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from dwpz.data.ids import text_array
from dwpz.data.queries.attributes import as_written
from dwpz.numerics.rows import Rows
from dwpz.serving.lists.histories import VISITOR, FreshEvent, with_fresh_events
from dwpz.serving.lists.ranking import best_lists
from dwpz.serving.lists.recipients import Basis, Recipients, StoredUsers, Visitors, recipients_of
from dwpz.serving.options import ListOptions
from dwpz.serving.rules import Rules
from dwpz.serving.run import KeptRun
from dwpz.serving.similar import related_items
from dwpz.serving.tables import column_label
from dwpz.store.runs import Run

__all__ = ["FreshEvent", "Listing", "Online", "warm_up"]
_USUAL = ListOptions()


@dataclass(frozen=True)
class Listing:
    basis: Basis
    items: list[dict[str, Any]]  # item, rank, score and p_like, then what the options add
    unknown_items: list[str]  # fresh events for these were left out


class Online:
    """Holds a recommender's run in memory. Its methods may be called from several threads."""

    def __init__(self, run: Run) -> None:
        self._run, self.run_id = KeptRun(run), run.plan.run
        warm_up(self._run)

    def recommend(self, user: Any, fresh: Sequence[FreshEvent] = (), options: ListOptions = _USUAL) -> Listing:
        """A stored user's list, after their `fresh` events if there are any. With no user, those are a basket."""
        run, unknown = self._run, list[str]()
        rules = self._rules(options)
        who = Visitors.strangers(run, text_array([VISITOR])) if user is None else self._find(user)
        if fresh:
            stored = who.people(run) if isinstance(who, StoredUsers) else None
            visitor, unknown = with_fresh_events(run, who.ids[0], stored, fresh)
            who = visitor if len(unknown) < len(fresh) else who
        lists = best_lists(run, who, rules)
        columns: dict[str, list[Any]] = {"score": _short(lists.scores.values), "p_like": _short(lists.p_like)}
        if options.because:
            columns["because"] = [None if item < 0 else run.items.ids[item] for item in lists.because.tolist()]
        return Listing(who.basis, self._rows(lists.scores, columns, options), unknown)

    def similar(self, item: Any, options: ListOptions = _USUAL, together: bool = False) -> list[dict[str, Any]]:
        """item, rank and similarity, then what the options add."""
        run = self._run
        options.check_for("similar")
        rules = self._rules(options)
        related = related_items(run, np.array([run.find_item(item)]), rules, together)
        return self._rows(related, {"similarity": _short(related.values)}, options)

    def _rules(self, options: ListOptions) -> Rules:
        """A site may well name items that are newer than the run, which is worth neither a check nor a notice."""
        index = self._run.items
        for name, ids in ("allow", options.allow), ("deny", options.deny):
            if isinstance(ids, list | tuple):
                places = index.find(ids)
                options = replace(options, **cast(dict[str, Any], {name: index.ids[places[places >= 0]].tolist()}))
        return Rules.of(options, index, standing=True)

    def _find(self, user: Any) -> Recipients:
        [(_, who)] = recipients_of(self._run, self._run.find_users([user]).refuse_forgotten())
        return who

    def _rows(self, listed: Rows, values: dict[str, list[Any]], options: ListOptions) -> list[dict[str, Any]]:
        index, items = self._run.items, listed.columns
        columns = {"item": index.ids[items].tolist(), "rank": list(range(1, len(items) + 1)), **values}
        if options.titles:
            columns["title"] = [title or None for title in index.titles[items].tolist()]
        for column in map(index.column, options.item_columns):
            columns.setdefault(column_label(column.name), as_written(column, items))
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _short(values: np.ndarray) -> list[float | None]:
    """32-bit numbers as a CSV file shows them, with None for NaN."""
    return [None if text == "nan" else float(text) for text in map(str, values)]


def warm_up(run: KeptRun) -> None:
    """Serve one newcomer, so that no caller waits for the kernels to load."""
    if run.has_model:
        popular = np.argsort(-run.sales.users, kind="stable")[:3]
        visitor, _ = with_fresh_events(run, VISITOR, None, [FreshEvent(run.items.ids[item]) for item in popular])
        best_lists(run, visitor, Rules.of(_USUAL, run.items))
