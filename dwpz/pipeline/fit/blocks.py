"""The task that fits and ranks one block of users."""

import logging
from dataclasses import replace

import numpy as np

from dwpz.errors import DwpzError
from dwpz.models.base import Recommender
from dwpz.models.inputs import People
from dwpz.models.records import PerPerson, concatenate, take
from dwpz.models.results import Fits, Flag, Lists
from dwpz.numerics.rows import Rows
from dwpz.pipeline.fit.aggregate import BlockTotals, totals_of
from dwpz.pipeline.fit.incremental import digests_of
from dwpz.pipeline.fit.inheritance import Inheritance
from dwpz.store.recommender_runs import Block, Members, RecommenderRun

logger = logging.getLogger(__name__)


def write_block(run: RecommenderRun, number: int) -> BlockTotals:
    """A block that the store already has, undamaged, is kept."""
    path = run.path(f"blocks/{number}")
    if run.store.intact(path):
        return totals_of(run.block(number))
    users = run.users(number)
    people, digests = users.people, digests_of(users.people, run.log.catalogue.keys)
    if run.plan.parent is None:
        fits, refitted = fit_people(run.model, people), len(people)
        lists = _ranked(run, people, fits)
    else:
        inherited = Inheritance(run, number, people.keys, digests)
        kept, old_fits = inherited.fits()
        changed = np.flatnonzero(~kept)
        fits, refitted = _interleaved(kept, old_fits, fit_people(run.model, people.take(changed))), len(changed)
        kept, old_lists = inherited.lists()
        due = np.flatnonzero(~kept)
        lists = _interleaved(kept, old_lists, _ranked(run, people.take(due), take(fits, due)))
    block = Block(Members(users.ids, people.keys), digests, fits, lists, refitted)
    run.store.write(path, block)
    return totals_of(block)


def _ranked(run: RecommenderRun, people: People, fits: Fits) -> Lists:
    settings, available = run.plan.settings, run.log.catalogue.available
    top, allowed = min(settings.top, len(available)), None if available.all() else available
    return run.model.rank(people, fits, top, allowed, people.barred(settings.repeats))


def fit_people(model: Recommender, people: People) -> Fits:
    """Whoever cannot be fitted gets the model's fallback, flagged."""
    errors: list[Exception] = []
    fits = _fit_or_halve(model, people, errors)
    if errors:
        logger.warning("%d of %d fits raised an error, such as %r.", len(errors), len(people), errors[0])
    sound = _finite(fits)
    if sound.all():
        return fits
    return _interleaved(sound, take(fits, np.flatnonzero(sound)), _failed(model, people.take(np.flatnonzero(~sound))))


def _fit_or_halve(model: Recommender, people: People, errors: list[Exception]) -> Fits:
    if not len(people):
        return model.fallback(people)
    try:
        return model.fit(people)
    except (DwpzError, MemoryError, OSError):  # the machine's fault, and no user's
        raise
    except Exception as error:
        if len(people) == 1:
            errors.append(error)
            return _failed(model, people)
    halves = np.array_split(np.arange(len(people)), 2)
    return concatenate([_fit_or_halve(model, people.take(half), errors) for half in halves])


def _failed(model: Recommender, people: People) -> Fits:
    fits = model.fallback(people)
    return replace(fits, flags=fits.flags | np.uint8(Flag.FAILED))


def _finite(fits: Fits) -> np.ndarray:
    finite = np.ones(len(fits.flags), bool)
    for part in vars(fits).values():
        if isinstance(part, Rows):
            finite[part.owners[~np.isfinite(part.values)]] = False
        else:
            finite &= np.isfinite(part).all(axis=tuple(range(1, part.ndim)))
    return finite


def _interleaved(mask: np.ndarray, where_true: PerPerson, where_false: PerPerson) -> PerPerson:
    return take(concatenate([where_true, where_false]), np.argsort(np.argsort(~mask, kind="stable")))
