"""Splits one prediction into parts that add up."""

import numpy as np

from dwpz.model.hybrid import blend as signal
from dwpz.model.hybrid import correction as at
from dwpz.model.hybrid.distances import SOURCE_TILES
from dwpz.model.hybrid.factors import posterior
from dwpz.model.hybrid.lessons import Lessons
from dwpz.model.hybrid.network import logistic
from dwpz.model.hybrid.parzen import Parameters
from dwpz.model.hybrid.profiles import Profiler, Profiles
from dwpz.model.hybrid.ranking import Ranker
from dwpz.model.results import Explanation
from dwpz.model.rows import Rows


def _through_factors(profiler: Profiler, profile: Profiles, item: int) -> np.ndarray:
    """How far each own rating moves the start at this item. The person's factors are linear in their ratings."""
    labels, factors, partner = profile.labels, profiler.start.factors, profiler.partner
    spread, silent = factors.user_side.spread, labels.with_values(0 * labels.values)
    # With no labels to fit, the posterior mean is the posterior covariance times prior / spread.
    response = posterior(silent, partner, 0 * profiler.quality, partner.mean[[item]] * spread, spread, factors.noise)
    surprises = labels.values - profiler.expected(labels, profile.prior)
    return partner.mean[labels.columns] @ response.mean[0] * surprises.astype(np.float64) / factors.noise


def explain(ranker: Ranker, lessons: Lessons, profile: Profiles, parameters: Parameters, item: int) -> Explanation:
    """The blend is a sum of logits. All but the prior's are turned into probability at one common rate."""
    parzen, shared, histories, vector = ranker.parzen, lessons.shared, profile.people.histories, parameters.vectors[0]
    asked = Rows.from_lengths(np.ones(1, np.int64), np.array([item]), np.zeros(1), histories.width)
    reading = ranker.read(profile, parameters, shared, asked)
    gates, sums = lessons.blend.gates(reading.context)[:, 0].astype(np.float64), reading.sums[0]
    terms = gates * reading.signals[:, 0]

    (table,) = parzen.tabulator.tables(profile.residuals, parameters.sources, asked, shared.cold_stretch)
    residuals, sources = profile.residuals.values, parameters.sources.columns
    exponents = -(np.exp(vector[: parameters.blocks]) @ table.distances).ravel()[: len(residuals)]
    near = gates[signal.OWN_NEAR] * np.exp(exponents) / (sums[at.OWN_MASS] + reading.own_pull[0])
    broad = gates[signal.OWN_BROAD] * np.exp(at.BROAD * exponents) / (sums[at.BROAD_MASS] + signal.BROAD_PULL)
    own = gates[signal.OWN_FACTORS] * _through_factors(parzen.profiler, profile, item)
    own[profile.sampled] += (near + broad) * residuals
    crowd_mass = float(sums[at.LISTED_MASS] + sums[at.REST_MASS])
    said = np.exp(parameters.vectors[parameters.listed]) * table.crowd[0, :SOURCE_TILES].ravel()[: len(sources)]
    others = gates[signal.CROWD] * said / (crowd_mass + at.CROWD_PULL)

    everything = np.zeros(histories.width, bool)
    everything[item] = True
    judged = ranker.judge(
        profile,
        parameters,
        shared,
        lessons.blend,
        ranker.propose(profile, 1, everything, Rows.empty(1, histories.width)),
    )
    p_like, before = float(logistic(judged.logits)[0]), terms[signal.CONSTANT] + terms[signal.FORETOLD]
    rate = float(
        logistic(np.linspace(before, terms.sum(), 101)) @ logistic(-np.linspace(before, terms.sum(), 101)) / 101
    )
    own, others, rest = rate * own, rate * others, rate * float(terms[signal.RATED])
    factors = {"chance of meeting": float(judged.meeting(lessons.meeting)[0])}
    if ranker.like_at is not None:
        factors["chance of liking"] = p_like
    prior = p_like - own.sum() - others.sum() - rest
    raters = float(parzen.profiler.start.counts[item])
    return Explanation(prior, histories.columns, own, sources, others, rest, float(sums[at.OWN_MASS]), raters, factors)
