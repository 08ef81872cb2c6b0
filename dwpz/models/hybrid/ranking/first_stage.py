"""Fits the weights of the mixture that retrieval searches by, so that it ranks the validation answers high."""

import numpy as np

from dwpz.models.hybrid.ranking.candidates import CandidateGenerator
from dwpz.models.hybrid.ranking.features.pairs import gather
from dwpz.models.hybrid.ranking.queries import ListQueries
from dwpz.models.hybrid.ranking.splits import ListSplit
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.models.hybrid.retrieval.search import locate
from dwpz.models.hybrid.retrieval.views import view_of
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.optimize import minimize
from dwpz.numerics.rows import Rows

_STEPS = 25
_SPREAD = 1.5  # of the Gaussian prior on each weight's logarithm
_RELEASE_BOOST = 4.0
_MOST_FOR_NEW = 0.12  # of the mixture
_KEPT = 0.3  # of the candidates that are not answers


def _best_weights(shares: np.ndarray, labels: Rows, multiples: np.ndarray, floor: float) -> np.ndarray:
    """Maximises the chance that the mixture gives each answer among its query's candidates."""
    owners, answers = labels.owners, row_sums(labels, labels.values)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        weights = np.exp(_SPREAD * position).astype(np.float32) / len(position)
        sums = weights @ shares
        heights = np.maximum(sums, 0) + np.float32(floor) * weights.sum()
        totals = row_sums(labels, heights * multiples) + np.float32(1e-20)
        slopes = multiples * (answers / totals)[owners] - labels.values / heights
        loss = answers.astype(float) @ np.log(totals) - labels.values.astype(float) @ np.log(heights)
        gradient = _SPREAD * weights * (shares @ (slopes * (sums > 0)) + floor * slopes.sum())
        return float(loss + position @ position / 2), gradient + position

    weights = np.exp(_SPREAD * minimize(objective, np.zeros(len(shares)), _STEPS, 1e-5)[0])
    return weights / weights.sum()


def fit_mixture(retriever: Retriever, queries: ListQueries, split: ListSplit, seed: int) -> Mixture:
    """On the candidates that equal weights find. The likelihood over the whole catalogue would be spent on its tail."""
    people, components = queries.people, retriever.components
    shared = np.array([name.startswith(("demand", "attributes")) and "closings" not in name for name in components])
    equal = Mixture(np.array([shared / shared.sum(), np.full(len(shared), 1 / len(shared))], np.float32), components)
    histories = retriever.reader(people.events)
    view = view_of(retriever, people, histories, retriever.fit(people, histories), equal)
    found = CandidateGenerator(retriever, equal).unseen(
        view, split.asked, queries.barred, 3 * retriever.config.candidates // 2
    )
    answers = queries.answers
    worth = answers.values / np.sqrt(row_sums(answers, answers.values))[answers.owners]
    labels = found.with_values(np.append(worth, 0)[locate(answers, found)])
    sampled = np.random.default_rng(seed).random(len(labels.values)) < _KEPT
    labels = labels.keep(((labels.values > 0) | sampled) & (row_sums(labels, labels.values) > 0)[labels.owners])
    sums = gather(retriever, view, labels).shares
    shares, weights = np.array([sums[name] for name in components]), np.zeros_like(equal.weights)
    for started, usable in enumerate(equal.weights > 0):
        chosen = view.started[labels.owners] == started
        multiples = np.where(labels.values[chosen] > 0, 1, 1 / _KEPT).astype(np.float32)
        weights[started, usable] = _best_weights(
            shares[usable][:, chosen], labels.keep(chosen), multiples, retriever.floor
        )
    # A handful of queries can hand the whole mixture to new items, which would then be the only candidates.
    new = np.array([name.startswith(("new items", "demand, expected")) for name in components])
    held, rest = (weights[:, some].sum(axis=1, keepdims=True) for some in (new, ~new))
    capped = np.minimum(held, _MOST_FOR_NEW)
    weights *= np.where(new, capped / np.maximum(held, 1e-20), (1 - capped) / np.maximum(rest, 1e-20))
    # Only a cut at a date shows how real new items fare. Elsewhere they stand in for releases, which draw more notice.
    boost = 1.0 if split.kind == "date" else _RELEASE_BOOST
    return Mixture(weights, components, int((retriever.cold & split.asked).sum()), boost)
