"""Which cluster a target follows, if any, and what that means for its base model and its kernel."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import log_expit, log_softmax

from dwpz.models.inputs import Sharing
from dwpz.models.labelled.rows import LabelledRows
from dwpz.models.labelled.scaling import ScaledInputs
from dwpz.models.multisite.base_model.basis import TREES
from dwpz.models.multisite.base_model.rules import ClusterRule, learn_rule, log_probabilities
from dwpz.models.multisite.clusters import NEW_CLUSTER
from dwpz.models.multisite.config import MultisiteConfig
from dwpz.models.multisite.kernel.correction import ScoredRows
from dwpz.models.multisite.kernel.tuning import KernelTuning, learn_tuning
from dwpz.models.multisite.priors import Examples, SlopePrior, independent_prior, member_prior, opposed_prior
from dwpz.models.multisite.shared import SharedModel
from dwpz.models.multisite.similarity import SetProfiles

_LUCK = 10.0  # a cluster that predicts its labels by fewer nats than this may be noise, with nothing to lend
_FEWEST_SETS = 10
_JUDGED_ROWS = 2_000  # of a target, that choose among the hypotheses
_NEGLIGIBLE = 1e-3  # a hypothesis that is less probable has no part in the base model
_LEAST_LOG_WEIGHT = -20.0
_NOBODY = np.arange(0)


@dataclass(frozen=True)
class Posterior:
    """Averages over what the target may be, by how probable each is."""

    slopes: np.ndarray  # (logits, terms)
    left_out: np.ndarray  # (rows, logits) for the target's rows
    log_bandwidths: np.ndarray  # (inputs,)
    log_blend: np.ndarray  # (3,)
    log_weights: np.ndarray  # (sources,)
    alone: tuple[np.ndarray, np.ndarray]  # some of its rows, and their left-out logits had it no other sets


@dataclass(frozen=True)
class _Hypothesis:
    prior: SlopePrior
    tuning: KernelTuning
    log_prior: float
    sources: np.ndarray = field(default_factory=lambda: _NOBODY)  # the sets to borrow from


def _log_odds_of_straying(shared: SharedModel) -> float:
    """That the target opposes a cluster, or has a rule of its own. The more sets there are, the rarer a new rule is."""
    return np.log(NEW_CLUSTER / max(int(np.count_nonzero(shared.clusters >= 0)), _FEWEST_SETS))


def _cluster_hypotheses(shared: SharedModel, target: int, profile: SetProfiles | None) -> list[_Hypothesis]:
    """Following each cluster that has other members, or opposing it."""
    others = (np.arange(len(shared.clusters)) != target) & (shared.clusters >= 0)
    votes, hypotheses = others / max(others.sum(), 1), []
    if profile and others.any():
        votes[others] = profile.votes(shared.profiles.take(others), shared.sharpness)[0]
    for cluster in np.unique(shared.clusters[others]):
        rule, tuning = shared.rules[cluster], shared.tunings[cluster]
        sources = np.flatnonzero((shared.clusters == cluster) & others)
        log_prior = np.log(votes[sources].sum()) + log_expit(shared.skill[sources].sum() - _LUCK)
        hypotheses.append(_Hypothesis(member_prior(rule), tuning, log_prior, sources))
        if profile and shared.classes == 2:
            hypotheses.append(_Hypothesis(opposed_prior(rule), tuning, log_prior + _log_odds_of_straying(shared)))
    return hypotheses


def _sole_member(shared: SharedModel, target: int) -> tuple[ClusterRule, KernelTuning] | None:
    """What was learned for the target's cluster, if that has no other member."""
    cluster = shared.clusters[target] if 0 <= target < len(shared.clusters) else -1
    alone = cluster >= 0 and np.count_nonzero(shared.clusters == cluster) == 1
    return (shared.rules[cluster], shared.tunings[cluster]) if alone else None


def _by_itself(
    shared: SharedModel, own: LabelledRows, scaled: ScaledInputs, examples: Examples, config: MultisiteConfig
) -> tuple[ClusterRule, KernelTuning]:
    """The priors that the target's own rows teach, without the trees that other sets grew."""
    rows, kinds = np.arange(len(own)), shared.terms.kinds
    own, basis = replace(own, sets=0 * own.sets, set_count=1), kinds != TREES
    rule, logits = learn_rule(
        own, rows, lambda some: examples.terms[some] * basis, kinds, 0 * shared.rules[0].slopes, config
    )
    scored = ScoredRows(own, scaled, log_probabilities(logits, own.classes))
    profile = shared.profiles.of_rows(scaled, shared.terms.basis)
    tuning, _ = learn_tuning(scored, profile, rows, config.own_kernel_rows, False)
    return replace(rule, variances=rule.variances * basis), tuning


def posterior_of(
    shared: SharedModel, own: LabelledRows, scaled: ScaledInputs, target: int, sharing: Sharing, config: MultisiteConfig
) -> Posterior:
    kinds, classes, forests = shared.terms.kinds, shared.classes, shared.terms.forests
    terms = shared.terms.expand(scaled, target, own.folds(len(forests[0].splits) if forests else 1))
    examples = Examples(terms, own.labels, own.weights, own.units, classes)
    profile = shared.profiles.of_rows(scaled, shared.terms.basis) if len(own) else None
    hypotheses = [] if sharing == "own" else _cluster_hypotheses(shared, target, profile)
    others = [shared.rules[shared.clusters[each.sources[0]]] for each in hypotheses if len(each.sources)]
    sole = _sole_member(shared, target)
    if profile or not hypotheses:
        prior = independent_prior(
            sole[0] if sole and len(own) > config.boosting.fewest_rows else None, others, kinds, classes
        )
        hypotheses.append(
            _Hypothesis(prior, KernelTuning.first_guess(own.inputs.shape[1]), _log_odds_of_straying(shared))
        )

    rows, weights = own.evidence_sample(_JUDGED_ROWS, "hypotheses")
    judged = examples.take(rows, weights)
    adapted = [hypothesis.prior.adapt(judged) for hypothesis in hypotheses]
    log_chances = log_softmax([each.log_prior + fit.evidence for each, fit in zip(hypotheses, adapted, strict=True)])
    if profile and log_chances[-1] > np.log(0.5):  # now it pays to learn the priors from its own rows
        rule, tuning = sole or _by_itself(shared, own, scaled, examples, config)
        hypotheses[-1] = replace(hypotheses[-1], prior=independent_prior(rule, others, kinds, classes), tuning=tuning)
        adapted[-1] = hypotheses[-1].prior.adapt(judged)

    log_weights = np.full(len(shared.clusters), -np.inf if sharing == "own" else 0.0)
    for hypothesis, log_chance in zip(hypotheses, log_chances, strict=True):
        if profile:
            logits = hypothesis.tuning.weight_logits(profile.distances(shared.profiles.take(hypothesis.sources))[0])
            log_weights[hypothesis.sources] = np.maximum(log_chance + log_expit(logits), _LEAST_LOG_WEIGHT)

    likely = np.flatnonzero(log_chances > np.log(_NEGLIGIBLE))
    fits = [adapted[at] if len(rows) == len(own) else hypotheses[at].prior.adapt(examples) for at in likely]

    def average(values: list[np.ndarray]) -> np.ndarray:
        return np.average(values, axis=0, weights=np.exp(log_chances[likely])) if values[0].size else values[0]

    return Posterior(
        average([fit.slopes for fit in fits]),
        average([fit.left_out for fit in fits]),
        average([hypotheses[at].tuning.log_bandwidths for at in likely]),
        average([hypotheses[at].tuning.log_blend for at in likely]),
        log_weights,
        (rows, independent_prior(None, [], kinds, classes).adapt(judged).left_out),
    )
