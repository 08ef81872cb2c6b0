"""The first stage: each person's likeliest new items under the mixture, and the likeliest of their own."""

import numpy as np

from dwpz.models.hybrid.ranking.features.people import habit
from dwpz.models.hybrid.retrieval.factors import cosines
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.models.hybrid.retrieval.search import locate, search
from dwpz.models.hybrid.retrieval.views import HistoryView
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.largest import descending
from dwpz.numerics.rows import Rows

_NEW_SHARE = 16  # each of the two searches for new items adds one candidate for this many
_NEW_POOL = 512


def best_entries(rows: Rows, count: int) -> np.ndarray:
    """The entries of each row's `count` largest values, largest first."""
    order = descending(rows)
    return order[np.arange(len(order)) - np.repeat(rows.starts[:-1], rows.lengths) < count]


def best_rows(rows: Rows, count: int) -> Rows:
    best = best_entries(rows, count)
    return Rows.from_lengths(np.minimum(rows.lengths, count), rows.columns[best], rows.values[best], rows.width)


def join_rows(first: Rows, second: Rows) -> Rows:
    """Each row of the first, followed by the same row of the second."""
    both = Rows.stack([first, second]).take(np.arange(2 * len(first)).reshape(2, -1).T.ravel())
    return Rows(both.starts[::2].copy(), both.columns, both.values, both.width)


class CandidateGenerator:
    def __init__(self, retriever: Retriever, mixture: Mixture) -> None:
        self._retriever, self._shares = retriever, retriever.shares(mixture)
        self._orders = np.argsort(-self._shares, axis=1, kind="stable").astype(np.int32)
        self._new = np.zeros(0, np.int32)  # the items with no events, likeliest to be popular first
        if "expected" in retriever.demand:
            self._new = np.argsort(-retriever.demand["expected"], kind="stable")[: retriever.cold.sum()].astype(
                np.int32
            )

    def unseen(self, view: HistoryView, allowed: np.ndarray | None, barred: Rows, count: int) -> Rows:
        """`count` items by the mixture, and a few more that have no events yet, which the mixture knows little of."""
        retriever, excluded = self._retriever, (barred, view.histories.items)
        found = search(view.search_terms(retriever), self._shares, self._orders, view.started, allowed, excluded, count)
        new = self._new if allowed is None else self._new[allowed[self._new]]
        if not len(new):
            return found
        query, room = view.queries["new items"], count // _NEW_SHARE
        nothing, open_ = np.zeros_like(self._shares), retriever.cold if allowed is None else retriever.cold & allowed
        terms, taken = [(query.rows.with_values(query.weights[0]), query.table)], join_rows(*excluded)
        linked = search(terms, nothing, self._orders[:, :0], view.started, open_, (taken, found), room)
        extra = self._by_expected_audience(view, new[:_NEW_POOL], room)
        extra = join_rows(linked, extra.keep(locate(join_rows(join_rows(taken, found), linked), extra) < 0))
        usual = row_sums(found, found.values) / np.float32(count)
        return join_rows(found, extra.with_values(usual[extra.owners]))

    def _by_expected_audience(self, view: HistoryView, pool: np.ndarray, count: int) -> Rows:
        people, expected = len(view.points), self._retriever.predictions
        every = np.tile(pool, people)
        asked = Rows.from_lengths(
            np.full(people, len(pool)), every, np.zeros(len(every), np.float32), view.points.width
        )
        weights = view.windows.get("recent", view.windows["all"])[None].astype(np.float32)
        closeness = cosines(view.points, weights, asked, expected.vectors).reshape(people, len(pool))
        count = min(count, len(pool))
        best = np.argpartition(-4 * closeness - expected.popularity[pool], count - 1, axis=1)[:, :count]
        return Rows.from_lengths(np.full(people, count), pool[best].ravel(), np.zeros(best.size), asked.width)

    def own(self, view: HistoryView, allowed: np.ndarray | None, barred: Rows, count: int) -> Rows:
        items = view.histories.items
        qualifies = locate(barred, items) < 0
        qualifies &= True if allowed is None else allowed[items.columns]
        scores = habit(view.histories) * self._shares[1, items.columns] ** 0.25
        return best_rows(items.with_values(scores).keep(qualifies), count)
