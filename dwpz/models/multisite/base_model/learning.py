"""Learns the base model: each cluster's rule, then trees on what the rules miss, then the rules again with the trees."""

from dataclasses import replace

import numpy as np

from dwpz.models.inputs import Sharing
from dwpz.models.labelled.rows import LabelledRows
from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.models.multisite.base_model.basis import PolynomialBasis
from dwpz.models.multisite.base_model.boosting import boost, fold_count
from dwpz.models.multisite.base_model.rules import ClusterRule, learn_rule, modelled
from dwpz.models.multisite.base_model.terms import BaseTerms, tree_inputs
from dwpz.models.multisite.config import MultisiteConfig

_MOST_NAMED, _FEWEST_ROWS = 16, 200  # sets that the trees can tell apart, and the rows that each needs
_SAMPLE = 20_000


def _contexts(data: LabelledRows) -> np.ndarray:
    """(sets, named) marks each of the largest sets."""
    named = np.argsort(-data.sizes, kind="stable")[:_MOST_NAMED]
    return (np.arange(data.set_count)[:, None] == named[data.sizes[named] >= _FEWEST_ROWS]).astype(np.float32)


def _rules(
    data: LabelledRows,
    scaled: ScaledInputs,
    terms: BaseTerms,
    clusters: np.ndarray,
    outputs: np.ndarray,
    config: MultisiteConfig,
) -> tuple[tuple[ClusterRule, ...], np.ndarray]:
    def expand(rows: np.ndarray) -> np.ndarray:
        return np.hstack([terms.basis.expand(scaled.take(rows)), outputs[rows]])

    rules, logits = [], np.empty((len(data), len(modelled(data.classes))))
    for cluster in range(terms.clusters):
        rows, columns = np.flatnonzero(clusters[data.sets] == cluster), terms.columns_of(cluster)
        rule, logits[rows] = learn_rule(data, rows, expand, terms.kinds[columns], config)
        place = np.eye(len(terms.kinds))[columns]
        rules.append(ClusterRule(rule.slopes @ place, rule.variances @ place, place.T @ rule.axes))
    return tuple(rules), logits


def learn_base_model(
    data: LabelledRows,
    scaled: ScaledInputs,
    basis: PolynomialBasis,
    clusters: np.ndarray,
    sharing: Sharing,
    config: MultisiteConfig,
) -> tuple[BaseTerms, tuple[ClusterRule, ...], np.ndarray]:
    """The terms, each cluster's rule, and the (rows, logits) of every row with its unit left out."""
    means = basis.expand(scaled.take(slice(None, None, len(data) // _SAMPLE + 1))).mean(axis=0)
    terms = BaseTerms(basis, (), int(clusters.max()) + 1, _contexts(data), means)
    rules, logits = _rules(data, scaled, terms, clusters, np.zeros((len(data), 0), np.float32), config)
    boosting, borrows = config.boosting, sharing != "own" or np.count_nonzero(data.sizes) == 1
    if len(data) < boosting.fewest_rows or not 1 < data.classes <= boosting.most_classes or not borrows:
        return terms, rules, logits

    inputs, folds = (
        tree_inputs(scaled, terms.contexts[data.sets], clusters[data.sets]),
        data.folds(fold_count(len(data))),
    )
    boosted = [
        found
        for label, offsets in zip(modelled(data.classes), logits.T, strict=True)
        if (found := boost(inputs, data.labels == label, data.weights, offsets, folds, boosting, data.seed))
    ]
    if not boosted:
        return terms, rules, logits
    forests, outputs = zip(*boosted, strict=True)
    terms = replace(terms, forests=forests)
    return terms, *_rules(data, scaled, terms, clusters, np.column_stack(outputs).astype(np.float32), config)
