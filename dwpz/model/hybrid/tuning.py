"""Learns the Parzen correction's shared prior, and how far people may depart from it, on hidden ratings."""

from dataclasses import replace

import numpy as np

from dwpz.model.hybrid.algebra import row_sums
from dwpz.model.hybrid.correction import CORRECTION, OWN_PULL, REST_WEIGHT, errors
from dwpz.model.hybrid.distances import PERSON
from dwpz.model.hybrid.network import minimised
from dwpz.model.hybrid.parzen import Parzen, Shared, expected_parameters
from dwpz.model.hybrid.profiles import Profiles
from dwpz.model.rows import Rows

_TABLE_BYTES = 40 << 20
_MOST_QUERIES = 16  # for each person
_STEPS = 16
_TRIED_PEOPLE = 400
_FREEDOMS = (0.15, 0.6, 1.8)  # the first is taken unless a looser one does clearly better


def _first_guess(parzen: Parzen) -> tuple[Shared, np.ndarray]:
    """With the deviation of each number in it: of log sharpness, of the weighting, then of the tail."""
    sharpness = parzen.space.sharpness
    guess = Shared(
        np.log(sharpness), np.array([-2.0, 2.0, 1.0]), np.array([-4.0, -1.0, 0.8, 0.5]), sharpness**0, 1.0, 0.0, 0.0
    )
    return guess, np.array([*[1.0] * len(sharpness), 1.0, 0.3, 0.3, 0.5, 1.5, 0.3, 0.3])


def _fit_prior(parzen: Parzen, profiles: Profiles, sources: Rows, likeness: np.ndarray, targets: Rows) -> Shared:
    guess, deviations = _first_guess(parzen)
    targets = targets.keep(np.arange(len(targets.columns)) - targets.starts[targets.owners] < _MOST_QUERIES)
    affordable = np.cumsum(parzen.tabulator.table_bytes(profiles.residuals.lengths, targets.lengths)) < _TABLE_BYTES
    targets = targets.keep(affordable[targets.owners])
    tables = list(parzen.tabulator.tables(profiles.residuals, sources, targets, guess.cold_stretch))
    blocks, precision = len(guess.log_sharpness), 1 / parzen.profiler.start.factors.noise
    mean = np.concatenate([guess.log_sharpness, guess.weighting, guess.tail])

    def shared_at(position: np.ndarray) -> Shared:
        log_sharpness, weighting, tail = np.split(mean + deviations * position, [blocks, REST_WEIGHT])
        return replace(guess, log_sharpness=log_sharpness, weighting=weighting, tail=tail)

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = expected_parameters(shared_at(position), sources, likeness)
        loss, slopes = 0.0, np.zeros_like(parameters.vectors)
        for table in tables:
            losses, slopes[table.pieces[:, PERSON]] = errors(table, parameters.vectors, targets.values)
            loss += losses.sum()
        total, by_weight = slopes.sum(axis=0), slopes[parameters.listed]
        gradient = np.concatenate([total[:blocks], [by_weight.sum()], by_weight @ likeness, total[REST_WEIGHT:]])
        return precision * loss + position @ position / 2, precision * deviations * gradient + position

    return shared_at(minimised(objective, len(mean), _STEPS))


def learn_prior(parzen: Parzen, profiles: Profiles, sources: Rows, likeness: np.ndarray, targets: Rows) -> Shared:
    """`targets` holds the start's residuals on hidden ratings. Items that nobody has rated get their own kernel."""
    unrated = parzen.profiler.start.counts[targets.columns] == 0
    warm, cold = (_fit_prior(parzen, profiles, sources, likeness, targets.keep(mask)) for mask in (~unrated, unrated))
    stretch = np.exp(cold.log_sharpness - warm.log_sharpness)
    return replace(warm, cold_stretch=stretch, cold_pull=float(np.exp(cold.tail[OWN_PULL])))


def choose_freedom(parzen: Parzen, profiles: Profiles, shared: Shared, targets: Rows) -> Shared:
    """Loosen the prior on bandwidths, then on weights, for as long as hidden ratings are clearly better predicted."""
    tried = np.arange(min(len(profiles), _TRIED_PEOPLE))
    profiles, targets = parzen.profiler.of(profiles.people.take(tried)), targets.take(tried)
    sources, likeness = parzen.nearest(profiles)

    def squared_errors(candidate: Shared) -> np.ndarray:
        parameters = expected_parameters(candidate, sources, likeness)
        parzen.personalise(profiles, parameters, candidate)
        missed = parzen.sums(profiles, parameters, candidate, targets)[:, CORRECTION] - targets.values
        return row_sums(targets, missed**2) / np.sqrt(np.maximum(targets.lengths, 1))

    best = replace(shared, bandwidth_freedom=_FREEDOMS[0], weight_freedom=_FREEDOMS[0])
    lowest = squared_errors(best)
    for name in ("bandwidth_freedom", "weight_freedom"):
        for freedom in _FREEDOMS[1:]:
            candidate = replace(best, **{name: freedom})  # type: ignore[arg-type]
            found = squared_errors(candidate)
            gains = lowest - found
            if gains.sum() <= 1.5 * np.linalg.norm(gains - gains.mean()):
                break
            best, lowest = candidate, found
    return best
