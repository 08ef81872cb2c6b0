"""Candidates and lists, against scoring the whole catalogue."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from dwpz.evaluation.metrics import is_in
from dwpz.models.hybrid import candidates as kind
from dwpz.models.hybrid.candidates import Proposer
from dwpz.models.hybrid.links import SMOOTH_HEAD, strengths
from dwpz.models.hybrid.profiles import Profiler
from dwpz.models.records import take
from dwpz.numerics.rows import Rows
from tests.hybrid.helpers import dense, ordinary

SAMPLE = np.arange(0, 400, 10)


def allowed_by(name):
    counts = ordinary("cold")[1].context.shared("start").counts
    places = np.arange(len(counts))
    return {
        "everything": places >= 0,
        "a third": places % 3 == 0,
        "a few": places % 10 == 0,
        "rare items": (counts > 0) & (counts < 5),
        "new items": counts == 0,
    }[name]


FILTERS = ["everything", "a third", "a few", "rare items", "new items"]


def literal_evidence(met, links, kin):
    """By kind: people by items."""
    near, smooth, ridge = dense(links.near), np.zeros_like(met), np.zeros_like(met)
    both = met[:, links.head] @ links.ridge
    smooth[:, links.head[:SMOOTH_HEAD]] = both[:, :SMOOTH_HEAD]
    ridge[:, links.head] = both[:, SMOOTH_HEAD:][:, : len(links.head)]
    return {
        kind.AGAIN: met,
        kind.KIN: (met > 0) @ dense(kin) ** 4,
        kind.CLOSEST: (met > 0) @ near**4,
        kind.NEAR: met @ near,
        kind.SMOOTH: smooth,
        kind.RIDGE: ridge,
    }


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("name", FILTERS)
def test_candidates_qualify_and_hold_the_best_of_each_kind_of_evidence(name, repeats):
    fitted, allowed = ordinary("cold")[1], allowed_by(name)
    context, people = fitted.context, fitted.people.take(SAMPLE)
    start, links, kin = context.shared("start"), context.shared("links"), context.shared("catalogue").kin
    met = strengths(people.histories, context.settings.like_at)
    barred = Rows.empty(len(people), met.width) if repeats else met
    profiles = Profiler(start, context.data.item_keys).of(people)
    found = Proposer(start, links, kin).propose(profiles, met, 10, allowed, barred)

    qualifies, chosen = allowed & (dense(barred) == 0), dense(found.items.with_values(1 + 0 * found.items.values))
    assert (chosen <= qualifies).all()
    assert (found.items.lengths >= 10).all()
    np.testing.assert_array_equal(*(np.sort(start.counts * mask)[:, -5:] for mask in (chosen, qualifies)))
    for column, evidence in literal_evidence(dense(met), links, kin).items():
        at_candidates = evidence[found.items.owners, found.items.columns]
        np.testing.assert_allclose(found.evidence[:, column], at_candidates, rtol=1e-4, atol=1e-6)
        best_chosen, best = (np.sort(np.maximum(evidence, 0) * mask)[:, -5:] for mask in (chosen, qualifies))
        np.testing.assert_allclose(best_chosen, best, rtol=1e-4, atol=1e-6)


def test_short_histories_get_more_candidates():
    context = ordinary("cold")[1].context
    start, links, kin = context.shared("start"), context.shared("links"), context.shared("catalogue").kin
    rooms = [Proposer(replace(start, users=users), links, kin).room(10, None) for users in (100, 700, 10**6)]
    assert rooms == [72, 144, 216]


@cache
def whole_catalogue():
    """The sample's scores for every unseen item."""
    fitted = ordinary("cold")[1]
    people, fits = fitted.people.take(SAMPLE), take(fitted.fits, SAMPLE)
    scores = fitted.model.rank(people, fits, people.histories.width, None, people.histories).scores
    np.testing.assert_array_equal(scores.lengths, scores.width - people.histories.lengths)
    return people, fits, dense(scores)


@pytest.mark.parametrize("name", FILTERS)
def test_filtered_lists_are_nearly_those_from_scoring_everything(name):
    (people, fits, scores), allowed = whole_catalogue(), allowed_by(name)
    lists = ordinary("cold")[1].model.rank(people, fits, 10, allowed, people.histories).scores
    np.testing.assert_allclose(lists.values, scores[lists.owners, lists.columns], rtol=1e-4)
    best = np.argsort(-scores * allowed, axis=1)[:, :10].ravel()
    recall = is_in(Rows.from_lengths(np.full(len(people), 10), best, 0 * best, lists.width), lists).mean()
    assert recall >= (1 if name == "a few" else 0.9)
