"""What holds between lists, scores, reasons and similar items, whatever the data."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from dwpz.models.hybrid.model import Hybrid
from dwpz.models.records import take
from dwpz.numerics.rows import Rows
from tests.driver import all_items, prepare
from tests.lists.helpers import best_ten, dense, had, ndcg, shop
from tests.lists.test_feedback import split

SAMPLE = np.arange(0, 400, 8)


def all_scores(model, people, fits):
    return all_items(people).with_values(model.score(people, fits, all_items(people)))


@pytest.fixture(params=["purchases", "ratings"])
def sample(request):
    fitted = shop().fitted if request.param == "purchases" else split("cold")[0]
    return fitted.model, fitted.people.take(SAMPLE), take(fitted.fits, SAMPLE)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_list_of_ten_is_the_head_of_a_list_of_a_hundred_with_the_models_own_scores(sample, repeats):
    model, people, fits = sample
    short, long = (model.rank(people, fits, top, None, people.barred(repeats)) for top in (10, 100))
    np.testing.assert_array_equal(short.scores.columns.reshape(-1, 10), long.scores.columns.reshape(-1, 100)[:, :10])
    np.testing.assert_array_equal(long.scores.values, model.score(people, fits, long.scores))
    np.testing.assert_array_equal(long.p_like, model.predict(people, fits, long.scores))
    assert (np.diff(long.scores.values.reshape(-1, 100)) <= 0).all()
    assert ((long.scores.values > 0) & (long.scores.values < 1)).all()


@pytest.mark.parametrize(("every", "least"), [(None, 0.9), (1, 0.99), (5, 1)])
def test_lists_are_nearly_those_from_scoring_everything(sample, every, least):
    model, people, fits = sample
    scores = dense(all_scores(model, people, fits))
    allowed = np.arange(scores.shape[1]) % (every or 1) == 0
    lists = model.rank(people, fits, 10, allowed if every else None, people.barred(False)).scores
    best = best_ten(scores, had(people.events) | ~allowed)
    assert np.take_along_axis(dense(lists) > 0, best, axis=1).mean() >= least


def test_given_candidates_are_ranked_as_the_search_would_rank_them(sample):
    model, people, fits = sample
    barred = people.barred(False)
    offered = model.rank(people, fits, 40, None, Rows.empty(len(people), barred.width)).scores
    among = model.rank(people, fits, 5, None, barred, among=offered).scores
    expected = best_ten(dense(offered), had(people.events))[:, :5]
    full = among.lengths == 5
    np.testing.assert_array_equal(among.take(np.flatnonzero(full)).columns.reshape(-1, 5), expected[full])
    assert full.mean() > 0.5


def test_a_persons_results_do_not_depend_on_who_else_is_in_the_call(sample):
    model, people, fits = sample
    lists = model.rank(people, fits, 10, None, people.barred(True))
    for rows in np.array([7]), np.arange(len(people))[::-3]:
        some = people.take(rows)
        np.testing.assert_equal(astuple(model.fit(some)), astuple(take(fits, rows)))
        np.testing.assert_equal(
            astuple(model.rank(some, take(fits, rows), 10, None, some.barred(True))), astuple(take(lists, rows))
        )


def test_an_explanation_multiplies_out_to_the_score_and_names_own_items(sample):
    model, people, fits = sample
    lists, own = model.rank(people, fits, 3, None, people.barred(False)), had(people.events)
    assert (lists.because >= 0).mean() > 0.8
    assert own[lists.scores.owners, lists.because][lists.because >= 0].all()
    for person in np.flatnonzero(people.events.lengths)[:8]:
        row, entry = np.array([person]), lists.scores.starts[person]
        found = model.explain(people.take(row), take(fits, row), int(lists.scores.columns[entry]))
        assert np.prod(list(found.score_factors.values())) == pytest.approx(lists.scores.values[entry], rel=1e-5)
        assert found.reasons[0].effect > 0
        assert all(
            ("{item}" in reason.text) == (reason.item >= 0 and own[person, reason.item]) for reason in found.reasons
        )


def test_the_next_book_of_a_series_is_there_because_of_the_one_before():
    fitted, following = shop().fitted, shop().patterns["followed_by"].cast(int).fill_null(0).to_numpy() - 1
    lists, events = fitted.lists(1), fitted.people.events
    latest = events.keep(events.baskets == np.repeat(events.baskets[events.starts[1:] - 1], events.lengths))
    continued = following[latest.items] == lists.scores.columns[latest.owners]
    users, before = latest.owners[continued], latest.items[continued]
    assert len(users) > 20
    assert (lists.because[users] == before).mean() > 0.9
    reasons = fitted.model.explain(
        fitted.people.take(users[:1]), take(fitted.fits, users[:1]), following[before[0]]
    ).reasons
    assert ("it often comes soon after {item}", before[0]) in [(reason.text, reason.item) for reason in reasons[:2]]


def test_nobody_is_their_own_neighbour():
    weights = shop().fitted.fits.weights
    assert weights.lengths.mean() > 30
    assert (weights.columns != weights.owners).all()


def test_an_items_partner_is_among_its_most_similar():
    partners = shop().patterns["bought_with"].cast(int).fill_null(0).to_numpy() - 1
    model, items = shop().fitted.model, np.flatnonzero(partners >= 0)
    similar = model.similar(items, 3, None)
    assert (similar.columns.reshape(-1, 3)[:, 0] == partners[items]).mean() > 0.9
    assert ((similar.values > 0) & (similar.values <= 1)).all()
    np.testing.assert_array_equal(model.similar(items[5:6], 3, None).values, similar.values[15:18])
    assert (model.similar(items, 3, np.arange(400) < 20).columns < 20).all()


def test_the_holdout_puts_the_ranker_ahead_of_the_best_sellers():
    holdout = shop().fitted.model.holdout
    assert len(holdout.ndcg) == len(holdout.baseline_ndcg) == len(holdout.candidate_recall) > 10
    assert 1 >= holdout.candidate_recall.mean() > holdout.ndcg.mean() > 1.3 * holdout.baseline_ndcg.mean()


def test_an_incremental_fit_keeps_the_ranker_and_learns_the_new_events():
    parent, later = shop().fitted, shop().later
    events = parent.people.events
    events = type(events).from_entries(
        *(np.append(getattr(events, name), getattr(later, name)) for name in ("owners", "items")),
        (500, 400),
        times=np.append(events.times, later.times),
    )
    night = prepare(replace(parent.people, events=events), parent.context.content, parent=parent.as_parent())
    assert night.results["lists-discovery"] is parent.results["lists-discovery"]
    assert not any("validation" in name for name in night.results)
    sold = [np.bincount(one.items, minlength=400) for one in (parent.people.events, later)]
    late = np.argsort((sold[0] + 5) / (sold[1] + 1))[:5]  # the items whose sales rose most
    before, after = (dense(all_scores(one.model, one.people, one.fits))[:, late].mean() for one in (parent, night))
    assert after > 1.5 * before


def test_other_users_events_help():
    fitted, scores = shop().fitted, {}
    wanted = had(shop().later) & ~had(fitted.people.events)
    for sharing in ("own", "learned"):
        model = Hybrid(replace(fitted.context, settings=replace(fitted.context.settings, sharing=sharing)))
        lists = model.rank(fitted.people, model.fit(fitted.people), 10, None, fitted.people.barred(False))
        scores[sharing] = ndcg(lists.scores.columns.reshape(-1, 10), wanted)
    assert scores["learned"] > 1.5 * scores["own"] > 0


def test_a_disliked_item_is_never_the_reason(sample):
    model, people, _ = sample
    events = people.events
    disliked = events.items % 2 == 0
    changed = {"values": np.where(disliked, 1, 5)} if people.feedback == "ratings" else {"weights": 1 - 2 * disliked}
    people = replace(people, events=replace(events, **{name: one.astype(np.float32) for name, one in changed.items()}))
    because = model.rank(people, model.fit(people), 50, None, people.barred(True)).because
    assert (because >= 0).any()
    assert (because[because >= 0] % 2 == 1).all()
