"""Turns what a caller asks of a recommender's run into the work that answers it."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from dwpz.data.queries.filters import is_table
from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.serving.audience import audiences
from dwpz.serving.lists.histories import VISITOR, FreshEvent, Histories, read_histories, with_fresh_events
from dwpz.serving.lists.parts import lists_for, lists_for_everyone
from dwpz.serving.lists.recipients import Recipients, StoredUsers, Visitors, recipients_of
from dwpz.serving.options import Kind
from dwpz.serving.outputs import Answer
from dwpz.serving.rules import Rules
from dwpz.serving.run import ServedRun
from dwpz.serving.similar import related_lists
from dwpz.serving.work import Runner

if TYPE_CHECKING:
    from dwpz.data.queries.history import Scale

log = logging.getLogger(__name__)


def as_list(given: Any) -> list[Any]:
    """One id, or any collection of them."""
    if hasattr(given, "columns"):
        raise InputError("Expected an id or a list of ids, but got a data frame. Give one of its columns.")
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def groups_for(run: ServedRun, user: Any, history: Any, scale: Scale | None) -> tuple[list[Any], list[str] | None]:
    """Recipients or Histories, and the order of their ids if they were asked for in one."""
    if history is not None and user is not None:
        raise InputError("Give a user or a history, not both. A history's `user` column says whose it is.")
    if scale is not None and not is_table(history):
        raise InputError("A scale describes the ratings in a history. Give such a table too, or leave the scale out.")
    if history is not None:
        return read_histories(run, history, scale) if is_table(history) else [_basket(run, as_list(history))], None
    found = run.find_users(as_list(user)).refuse_forgotten()
    if len(unknown := found.ids[found.rows < 0]):
        names = ", ".join(map(repr, unknown[:5].tolist()))
        log.warning("%d unknown user(s) get the answer for someone with no history: %s.", len(unknown), names)
    firsts = {name: place for place, name in reversed(list(enumerate(found.ids.tolist())))}
    is_first = np.isin(np.arange(len(found.ids)), list(firsts.values()))
    groups = [group.take(np.flatnonzero(is_first[people])) for people, group in recipients_of(run, found)]
    return groups or [Visitors.strangers(run, found.ids)], found.ids[is_first].tolist()


def one_recipient(run: ServedRun, user: Any, history: Any, scale: Scale | None) -> Recipients:
    """With both a user and a history, that user's part of it, or all of it if it names nobody."""
    groups, _ = groups_for(run, [user] if history is None else None, history, scale)
    if history is None:
        return groups[0]
    parts = [each if isinstance(each, Histories) else Histories(each.ids, each.given.events) for each in groups]
    names = [name for part in parts for name in part.ids.tolist()]
    if user is None and len(names) == 1:
        return groups[0] if isinstance(groups[0], Visitors) else parts[0].recipients(run)[0]
    found = run.find_users([] if user is None else [user]).refuse_forgotten()
    for part in parts if user is not None else ():
        if len(rows := np.flatnonzero((part.ids == found.ids[0]) | (names == [VISITOR]))):
            [(_, who)] = recipients_of(run, found)
            stored = who if isinstance(who, StoredUsers) else None
            return Histories(found.ids, part.events.take(rows), stored).recipients(run)[0]
    raise InputError(f"The history has the events of {len(names):,} user(s), such as {names[0]!r}. Name one of them.")


def _basket(run: ServedRun, items: list[Any]) -> Visitors:
    limits.refuse_above(limits.RATINGS_PER_USER, len(items), "items", "The history", "Ingest this many instead.")
    visitor, unknown = with_fresh_events(run, VISITOR, None, [FreshEvent(item) for item in items])
    if unknown and len(unknown) == len(items):
        raise InputError(
            f"The history has no item of the store: it has {unknown[0]!r}, not ids like {run.items.ids[0]!r}."
        )
    if unknown:
        log.warning("Items in the history that the catalogue lacks: %d, such as %r.", len(unknown), unknown[0])
    return visitor


def list_answer(
    run: ServedRun, rules: Rules, user: Any = None, history: Any = None, scale: Scale | None = None
) -> Answer:
    if rules.options.new_items and not run.sales.is_new.any():
        log.warning("No item is new, so no places are kept.")
    if user is None and history is None and scale is None:
        summary, options = run.log.summary, rules.options
        rows = summary.users * min(options.top, summary.items if rules.allowed is None else int(rules.allowed.sum()))
        may_be_short = options.only_repeats or options.min_p_like or options.max_per
        return Answer(lists_for_everyone(run, rules), ("user", None), True, rows=0 if may_be_short else rows)
    groups, order = groups_for(run, user, history, scale)
    many = history is not None and sum(len(group.ids) for group in groups) > 1
    return Answer(lists_for(run, rules, groups), ("user", order), for_everyone=many)


def item_answer(run: ServedRun, rules: Rules, kind: Kind, items: np.ndarray | None, runner: Runner) -> Answer:
    """Without `items`, for every item that is available."""
    asked = np.flatnonzero(run.items.catalogue.available) if items is None else items
    if kind != "audience":
        return Answer(related_lists(run, asked, rules, kind == "together"), None, len(asked) > 1, "item")
    if rules.allowed is not None:
        if items is not None and len(barred := items[~rules.allowed[items]]):
            log.warning(
                "Items that are unlisted or filtered out get no audience, such as %r.", run.items.ids[barred[0]]
            )
        asked = asked[rules.allowed[asked]]
    return Answer(audiences(run, asked, rules, runner), None, True, "item")
