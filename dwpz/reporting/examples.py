"""Some users' histories beside their lists, with reasons. The page has these only when asked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.errors import InputError
from dwpz.models.inputs import People
from dwpz.models.results import Fits
from dwpz.numerics.draws import draw
from dwpz.reporting.sample import Sample
from dwpz.reporting.titles import titles_of
from dwpz.serving.people import find_user
from dwpz.store.runs import Run

MOST_EXAMPLES = 50
SHOWN = 5


@dataclass(frozen=True)
class Suggestion:
    title: str
    p_like: float | None
    because: list[str]  # the user's own items that raised it most
    others: float  # what other users' data added


@dataclass(frozen=True)
class Example:
    user: str
    history_size: int
    history: list[tuple[str, float]]  # best first
    suggestions: list[Suggestion]


def examples_of(run: Run, sample: Sample, named: Sequence[str], drawn: int) -> list[Example]:
    if drawn < 0 or drawn + len(named) > MOST_EXAMPLES:
        raise InputError(f"A report holds 0 to {MOST_EXAMPLES} example users, not {drawn + len(named)}.")
    if not named and not drawn:
        return []
    if run.plan.feedback == "classes":
        raise InputError("A grouped table has no lists to show. Leave out --examples and --user.")
    users = [find_user(run, name) for name in named]
    others = np.setdiff1d(sample.users, users)
    others = others[np.argsort(draw(run.plan.settings.seed, "examples", run.data.user_keys[others]))[:drawn]]
    return [_example(run, user) for user in dict.fromkeys([*users, *others])]


def _example(run: Run, user: int) -> Example:
    users = np.array([user])
    person, fits, lists = run.data.people(users), run.fits_of(users), run.lists_of(users)
    history, items = person.histories, lists.scores.columns[:SHOWN]
    best = np.argsort(-history.values, kind="stable")[:SHOWN]
    suggestions = [
        _suggestion(run, person, fits, int(item), float(p_like))
        for item, p_like in zip(items, lists.p_like[:SHOWN], strict=True)
    ]
    rated = list(zip(titles_of(run.ids, history.columns[best]), history.values[best].tolist(), strict=True))
    return Example(run.ids.users[user], len(history.columns), rated, suggestions)


def _suggestion(run: Run, person: People, fits: Fits, item: int, p_like: float) -> Suggestion:
    [title], own_items = titles_of(run.ids, np.array([item])), person.histories.columns
    if run.plan.feedback == "clicks":  # no probability to part, so the likest items stand as reasons
        return Suggestion(title, None, _strongest(run, own_items, run.model.similar(item)[own_items]), 0)
    why = run.model.explain(person, fits, item)
    return Suggestion(title, p_like, _strongest(run, why.own_items, why.own), float(why.others.sum() + why.rest))


def _strongest(run: Run, items: np.ndarray, parts: np.ndarray) -> list[str]:
    most = np.argsort(-parts, kind="stable")[:2]
    return titles_of(run.ids, items[most[parts[most] > 0]])
