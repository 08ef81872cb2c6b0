"""Some users' histories beside their lists, with reasons. The page has these only when asked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.errors import InputError
from dwpz.numerics.draws import draw
from dwpz.reporting.sample import Sample, titles_of, users_within
from dwpz.serving.run import ServedRun

MOST_EXAMPLES = 50
SHOWN = 5


@dataclass(frozen=True)
class Suggestion:
    title: str
    p_like: float | None
    because: str | None  # the user's own item that did most for it


@dataclass(frozen=True)
class Example:
    user: str
    history_size: int
    history: list[tuple[str, float]]  # the best rated or most bought first
    suggestions: list[Suggestion]


def examples_of(run: ServedRun, sample: Sample, named: Sequence[str], drawn: int) -> list[Example]:
    if drawn < 0 or drawn + len(named) > MOST_EXAMPLES:
        raise InputError(f"A report holds 0 to {MOST_EXAMPLES} example users, not {drawn + len(named)}.")
    keys = list(dict.fromkeys(int(run.find_user(name).keys[0]) for name in named))
    others = np.flatnonzero(~np.isin(sample.people.keys, np.array(keys, np.uint64)))
    others = others[np.argsort(draw(run.plan.settings.seed, "examples", sample.people.keys[others]))[:drawn]]
    chosen = [(users_within(run, KeyRange(key, key)), 0) for key in keys] + [(sample, int(row)) for row in others]
    return [_example(run, users, row) for users, row in chosen]


def _example(run: ServedRun, users: Sample, row: int) -> Example:
    events, lists = users.people.events.take(np.array([row])), users.lists
    history = events.latest_ratings() if users.people.feedback == "ratings" else events.totals(events.weights > 0)
    best, span = np.argsort(-history.values, kind="stable")[:SHOWN], lists.scores.span(row)
    listed = titles_of(run, lists.scores.columns[span][:SHOWN])
    chances = [None if np.isnan(p_like) else float(p_like) for p_like in lists.p_like[span][:SHOWN]]
    reasons = [titles_of(run, np.array([own]))[0] if own >= 0 else None for own in lists.because[span][:SHOWN]]
    suggestions = list(map(Suggestion, listed, chances, reasons))
    had = list(zip(titles_of(run, history.columns[best]), history.values[best].tolist(), strict=True))
    return Example(users.ids[row], len(history.columns), had, suggestions)
