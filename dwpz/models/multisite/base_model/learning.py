"""Learns the base model: each cluster's rule, then boosted trees, then the rules again with the trees as terms."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.inputs import Sharing
from dwpz.models.labelled.rows import LabelledRows
from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.models.multisite.base_model.basis import PolynomialBasis
from dwpz.models.multisite.base_model.boosting import LARGE, Boosting, fold_count
from dwpz.models.multisite.base_model.rules import ClusterRule, learn_rule, modelled
from dwpz.models.multisite.base_model.terms import BaseTerms, tree_inputs
from dwpz.models.multisite.config import MultisiteConfig

_MOST_MARKED, _MARK_ROWS = 16, 50  # sets that the trees know by name, and the rows that each needs
_RATE_ROWS = 300  # for the trees to see a set's class rate: that of fewer would give away the held-out labels
_SAMPLE = 20_000
# The prior mean. Left-out scores understate weak trees, which saw fewer rows than the rule and are not yet averaged.
_TREES_SLOPE = 0.35


@dataclass(frozen=True)
class LearnedBase:
    terms: BaseTerms
    rules: tuple[ClusterRule, ...]  # by cluster
    left_out: np.ndarray  # (rows, logits) each row's logits with its unit left out


def _contexts(data: LabelledRows) -> np.ndarray:
    """(sets, context) a mark for each of the largest sets, and each set's rate of the commonest class, about 0."""
    known, largest = data.sizes >= _MARK_ROWS, np.argsort(-data.sizes, kind="stable")[:_MOST_MARKED]
    common = data.labels == np.bincount(data.labels).argmax()
    rates = np.bincount(data.sets, common - common.mean(), data.set_count) / np.maximum(data.sizes, 1)
    rates *= data.sizes >= _RATE_ROWS
    return np.c_[np.arange(data.set_count)[:, None] == largest[known[largest]], rates].astype(np.float32)


def _with_rules(
    data: LabelledRows,
    scaled: ScaledInputs,
    terms: BaseTerms,
    clusters: np.ndarray,
    outputs: list[tuple[int, np.ndarray]],
    config: MultisiteConfig,
) -> LearnedBase:
    """`outputs` has each forest's logit, and what it gives to the rows that it has not seen."""

    def expand(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([terms.basis.expand(scaled.take(rows)), *(output[rows] for _, output in outputs)])

    rules, logits = [], np.empty((len(data), len(modelled(data.classes))))
    means = np.zeros((logits.shape[1], len(terms.means) + len(outputs)))
    for column, (logit, _) in enumerate(outputs, len(terms.means)):
        means[logit, column] = _TREES_SLOPE
    for cluster in range(terms.clusters):
        rows, columns = np.flatnonzero(clusters[data.sets] == cluster), terms.columns_of(cluster)
        rule, logits[rows] = learn_rule(data, rows, expand, terms.kinds[columns], means, config)
        place = np.eye(len(terms.kinds))[columns]
        rules.append(ClusterRule(rule.slopes @ place, rule.variances @ place, place.T @ rule.axes))
    return LearnedBase(terms, tuple(rules), logits)


def learn_base_model(
    data: LabelledRows,
    scaled: ScaledInputs,
    basis: PolynomialBasis,
    clusters: np.ndarray,
    sharing: Sharing,
    config: MultisiteConfig,
) -> LearnedBase:
    means = basis.expand(scaled.take(slice(None, None, len(data) // _SAMPLE + 1))).mean(axis=0)
    terms = BaseTerms(basis, (), int(clusters.max()) + 1, _contexts(data), means)
    plain = _with_rules(data, scaled, terms, clusters, [], config)
    borrows = sharing != "own" or np.count_nonzero(data.sizes) == 1
    if len(data) < config.boosting.fewest_rows or not 1 < data.classes <= config.boosting.most_classes or not borrows:
        return plain

    # Trees on the residuals add what the rules miss. Trees of their own do better where the truth is sharp-edged,
    # until the table is so large that the first kind can undo the rules' curves.
    contexts = terms.contexts[data.sets] * np.float32(sharing != "pooled")
    inputs = tree_inputs(scaled, contexts, clusters[data.sets])
    boosting = Boosting(inputs, data.weights, data.folds(fold_count(len(data))), config.boosting, data.seed)
    boosted = [
        (logit, *found)
        for logit, label in enumerate(modelled(data.classes))
        for offsets in [plain.left_out[:, logit], None][: 1 if len(data) > LARGE else 2]
        if (found := boosting.boost(data.labels == label, offsets))
    ]
    if not boosted:
        return plain
    terms = replace(terms, forests=tuple(forest for _, forest, _ in boosted))
    return _with_rules(data, scaled, terms, clusters, [(logit, outputs) for logit, _, outputs in boosted], config)
