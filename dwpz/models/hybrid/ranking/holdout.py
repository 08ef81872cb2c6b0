"""Measures the ranker on validation queries that it was not trained on."""

import numpy as np

from dwpz.models.hybrid.ranking.candidates import best_entries, join_rows
from dwpz.models.hybrid.ranking.queries import ListQueries
from dwpz.models.hybrid.ranking.ranker import Ranker
from dwpz.models.hybrid.retrieval.search import locate, search
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

_TOP = 10


def _gains(scores: Rows, answers: Rows) -> np.ndarray:
    best = best_entries(scores, _TOP)
    owners, worth = scores.owners[best], np.append(answers.values, 0)[locate(answers, scores)[best]]
    return np.bincount(owners, worth / np.log2(np.arange(len(best)) - np.searchsorted(owners, owners) + 2), len(scores))


def measure(ranker: Ranker, queries: ListQueries, repeats: bool) -> np.ndarray:
    """(4, queries with an answer): NDCG@10 of the ranker and of two lists of best sellers, then candidates' recall."""
    barred = join_rows(queries.people.barred(repeats), queries.barred)
    answers, view = queries.answers.keep(locate(barred, queries.answers) < 0), ranker.read(queries.people)
    scores = ranker.score(view, ranker.candidates(view, _TOP, None, barred)).chances
    lists = [scores]
    for shares in (ranker.retriever.current_demand[None], ranker.retriever.demand["strength"][None]):
        order = np.argsort(-shares, kind="stable").astype(np.int32)
        lists.append(search([], shares, order, 0 * view.started, None, (barred, barred), _TOP))
    found = row_sums(answers, answers.values * (locate(scores, answers) >= 0))
    gains, ideal = np.array([*(_gains(one, answers) for one in lists), found]), _gains(answers, answers)
    return (gains / np.maximum([ideal, ideal, ideal, row_sums(answers, answers.values)], 1e-12))[:, answers.lengths > 0]
