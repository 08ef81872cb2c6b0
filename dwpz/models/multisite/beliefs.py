"""Which family a target follows, if any, and what that means for its start and its kernel."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_expit, logsumexp

from dwpz.models.inputs import Sharing
from dwpz.models.multisite.common import Common
from dwpz.models.multisite.correction import Evidence
from dwpz.models.multisite.families import NEW_FAMILY
from dwpz.models.multisite.labelled import Labelled
from dwpz.models.multisite.priors import Belief, loner, member_of, mirror_of
from dwpz.models.multisite.start import Rule, Start, learn_rule, log_probabilities
from dwpz.models.multisite.tuning import Tuning, first_guess, learn_tuning

_LUCK = 10.0  # a family that predicts its labels by fewer nats than this may be noise, with nothing to lend
_FEWEST_SETS = 10
MOST_OWN_ROWS = 5_000
_LEAST_LOG_WEIGHT = -20.0
_NOBODY = np.arange(0)


@dataclass(frozen=True)
class Outlook:
    """Averages over what the target may be, by how probable each is."""

    start: Start
    log_bandwidths: np.ndarray  # (features,)
    log_blend: np.ndarray  # (3,)
    log_weights: np.ndarray  # (sets,)


@dataclass(frozen=True)
class _Option:
    belief: Belief
    tuning: Tuning
    log_prior: float
    sources: np.ndarray  # the sets to borrow from


def _log_odds_of_straying(data: Labelled) -> float:
    """That the target opposes a family, or has a rule of its own. The more sets there are, the rarer a new rule is."""
    return np.log(NEW_FAMILY / max(int(np.count_nonzero(data.sizes)), _FEWEST_SETS))


def _family_options(data: Labelled, common: Common, target: int, informed: bool) -> list[_Option]:
    """Following each family that has other members, or opposing it."""
    others = (np.arange(data.set_count) != target) & (common.families >= 0)
    votes, options = others / max(others.sum(), 1), []
    if informed and others.any():
        votes[others] = common.profiles.votes(np.array([target]), np.flatnonzero(others), common.sharpness)[0]
    for family in np.unique(common.families[others]):
        rule, tuning, members = common.rules[family], common.tunings[family], common.families == family
        sources = np.flatnonzero(members & others)
        log_prior = np.log(votes[sources].sum()) + log_expit(common.worth[sources].sum() - _LUCK)
        news = data.sizes[sources].sum() / data.sizes[members].sum()
        options.append(_Option(member_of(rule, common.design, news), tuning, log_prior, sources))
        if informed and data.classes == 2:
            log_prior += _log_odds_of_straying(data)
            options.append(_Option(mirror_of(rule, common.design), tuning, log_prior, _NOBODY))
    return options


def by_itself(data: Labelled, common: Common, rows: np.ndarray) -> tuple[Rule, Evidence]:
    """The start that these rows alone teach."""
    own, scaled = data.only(rows), common.scaling.apply(data.table, data.positions[rows])
    rule, logits = learn_rule(own, scaled, common.design, np.arange(len(rows)))
    return rule, Evidence(own, scaled.normal, log_probabilities(logits, data.classes).astype(np.float32))


def _own_priors(data: Labelled, common: Common, target: int, rows: np.ndarray) -> tuple[Rule, Tuning]:
    family = common.families[target]
    if np.count_nonzero(common.families == family) == 1:
        return common.rules[family], common.tunings[family]
    rule, evidence = by_itself(data, common, rows)
    return rule, learn_tuning(evidence, common.profiles, np.arange(len(rows)))[0]


def outlook_of(data: Labelled, common: Common, target: int, sharing: Sharing) -> Outlook:
    if sharing == "pooled":
        target = -1
    rows, weights = data.sample(data.rows_of(target), MOST_OWN_ROWS, "target")
    terms = common.design.expand(common.scaling.apply(data.table, data.positions[rows]))
    examples = terms, data.labels[rows], weights * data.shares[rows], data.classes
    informed = len(rows) > 0
    options = [] if sharing == "own" else _family_options(data, common, target, informed)
    rules = [common.rules[common.families[option.sources[0]]] for option in options if len(option.sources)]
    if informed or not options:
        tuning = Tuning.of(first_guess(data.table.shape[1]))
        belief = loner(None, rules, common.design, data.classes)
        options.append(_Option(belief, tuning, _log_odds_of_straying(data), _NOBODY))

    starts, evidence = map(list, zip(*(option.belief.adapt(*examples) for option in options), strict=True))
    scores = np.array([option.log_prior for option in options]) + np.array(evidence)
    log_chances = scores - logsumexp(scores)
    if informed and log_chances[-1] > np.log(0.5):  # now it pays to learn the priors from its own rows
        rule, tuning = _own_priors(data, common, target, rows)
        options[-1] = replace(options[-1], tuning=tuning)
        starts[-1] = loner(rule, rules, common.design, data.classes).adapt(*examples)[0]

    log_weights = np.full(data.set_count, -np.inf if sharing == "own" else 0.0)
    for option, log_chance in zip(options if informed else (), log_chances, strict=False):
        logits = option.tuning.weight_logits(common.profiles.distances(np.array([target]), option.sources)[0])
        log_weights[option.sources] = np.maximum(log_chance + log_expit(logits), _LEAST_LOG_WEIGHT)

    def average(values: list[np.ndarray]) -> np.ndarray:
        return np.tensordot(np.exp(log_chances), values, 1)

    return Outlook(
        Start(average([start.slopes for start in starts]), average([start.level for start in starts])),
        average([option.tuning.log_bandwidths for option in options]),
        average([option.tuning.log_blend for option in options]),
        log_weights,
    )
