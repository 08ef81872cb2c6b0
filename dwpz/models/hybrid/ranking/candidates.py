"""The first stage: fits the mixture that retrieval searches by, and adds people's own items to what it finds."""

import numpy as np

from dwpz.models.hybrid.ranking.features import gather, habit
from dwpz.models.hybrid.ranking.splits import ListQueries
from dwpz.models.hybrid.retrieval.retriever import HistoryView, Mixture, Retriever
from dwpz.models.hybrid.retrieval.search import locate
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

_STEPS = 40
_PRIOR = 20.0  # queries' worth of equal weights
NO_MIXTURE = Mixture(np.zeros((2, 0), np.float32), ())


def fit_mixture(retriever: Retriever, queries: ListQueries) -> Mixture:
    """Expectation maximisation of the likelihood of the answers that are new to their users."""
    histories = retriever.reader(queries.people.events)
    view = retriever.read(queries.people, histories, retriever.fit(queries.people, histories), NO_MIXTURE)
    answers = queries.answers.keep(locate(histories.items, queries.answers) < 0)
    shares = gather(retriever, view, answers).shares
    densities, weights = np.maximum(list(shares.values()), 0), []
    importance = answers.values / np.sqrt(row_sums(answers, answers.values))[answers.owners]
    for started in (0, 1):
        usable = np.array([started or name.startswith(("demand", "attributes")) for name in shares], np.float32)
        chosen, weight = view.started[answers.owners] == started, usable / usable.sum()
        some, counts = densities[:, chosen], importance[chosen]
        for _ in range(_STEPS):
            weight = weight * (some @ (counts / (weight @ some + np.float32(1e-9)))) + _PRIOR * usable / usable.sum()
            weight /= weight.sum()
        weights.append(weight)
    return Mixture(np.array(weights, np.float32), tuple(shares))


def best_entries(rows: Rows, count: int) -> np.ndarray:
    """The entries of each row's `count` largest values, largest first. Ties go to the earlier column."""
    bits = np.maximum(rows.values, 0).view(np.uint32)
    order = np.lexsort((rows.columns, rows.owners.astype(np.int64) << 32 | ~bits))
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

    def unseen(self, view: HistoryView, allowed: np.ndarray | None, barred: Rows, count: int) -> Rows:
        return self._retriever.candidates(view, self._shares, self._orders, allowed, barred, count)

    def own(self, view: HistoryView, allowed: np.ndarray | None, barred: Rows, count: int) -> Rows:
        items = view.histories.items
        qualifies = locate(barred, items) < 0
        qualifies &= True if allowed is None else allowed[items.columns]
        scores = habit(view.histories) * self._shares[1, items.columns] ** 0.25
        return best_rows(items.with_values(scores).keep(qualifies), count)
