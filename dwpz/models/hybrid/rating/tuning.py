"""Learns the Parzen correction's shared prior, and how far people may depart from it, on hidden ratings."""

from dataclasses import asdict, astuple, replace

import numpy as np

from dwpz.models.hybrid.rating.config import KernelCoefficients
from dwpz.models.hybrid.rating.kernel.correction import ResidualKernel
from dwpz.models.hybrid.rating.kernel.distances import DistanceTable
from dwpz.models.hybrid.rating.kernel.parameters import PLACES, KernelPrior
from dwpz.models.hybrid.rating.kernel.sums import errors
from dwpz.models.hybrid.rating.validation import ValidationSet
from dwpz.models.parzen.users import FIXED_LOG_WEIGHTS
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.optimize import minimize
from dwpz.numerics.sampling import at_most

_TABLE_BYTES = 32 << 20
_MOST_QUERIES = 16  # for each person
_STEPS = 20
_TRIED_RATINGS = 16_000
_CLEARLY = 2.0  # standard errors


def _tables(validation: ValidationSet, cold: bool) -> tuple[list[DistanceTable], np.ndarray]:
    """With their targets: a few for each person, for as many people as there is room for."""
    kernel, raters, targets = validation.kernel, validation.raters, validation.targets
    targets, points = targets.keep((kernel.base.counts[targets.columns] == 0) == cold), raters.points.residuals.lengths
    most = np.minimum(kernel.tabulator.most_queries(points), _MOST_QUERIES)  # one piece each
    targets = targets.keep(at_most(targets, most, raters.profiles.histories.keys, kernel.item_keys))
    sizes = kernel.tabulator.table_bytes(points, targets.lengths)
    affordable = np.cumsum(np.minimum(sizes, _TABLE_BYTES // 4)) < _TABLE_BYTES
    targets, level = targets.keep(affordable[targets.owners]), np.ones(len(kernel.space.features))
    return list(kernel.tables(raters, validation.likeness.sources, targets, level)), targets.values


def _guessed_log_sharpness(kernel: ResidualKernel) -> np.ndarray:
    return np.log([feature.sharpness for feature in kernel.space.features])


def _fit_prior(validation: ValidationSet, cold: bool) -> KernelPrior:
    kernel, likeness, config = validation.kernel, validation.likeness, validation.kernel.config
    (tables, targets), blocks = _tables(validation, cold), len(kernel.space.features)
    mean = np.append(_guessed_log_sharpness(kernel), astuple(config.prior_mean))
    deviations = np.append(np.full(blocks, config.log_sharpness_deviation), astuple(config.prior_deviation))

    def prior_at(position: np.ndarray) -> KernelPrior:
        log_sharpness, others = np.split(mean + deviations * position, [blocks])
        coefficients = KernelCoefficients(*others.tolist())
        return KernelPrior(log_sharpness, np.ones(blocks), coefficients, coefficients.own_log_shrinkage)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        parameters, loss = kernel.expected(prior_at(position), likeness), 0.0
        slopes = np.zeros_like(parameters.vectors)
        for table in tables:
            part, slopes[table.pieces["person"]] = errors(table, parameters.vectors, targets)
            loss += part
        total, by_weight = slopes.sum(axis=0), slopes[parameters.listed]
        by_name = {name: total[place] for name, place in PLACES.items()} | {
            "source_log_weight": by_weight.sum(),
            "weight_by_taste": by_weight @ likeness.taste,
            "weight_by_audience": by_weight @ likeness.audience,
        }
        if kernel.sharing in FIXED_LOG_WEIGHTS:
            by_name["rest_log_weight"] = 0.0
        gradient = np.append(total[:blocks], [by_name[name] for name in asdict(config.prior_mean)])
        noise = kernel.base.factorization.noise
        return loss / noise + position @ position / 2, deviations * gradient / noise + position

    return prior_at(minimize(objective, np.zeros(len(mean)), _STEPS, tolerance=2e-5)[0])


def learn_prior(validation: ValidationSet) -> KernelPrior:
    """Items that nobody has rated get a kernel of their own."""
    warm, cold = _fit_prior(validation, cold=False), _fit_prior(validation, cold=True)
    stretch = np.exp(cold.log_sharpness - warm.log_sharpness)
    return replace(warm, cold_stretch=stretch, cold_log_shrinkage=cold.cold_log_shrinkage)


def _individual(kernel: ResidualKernel, prior: KernelPrior) -> KernelPrior:
    """For people who differ in which content matters. No shared bandwidth means much then, so all start level."""
    damping = [3 * feature.from_ratings for feature in kernel.space.features]
    return replace(
        prior,
        log_sharpness=_guessed_log_sharpness(kernel) - damping,
        cold_stretch=np.ones(len(damping)),
        coefficients=replace(prior.coefficients, own_log_shrinkage=0.0, own_gain=1.3, taste_override=1.0),
        cold_log_shrinkage=0.0,
        bandwidth_scale=kernel.config.loose_prior_scale,
    )


def clearly_lower(losses: np.ndarray, others: np.ndarray) -> bool:
    """Both have a loss for each person."""
    gains = others - losses
    return bool(gains.sum() > _CLEARLY * np.linalg.norm(gains - gains.mean()))


def choose_prior_scales(validation: ValidationSet, prior: KernelPrior) -> KernelPrior:
    """Keep people near the prior, unless looser bandwidths or weights predict hidden ratings clearly better."""
    kernel, config, everyone = validation.kernel, validation.kernel.config, validation.raters
    tried = np.flatnonzero(everyone.points.residuals.starts[:-1] < _TRIED_RATINGS)
    raters = kernel.raters(everyone.profiles.histories.take(tried))
    targets, likeness = validation.targets.keep(~validation.is_copy).take(tried), kernel.nearest(raters)
    importance = targets.lengths[targets.owners] ** -0.5

    def squared_errors(candidate: KernelPrior) -> np.ndarray:
        """For each person. The blend will scale the correction, so it is judged at its best scale."""
        parameters = kernel.expected(candidate, likeness)
        kernel.personalise(raters, parameters, candidate)
        correction = kernel.sums(raters, parameters, candidate, targets)["correction"]
        scale = (importance * correction) @ targets.values / ((importance * correction) @ correction + 1e-9)
        return row_sums(targets, importance * (max(scale, 0) * correction - targets.values) ** 2)

    sharing = kernel.sharing not in FIXED_LOG_WEIGHTS
    best = replace(prior, bandwidth_scale=config.tight_prior_scale, weight_scale=sharing * config.tight_prior_scale)
    lowest = squared_errors(best)
    for loose_weights in (False, True) if sharing else (False,):
        candidate = replace(best, weight_scale=config.loose_prior_scale) if loose_weights else _individual(kernel, best)
        found = squared_errors(candidate)
        if clearly_lower(found, lowest):
            best, lowest = candidate, found
    return best
