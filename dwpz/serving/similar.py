"""Items that are alike, and items that are bought together."""

import numpy as np
import polars as pl

from dwpz.numerics.rows import Rows
from dwpz.serving.lists.controls import Quotas
from dwpz.serving.rules import Rules
from dwpz.serving.run import ServedRun
from dwpz.serving.tables import described, ranks, stamped, texts_at
from dwpz.serving.work import TablePart, Work

_ITEMS_AT_ONCE = 1_000
_QUOTA_DEPTH = 20  # times the list's length: further down, items are hardly related


def related_items(run: ServedRun, items: np.ndarray, rules: Rules, together: bool) -> Rows:
    """A row for each of these items, best first."""
    top, quotas = min(rules.options.top, len(run.items)), Quotas(run.items, rules.options.quotas)
    depth = min(_QUOTA_DEPTH * top, len(run.items)) if quotas else top
    if together:
        from dwpz.models.placements.together import complements

        related = complements(run.pairs, items, depth, rules.allowed, run.model.similar, run.content)
    else:
        related = run.model.similar(items, depth, rules.allowed)
    related = related.keep(related.values > 0)
    return related.keep(quotas.pick(related, top))


def related_lists(run: ServedRun, items: np.ndarray, rules: Rules, together: bool) -> Work:
    parts = [items[first : first + _ITEMS_AT_ONCE] for first in range(0, max(len(items), 1), _ITEMS_AT_ONCE)]
    return Work("export-together" if together else "export-similar", run, _part, (rules, together), parts, len(items))


def _part(run: ServedRun, rules: Rules, together: bool, items: np.ndarray) -> TablePart:
    related = related_items(run, items, rules, together)
    columns = {
        "item": texts_at(run.items.ids, items[related.owners]),
        "rank": ranks(related.lengths),
        "similar": texts_at(run.items.ids, related.columns),
        "similarity": related.values,
    }
    table = stamped(run, pl.DataFrame(columns)).hstack(described(run.items, related.columns, rules.options))
    return TablePart(table, run.items.ids[items[related.lengths == 0]])
