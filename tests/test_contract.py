"""What every recommender model must do, on ordinary and on awkward data."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from functools import cache
from typing import get_args

import numpy as np
import pytest

from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.models.records import take
from dwpz.models.results import Flag
from dwpz.numerics.rows import Rows
from tests.driver import all_items, prepare
from tests.parzen.worlds import content_of, newcomers, opposed_tastes, users_of

pytestmark = [pytest.mark.parametrize("name", get_args(ModelName)), pytest.mark.filterwarnings("error::RuntimeWarning")]

GAP = np.nan
NO_RATINGS, ONE_RATING, IDENTICAL, RATED_ALL, ORDINARY = range(5)


def awkward():
    table, features = opposed_tastes(users=50, items=80)
    table[:, -1] = table[NO_RATINGS] = table[ONE_RATING] = GAP
    table[ONE_RATING, 7] = 5
    table[IDENTICAL, ~np.isnan(table[IDENTICAL])] = 4
    table[RATED_ALL, :-1] = 1 + np.arange(79) % 5
    return table, features


@cache
def fitted(name, sharing="learned"):
    table, features = awkward()
    return parts_of(prepare(users_of(table), content_of(features), Settings(model=name, like_at=3.5, sharing=sharing)))


def parts_of(prepared):
    return prepared.model, prepared.people, prepared.fits


def assert_sound(model, people, fits, top=5):
    """Finite fits, probabilities for every pair, and full, ordered lists of unseen items that agree with them."""
    count, items = len(people), people.histories.width
    assert fits.bandwidths.shape == (count, len(model.feature_names))
    assert (fits.bandwidths > 0).all()
    for part in (fits.bandwidths, fits.weights.values, fits.rest_weight, fits.accuracy, fits.gain):
        assert np.isfinite(part).all()
    assert (fits.weights.values >= 0).all()
    assert (fits.weights.columns != people.panel_rows[fits.weights.owners]).all()
    p_like = model.predict(people, fits, all_items(people)).reshape(count, items)
    assert ((p_like >= 0) & (p_like <= 1)).all()

    lists = model.rank(people, fits, top, None, people.histories)
    np.testing.assert_array_equal(lists.scores.lengths, np.minimum(top, items - people.histories.lengths))
    np.testing.assert_allclose(lists.p_like, p_like[lists.scores.owners, lists.scores.columns], atol=1e-5)
    assert np.isfinite(lists.scores.values).all()
    np.testing.assert_allclose(model.score(people, fits, lists.scores), lists.scores.values, rtol=1e-4, atol=1e-12)
    for person in range(count):
        span, seen = lists.scores.span(person), people.histories.columns[people.histories.span(person)]
        assert len(set(lists.scores.columns[span]) - set(seen)) == span.stop - span.start
        assert (np.diff(lists.scores.values[span]) <= 0).all()


@pytest.mark.parametrize("sharing", get_args(Sharing))
def test_every_kind_of_user_gets_a_sound_result(name, sharing):
    assert_sound(*fitted(name, sharing))


def test_users_who_cannot_be_fitted_are_flagged(name):
    flags = fitted(name)[2].flags
    assert flags[NO_RATINGS] & flags[ONE_RATING] & Flag.FEW_RATINGS
    assert flags[IDENTICAL] & Flag.ONE_CLASS
    assert not flags[ORDINARY:].any()


def test_the_fallback_is_sound_and_takes_no_steps(name):
    model, people, _ = fitted(name)
    fits = model.fallback(people)
    assert_sound(model, people, fits)
    assert not fits.steps.any()


@pytest.mark.parametrize(
    "table",
    [
        [[4]],
        [[1, 5, GAP, 3]],
        [[1], [5], [3]],
        [[3, 3, GAP], [GAP, 3, 3]],
        [[1, GAP, GAP], [GAP, 5, GAP], [GAP, GAP, 2]],
        [[0, -1e6, GAP], [1e6, 0, 0]],
    ],
    ids=["one rating", "one user", "one item", "one value", "no overlap", "wide scale"],
)
@pytest.mark.parametrize("features", [0, 2], ids=["no content", "constant content"])
def test_the_smallest_data_sets(name, table, features):
    content = content_of(np.zeros((len(table[0]), features)))
    assert_sound(*parts_of(prepare(users_of(np.array(table, float)), content, Settings(model=name, like_at=3))))


def test_results_are_the_same_to_the_bit_in_any_block_or_thread(name):
    model, people, _ = fitted(name)

    def results(rows):
        some = people.take(rows)
        fits = model.fit(some)
        return fits, model.rank(some, fits, 10, None, some.histories), model.predict(some, fits, all_items(some))

    fits, lists, p_like = results(np.arange(len(people)))
    blocks = [np.array([9]), np.array([NO_RATINGS]), np.arange(3, 20), np.arange(len(people))[::-1]] * 2
    with ThreadPoolExecutor(4) as threads:
        for rows, (some_fits, some_lists, some_p_like) in zip(blocks, threads.map(results, blocks), strict=True):
            np.testing.assert_equal(astuple(some_fits), astuple(take(fits, rows)))
            np.testing.assert_equal(astuple(some_lists), astuple(take(lists, rows)))
            np.testing.assert_array_equal(some_p_like, p_like.reshape(len(people), -1)[rows].ravel())


def test_pairs_may_come_in_any_order_repeated_or_not_at_all(name):
    model, people, fits = fitted(name)
    whole = model.predict(people, fits, all_items(people)).reshape(len(people), -1)
    lengths = np.bincount([6, 6, 6, 9], minlength=len(people))
    asked = Rows.from_lengths(lengths, np.array([70, 2, 70, 79]), np.zeros(4), whole.shape[1])
    np.testing.assert_array_equal(model.predict(people, fits, asked), whole[asked.owners, asked.columns])


@pytest.mark.parametrize("wanted", [[], [79], [0, 1, 2, 40, 79]], ids=str)
def test_lists_hold_every_item_that_qualifies_and_no_other(name, wanted):
    model, people, fits = fitted(name)
    allowed = np.isin(np.arange(80), wanted)
    for barred in (people.histories, Rows.empty(len(people), 80)):
        lists = model.rank(people, fits, 10, allowed, barred).scores
        for person in range(len(people)):
            expected = set(wanted) - set(barred.columns[barred.span(person)])
            assert sorted(lists.columns[lists.span(person)]) == sorted(expected)
    assert list(np.flatnonzero(allowed)) == wanted


def test_newcomers_get_their_own_taste(name):
    model, (_, features) = fitted(name)[0], awkward()
    table = np.clip(3 + np.outer([1, -1, GAP], features[:, 0]), 0.5, 5)
    table[:, 40:] = GAP
    people = newcomers(table)
    fits = model.fit(people)
    assert_sound(model, people, fits)
    p_like = model.predict(people, fits, all_items(people)).reshape(3, -1)
    assert np.corrcoef(p_like[0, 40:], features[40:, 0])[0, 1] > 0.5
    assert np.corrcoef(p_like[1, 40:], features[40:, 0])[0, 1] < -0.5


@pytest.mark.parametrize("sharing", ["learned", "own"])
@pytest.mark.parametrize("user", [NO_RATINGS, ONE_RATING, IDENTICAL, ORDINARY])
def test_an_explanation_adds_up_to_the_prediction_and_the_score(name, sharing, user):
    model, people, fits = fitted(name, sharing)
    person, fit = people.take(np.array([user])), take(fits, np.array([user]))
    lists = model.rank(person, fit, 80, None, person.histories)
    for place in (0, 10, -1):
        explanation = model.explain(person, fit, int(lists.scores.columns[place]))
        parts, factors = explanation.like, explanation.score_factors
        total = parts.prior + parts.own.sum() + parts.others.sum() + parts.rest
        assert total == pytest.approx(lists.p_like[place], abs=1e-4)
        assert np.prod(list(factors.values())) == pytest.approx(lists.scores.values[place], rel=1e-3)
        assert (len(parts.own), len(parts.others)) == (len(parts.own_items), len(parts.sources))
        assert min(parts.own_evidence, parts.others_evidence) >= 0


def test_similar_items_are_others_that_qualify_best_first(name):
    allowed = np.arange(80) % 3 != 1
    similar = fitted(name)[0].similar(np.array([0, 79]), 10, allowed)
    for row, item in enumerate((0, 79)):
        others, values = similar.columns[similar.span(row)], similar.values[similar.span(row)]
        assert item not in others
        assert allowed[others].all()
        assert 0 <= values[-1] < values[0] <= 1 + 1e-6
        assert (np.diff(values) <= 0).all()


@pytest.mark.parametrize("features", [0, 3], ids=["no content", "content"])
def test_an_increment_takes_new_users_and_items(name, features):
    table, content = awkward()
    people, settings = users_of(table), Settings(model=name, like_at=3.5)
    before = prepare(
        replace(users_of(table[:-5, 3:]), keys=people.keys[:-5]), content_of(content[3:, :features]), settings
    )
    parent = before.as_parent(np.array([*[-1] * 3, *range(77)]), np.array([*range(45), *[-1] * 5]))
    assert_sound(*parts_of(prepare(people, content_of(content[:, :features]), settings, parent=parent)))
