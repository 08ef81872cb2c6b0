"""One list at a time, as plain values and without data frames: what a service calls for each request."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np

from dwpz.data.ids import keys_of, text_array
from dwpz.data.queries.attributes import as_written
from dwpz.models.results import Lists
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
_SELECTING = [
    (field.name, field.default)
    for field in fields(ListOptions)
    if field.name not in ("top", "titles", "columns", "because")
]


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
        if not fresh and (stored := self.stored(user, options)) is not None:
            return stored
        run, unknown = self._run, list[str]()
        rules = self._rules(options)
        who = Visitors.strangers(run, text_array([VISITOR])) if user is None else self._find(user)
        if fresh:
            person = who.people(run) if isinstance(who, StoredUsers) else None
            visitor, unknown = with_fresh_events(run, who.ids[0], person, fresh)
            who = visitor if len(unknown) < len(fresh) else who
        return Listing(who.basis, self._listed(best_lists(run, who, rules), slice(None), options), unknown)

    def stored(self, user: Any, options: ListOptions = _USUAL) -> Listing | None:
        """The answer if it is simply the head of a stored list, and otherwise None. Quick enough for an event loop."""
        run = self._run
        if not isinstance(user, str) or _selects(options):
            return None
        keys = keys_of([user])
        block = int(keys[0]) * run.plan.blocks >> 64
        members, lists = run.members(block), run.lists(block)
        row = int(members.keys.searchsorted(keys[0]))
        if row == len(members.keys) or members.keys[row] != keys[0] or run.forgotten.among(keys)[0]:
            return None
        span = lists.scores.span(row)
        head = slice(span.start, span.start + options.top)
        if head.stop > span.stop or not run.items.catalogue.available[lists.scores.columns[head]].all():
            return None
        return Listing("user", self._listed(lists, head, options), [])

    def similar(self, item: Any, options: ListOptions = _USUAL, together: bool = False) -> list[dict[str, Any]]:
        """item, rank and similarity, then what the options add."""
        run = self._run
        options.check_for("similar")
        rules = self._rules(options)
        related = related_items(run, np.array([run.find_item(item)]), rules, together)
        return self._rows(related.columns, {"similarity": _short(related.values)}, options)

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

    def _listed(self, lists: Lists, entries: slice, options: ListOptions) -> list[dict[str, Any]]:
        values: dict[str, list[Any]] = {
            "score": _short(lists.scores.values[entries]),
            "p_like": _short(lists.p_like[entries]),
        }
        if options.because:
            ids = self._run.items.ids
            values["because"] = [None if item < 0 else ids[item] for item in lists.because[entries].tolist()]
        return self._rows(lists.scores.columns[entries], values, options)

    def _rows(self, items: np.ndarray, values: dict[str, list[Any]], options: ListOptions) -> list[dict[str, Any]]:
        index = self._run.items
        columns = {"item": index.ids[items].tolist(), "rank": list(range(1, len(items) + 1)), **values}
        if options.titles:
            columns["title"] = [title or None for title in index.titles[items].tolist()]
        for column in map(index.column, options.item_columns):
            columns.setdefault(column_label(column.name), as_written(column, items))
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _selects(options: ListOptions) -> bool:
    """Whether an option may change which items are listed. For a list of ids, or `repeats`, any value but None may."""
    return any(
        getattr(options, name) is not None if usual is None else getattr(options, name) for name, usual in _SELECTING
    )


def _short(values: np.ndarray) -> list[float | None]:
    """32-bit numbers as a CSV file shows them, with None for NaN."""
    return [None if text == "nan" else float(text) for text in map(str, values)]


def warm_up(run: KeptRun) -> None:
    """Serve one newcomer, so that no caller waits for the kernels to load."""
    if run.has_model:
        popular = np.argsort(-run.sales.users, kind="stable")[:3]
        visitor, _ = with_fresh_events(run, VISITOR, None, [FreshEvent(run.items.ids[item]) for item in popular])
        best_lists(run, visitor, Rules.of(_USUAL, run.items))
