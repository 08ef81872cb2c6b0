"""Learns the Parzen correction's shared prior, and how far people may depart from it, on hidden ratings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dwpz.models.hybrid.correction import CORRECTION, OVERRULE, OWN_GAIN, OWN_PULL, REST_WEIGHT, errors
from dwpz.models.hybrid.distances import PERSON, Table
from dwpz.models.hybrid.network import minimised
from dwpz.models.hybrid.parzen import Parzen, Shared, expected_parameters
from dwpz.models.hybrid.space import FROM_RATINGS
from dwpz.models.hybrid.trial import Trial
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.sampling import at_most

_TABLE_BYTES = 32 << 20
_MOST_QUERIES = 16  # for each person
_STEPS = 12
_TRIED_RATINGS = 16_000
TIGHT, _LOOSE = 0.35, 1.8
_CLEARLY = 2.0  # standard errors


def _first_guess(parzen: Parzen) -> tuple[Shared, np.ndarray]:
    """With the deviation of each number in it: of log sharpness, of the weighting, then of the tail."""
    sharpness = parzen.space.sharpness
    guess = Shared(
        np.log(sharpness),
        np.array([-2.0, 2.0, 1.0]),
        np.array([-4.0, -1.0, 0.8, 0.5, 0.3]),
        sharpness**0,
        1.0,
        0.0,
        0.0,
    )
    return guess, np.array([*[1.0] * len(sharpness), 1.0, 0.3, 0.3, 0.5, 1.5, 0.3, 0.3, 0.3])


def _tables(trial: Trial, cold: bool) -> tuple[list[Table], np.ndarray]:
    """With their targets: a few for each person, for as many people as there is room for."""
    parzen, profiles, targets = trial.parzen, trial.profiles, trial.targets
    targets = targets.keep((parzen.profiler.start.counts[targets.columns] == 0) == cold)
    most = np.minimum(parzen.tabulator.most_queries(profiles.residuals.lengths), _MOST_QUERIES)  # one piece each
    targets = targets.keep(at_most(targets, most, profiles.people.keys, parzen.profiler.item_keys))
    sizes = parzen.tabulator.table_bytes(profiles.residuals.lengths, targets.lengths)
    affordable = np.cumsum(np.minimum(sizes, _TABLE_BYTES // 4)) < _TABLE_BYTES
    targets = targets.keep(affordable[targets.owners])
    asked, level = parzen.profiler.tastes(targets, profiles.factors), np.ones(len(parzen.space.names))
    return list(parzen.tabulator.tables(profiles, trial.sources, asked, level)), targets.values


def _fit_prior(trials: Sequence[Trial], cold: bool) -> Shared:
    guess, deviations = _first_guess(trials[0].parzen)
    tabulated = [_tables(trial, cold) for trial in trials]
    blocks, precision = len(guess.log_sharpness), 1 / trials[0].parzen.profiler.start.factors.noise
    mean = np.concatenate([guess.log_sharpness, guess.weighting, guess.tail])

    def shared_at(position: np.ndarray) -> Shared:
        log_sharpness, weighting, tail = np.split(mean + deviations * position, [blocks, REST_WEIGHT])
        return replace(guess, log_sharpness=log_sharpness, weighting=weighting, tail=tail)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = 0.0, np.zeros(len(position))
        for trial, (tables, targets) in zip(trials, tabulated, strict=True):
            parameters = expected_parameters(shared_at(position), trial.sources, trial.likeness)
            slopes = np.zeros_like(parameters.vectors)
            for table in tables:
                losses, gradients = errors(table, parameters.vectors, targets)
                slopes[table.pieces[:, PERSON]] = gradients
                loss += losses.sum()
            total, by_weight = slopes.sum(axis=0), slopes[parameters.listed]
            gradient += [*total[:blocks], by_weight.sum(), *(by_weight @ trial.likeness), *total[REST_WEIGHT:]]
        return precision * loss + position @ position / 2, precision * deviations * gradient + position

    return shared_at(minimised(objective, len(mean), _STEPS))


def learn_prior(trials: Sequence[Trial]) -> Shared:
    """Items that nobody has rated get a kernel of their own."""
    warm, cold = _fit_prior(trials, cold=False), _fit_prior(trials, cold=True)
    stretch = np.exp(cold.log_sharpness - warm.log_sharpness)
    return replace(warm, cold_stretch=stretch, cold_pull=float(np.exp(cold.tail[OWN_PULL])))


def _individual(parzen: Parzen, shared: Shared) -> Shared:
    """For people who differ in which content matters. No shared bandwidth means much then, so all start level."""
    log_sharpness, tail = np.log(parzen.space.sharpness), shared.tail.copy()
    log_sharpness[:FROM_RATINGS] -= 3
    tail[[OWN_PULL, OWN_GAIN, OVERRULE]] = 0, 1.3, 1
    level = np.ones(len(log_sharpness))
    return replace(
        shared,
        log_sharpness=log_sharpness,
        tail=tail,
        cold_stretch=level,
        cold_pull=1.0,
        bandwidth_freedom=_LOOSE,
    )


def choose_freedom(trial: Trial, shared: Shared) -> Shared:
    """Keep people near the prior, unless looser bandwidths or weights predict hidden ratings clearly better."""
    parzen, profiles, targets = trial.parzen, trial.profiles, trial.targets
    tried = np.flatnonzero(profiles.residuals.starts[:-1] < _TRIED_RATINGS)
    profiles, targets = parzen.profiler.of(profiles.people.take(tried)), targets.take(tried)
    sources, likeness = parzen.nearest(profiles)
    importance = targets.lengths[targets.owners] ** -0.5

    def squared_errors(candidate: Shared) -> np.ndarray:
        """For each person. The blend will scale the correction, so it is judged at its best scale."""
        parameters = expected_parameters(candidate, sources, likeness)
        parzen.personalise(profiles, parameters, candidate)
        correction = parzen.sums(profiles, parameters, candidate, targets)[:, CORRECTION]
        scale = (importance * correction) @ targets.values / ((importance * correction) @ correction + 1e-9)
        return row_sums(targets, importance * (max(scale, 0) * correction - targets.values) ** 2)

    best = replace(shared, bandwidth_freedom=TIGHT, weight_freedom=TIGHT)
    lowest = squared_errors(best)
    for loosen in (partial(_individual, parzen), partial(replace, weight_freedom=_LOOSE)):
        candidate = loosen(best)
        found = squared_errors(candidate)
        gains = lowest - found
        if gains.sum() > _CLEARLY * np.linalg.norm(gains - gains.mean()):
            best, lowest = candidate, found
    return best
