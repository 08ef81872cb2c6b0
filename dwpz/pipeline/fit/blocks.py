"""The task that fits and ranks one block of users."""

import logging
from dataclasses import replace

import numpy as np

from dwpz.errors import DwpzError
from dwpz.models.base import Model
from dwpz.models.inputs import People
from dwpz.models.records import concatenate, take
from dwpz.models.results import Fits, Flag, Lists
from dwpz.numerics.rows import Rows
from dwpz.pipeline.fit.aggregate import Tally, tally_of
from dwpz.pipeline.fit.incremental import kept_fits
from dwpz.store.runs import Run

logger = logging.getLogger(__name__)


def write_block(run: Run, block: int, with_lists: bool) -> Tally:
    """Fits and lists that the store already has, undamaged, are kept."""
    store, people = run.store, run.data.people(run.users_of(block))
    fits_path, lists_path = run.path(f"fits/{block}"), run.path(f"lists/{block}")
    if store.intact(fits_path):
        fits = run.fits(block)
    else:
        fits = _block_fits(run, people)
        store.write(fits_path, fits)
    if not with_lists:
        return tally_of(fits, None)
    if store.intact(lists_path):
        lists = run.lists(block)
    else:
        lists = _block_lists(run, people, fits)
        store.write(lists_path, lists)
    return tally_of(fits, lists)


def fit_people(model: Model, people: People) -> Fits:
    """Whoever cannot be fitted gets the model's fallback, flagged."""
    errors: list[Exception] = []
    fits = _fit_or_halve(model, people, errors)
    if errors:
        logger.warning("%d of %d fits raised an error, such as %r.", len(errors), len(people), errors[0])
    sound = _finite(fits)
    if sound.all():
        return fits
    replacements = _fallback(model, people.take(np.flatnonzero(~sound)), Flag.FAILED)
    return _interleaved(sound, take(fits, np.flatnonzero(sound)), replacements)


def _fit_or_halve(model: Model, people: People, errors: list[Exception]) -> Fits:
    try:
        return model.fit(people)
    except (DwpzError, MemoryError, OSError):  # the machine's fault, and no user's
        raise
    except Exception as error:
        if len(people) == 1:
            errors.append(error)
            return _fallback(model, people, Flag.FAILED)
    halves = np.array_split(np.arange(len(people)), 2)
    return concatenate([_fit_or_halve(model, people.take(half), errors) for half in halves])


def _block_fits(run: Run, people: People) -> Fits:
    """An incremental run keeps some users' fits, and a run with targets leaves the other sets unfitted."""
    model, targets = run.model, run.plan.settings.targets
    if run.plan.parent is not None:
        settled, others = kept_fits(run, people.users)
    elif targets:
        settled = ~np.isin(people.users, targets)
        others = _fallback(model, people.take(np.flatnonzero(settled)), Flag.SKIPPED) if settled.any() else None
    else:
        others = None
    if others is None:
        return fit_people(model, people)
    if settled.all():
        return others
    return _interleaved(settled, others, fit_people(model, people.take(np.flatnonzero(~settled))))


def _block_lists(run: Run, people: People, fits: Fits) -> Lists:
    settings, seen = run.plan.settings, people.histories
    barred = Rows.empty(len(people), seen.width) if settings.repeats else seen
    return run.model.rank(people, fits, min(settings.top, seen.width), None, barred)


def _fallback(model: Model, people: People, reason: Flag) -> Fits:
    fits = model.fallback(people)
    return replace(fits, flags=fits.flags & ~np.uint8(Flag.FAILED) | np.uint8(reason))


def _finite(fits: Fits) -> np.ndarray:
    finite = np.isfinite(np.column_stack([fits.bandwidths, fits.rest_weight, fits.accuracy, fits.gain])).all(axis=1)
    entries = np.flatnonzero(~np.isfinite(fits.weights.values))
    finite[np.searchsorted(fits.weights.starts, entries, side="right") - 1] = False
    return finite


def _interleaved(mask: np.ndarray, where_true: Fits, where_false: Fits) -> Fits:
    return take(concatenate([where_true, where_false]), np.argsort(np.argsort(~mask, kind="stable")))
