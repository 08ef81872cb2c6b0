"""Splits one prediction into parts that add up."""

import numpy as np

from dwpz.models.hybrid import blend, correction
from dwpz.models.hybrid.blend import Reading
from dwpz.models.hybrid.distances import Table
from dwpz.models.hybrid.factors import posterior
from dwpz.models.hybrid.lessons import Lessons
from dwpz.models.hybrid.network import logistic
from dwpz.models.hybrid.parzen import Parameters, Parzen
from dwpz.models.hybrid.profiles import Profiler, Profiles
from dwpz.models.hybrid.ranking import Ranker
from dwpz.models.results import Explanation, LikeParts
from dwpz.numerics.rows import Rows


def _through_factors(profiler: Profiler, profile: Profiles, item: int) -> np.ndarray:
    """How far each own rating moves the start at this item. The person's factors are linear in their ratings."""
    labels, factors, partner = profile.labels, profiler.start.factors, profiler.partner
    spread, silent = factors.user_side.spread, labels.with_values(0 * labels.values)
    # With no labels to fit, the posterior mean is the posterior covariance times prior / spread.
    response = posterior(silent, partner, 0 * profiler.quality, partner.mean[[item]] * spread, spread, factors.noise)
    surprises = labels.values - profiler.expected(labels, profile.prior)
    return partner.mean[labels.columns] @ response.mean[0] * surprises.astype(np.float64) / factors.noise


def _through_kernels(
    profile: Profiles, table: Table, sharpness: np.ndarray, reading: Reading, gates: np.ndarray
) -> np.ndarray:
    """The logit that each sampled own rating adds through the Parzen sums."""
    residuals, sums = profile.residuals.values, reading.sums[0]
    exponents = -(sharpness @ table.distances).ravel()[: len(residuals)]
    near = gates[blend.OWN_NEAR] * residuals + gates[blend.OWN_SHIFT] * (profile.tastes - table.tastes)
    broad = gates[blend.OWN_BROAD] * residuals / (sums[correction.BROAD_MASS] + blend.BROAD_PULL)
    return (
        np.exp(exponents) * near / (sums[correction.OWN_MASS] + reading.own_pull[0])
        + np.exp(correction.BROAD * exponents) * broad
    )


def _through_raters(
    parzen: Parzen, parameters: Parameters, item: int, reading: Reading, gates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The item's raters, and the logit that each adds: through its average, and more if they are a listed source."""
    start, crowd, sums = parzen.profiler.start, parzen.crowd.residuals, reading.sums[0]
    entries = np.flatnonzero(crowd.columns == item)
    raters, residuals = np.searchsorted(crowd.starts, entries, side="right") - 1, crowd.values[entries]
    weights = np.zeros(len(crowd))
    weights[parameters.sources.columns] = np.exp(parameters.vectors[parameters.listed])
    surprises = residuals + parzen.profiler.quality[item] - start.foretold[item, 0]
    in_average = surprises / (len(raters) + start.factors.noise / start.factors.item_side.spread[0])
    as_source = (
        weights[raters]
        * residuals
        / (sums[correction.LISTED_MASS] + sums[correction.REST_MASS] + correction.CROWD_PULL)
    )
    return raters, gates[blend.RATED] * in_average * bool(start.counts[item]) + gates[blend.CROWD] * as_source


def _score_factors(
    ranker: Ranker, lessons: Lessons, profile: Profiles, parameters: Parameters, item: int
) -> dict[str, float]:
    width = profile.labels.width
    alone = ranker.propose(profile, 1, np.arange(width) == item, Rows.empty(1, width))
    judged = ranker.judge(profile, parameters, lessons.shared, lessons.blend, alone)
    liking = {} if ranker.like_at is None else {"chance of liking": float(logistic(judged.logits)[0])}
    return {"chance of meeting": float(judged.meeting(lessons.meeting)[0]), **liking}


def explain(ranker: Ranker, lessons: Lessons, profile: Profiles, parameters: Parameters, item: int) -> Explanation:
    """The blend is a sum of logits. All but the prior's are turned into probability at one common rate."""
    parzen, shared, histories = ranker.parzen, lessons.shared, profile.people.histories
    asked = Rows.from_lengths(np.ones(1, np.int64), np.array([item]), np.zeros(1), histories.width)
    reading = ranker.read(profile, parameters, shared, asked)
    gates = lessons.blend.gates(reading.context)[:, 0].astype(np.float64)
    logits = gates * reading.signals[:, 0]

    (table,) = parzen.tables(profile, parameters, shared, asked)
    sharpness = np.exp(parameters.vectors[0, : parameters.blocks])
    own = gates[blend.OWN_FACTORS] * _through_factors(parzen.profiler, profile, item)
    own[profile.sampled] += _through_kernels(profile, table, sharpness, reading, gates)
    raters, others = _through_raters(parzen, parameters, item, reading, gates)
    raters, others = (part[raters != profile.people.panel_rows[0]] for part in (raters, others))
    in_average = gates[blend.RATED] * (parzen.profiler.quality[item] - parzen.profiler.start.foretold[item, 0])
    rest = in_average + logits[blend.CROWD] - others.sum()

    on_the_way = logistic(np.linspace(logits.sum() - own.sum() - others.sum() - rest, logits.sum(), 201))
    rate = float(np.trapezoid(on_the_way * (1 - on_the_way), dx=1 / 200))
    p_like = float(logistic(lessons.blend(reading.context, reading.signals))[0])
    like = LikeParts(
        prior=p_like - rate * (own.sum() + others.sum() + rest),
        own_items=histories.columns,
        own=rate * own,
        sources=raters,
        others=rate * others,
        rest=rate * rest,
        own_evidence=float(reading.sums[0, correction.BROAD_MASS]),
        others_evidence=float(len(raters)),
    )
    factors = _score_factors(ranker, lessons, profile, parameters, item)
    return Explanation(None if ranker.like_at is None else like, factors, ())
