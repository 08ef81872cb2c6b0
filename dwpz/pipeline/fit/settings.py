"""Turns the options of a fit into checked settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from dwpz.data.snapshot import Snapshot
from dwpz.errors import InputError
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.models.threshold import choose_like_at, divides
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


def settled(asked: Settings, snapshot: Snapshot, targets: Sequence[str], parent: Plan | None) -> tuple[Settings, bool]:
    """The settings for this data, and whether the like threshold is a user's choice. A parent hands on its own."""
    data, like_at, given = snapshot.data, asked.like_at, asked.like_at is not None
    if not given and parent is not None and data.feedback == "ratings":
        inherited = parent.settings.like_at
        if inherited is not None and divides(data.ratings.values, inherited):
            like_at, given = inherited, parent.like_at_given
    return replace(asked, like_at=choose_like_at(data, like_at), targets=_target_positions(snapshot, targets)), given


def _target_positions(snapshot: Snapshot, targets: Sequence[str]) -> tuple[int, ...]:
    if not targets:
        return ()
    if snapshot.data.feedback != "classes":
        raise InputError("--target names a set of a grouped table, and this store holds users. Leave it out.")
    sets = snapshot.ids.users.tolist()
    if unknown := [name for name in targets if name not in sets]:
        raise InputError(f"There is no set {unknown[0]!r}. The table's sets include {', '.join(sets[:10])}.")
    return tuple(np.unique([sets.index(name) for name in targets]).tolist())
