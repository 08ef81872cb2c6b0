"""Turns the options of a fit into checked settings."""

from dataclasses import replace
from typing import get_args

import numpy as np

from dwpz.data.log import Log
from dwpz.errors import InputError
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.models.threshold import choose_like_at, divides
from dwpz.pipeline.fit.sample import driver_sample
from dwpz.store.manifest import Plan

MOST_LISTED = 1000


def plain(asked: Settings) -> Settings:
    """With Python's scalars for NumPy's, which overflow in hashes and would give the same run another id."""
    return replace(asked, **{name: part.item() for name, part in vars(asked).items() if isinstance(part, np.generic)})


def check_options(asked: Settings, max_shrink: float = 0, max_drop: float = 0) -> None:
    """What can be checked without the data."""
    for name, count in {"top": asked.top, "seed": asked.seed}.items():
        if not isinstance(count, int):
            raise InputError(f"{name} must be a whole number, not {count!r}.")
    rules = {
        "model": (asked.model, asked.model in get_args(ModelName), " or ".join(get_args(ModelName))),
        "sharing": (asked.sharing, asked.sharing in get_args(Sharing), f"one of {', '.join(get_args(Sharing))}"),
        "extremes": (asked.extremes, 0 < asked.extremes <= 0.5, "above 0 and at most 0.5"),
        "top": (asked.top, 1 <= asked.top <= MOST_LISTED, f"from 1 to {MOST_LISTED}"),
        "seed": (asked.seed, 0 <= asked.seed < 2**32, f"from 0 to {2**32 - 1}"),
        "max_shrink": (max_shrink, 0 <= max_shrink <= 1, "from 0 to 1"),
        "max_drop": (max_drop, 0 <= max_drop <= 1, "from 0 to 1"),
    }
    for name, (value, allowed, rule) in rules.items():
        if not allowed:
            raise InputError(f"{name} must be {rule}, not {value!r}.")


def settled(asked: Settings, log: Log, parent: Plan | None = None) -> tuple[Settings, bool]:
    """The settings for this data, and whether the like threshold is a user's choice. A parent hands on its own."""
    if asked.targets:
        raise InputError("--target names a set of a grouped table, and this store holds users. Leave it out.")
    like_at, given, summary = asked.like_at, asked.like_at is not None, log.summary
    if summary.feedback != "ratings" or summary.scale is None:
        if given:
            raise InputError(f"--like-at {like_at:g} needs ratings, and this store's events have none. Leave it out.")
        return asked, False
    inherited = None if given or parent is None else parent.settings.like_at
    if parent is not None and inherited is not None and divides(summary.scale, inherited):
        like_at, given = inherited, parent.like_at_given
    ratings = log.users(driver_sample(summary)).people.events.values
    return replace(asked, like_at=choose_like_at(ratings[~np.isnan(ratings)], summary.scale, like_at)), given
