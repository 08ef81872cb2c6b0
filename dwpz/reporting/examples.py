"""Some users' histories beside their lists, with reasons. The page has these only when asked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.errors import InputError
from dwpz.model.draws import draw
from dwpz.model.results import Explanation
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
        _suggestion(run, title, float(p_like), run.model.explain(person, fits, int(item)))
        for title, item, p_like in zip(titles_of(run.ids, items), items, lists.p_like[:SHOWN], strict=True)
    ]
    rated = list(zip(titles_of(run.ids, history.columns[best]), history.values[best].tolist(), strict=True))
    return Example(run.ids.users[user], len(history.columns), rated, suggestions)


def _suggestion(run: Run, title: str, p_like: float, why: Explanation) -> Suggestion:
    most = np.argsort(-why.own, kind="stable")[:2]
    because = titles_of(run.ids, why.own_items[most[why.own[most] > 0]])
    return Suggestion(title, None if np.isnan(p_like) else p_like, because, float(why.others.sum() + why.rest))
