from dataclasses import replace

import numpy as np
import pytest

from dwpz.errors import InputError
from dwpz.models.base import Context
from dwpz.models.inputs import Settings
from dwpz.models.parzen.recommender import crowd, space
from dwpz.models.parzen.recommender.classes import cut_extremes
from dwpz.models.parzen.recommender.model import Paper
from dwpz.numerics.rows import Rows
from tests.parzen.literal import probabilities
from tests.parzen.worlds import all_items, content_of, dataset, everyone, opposed_tastes, prepare


def paper(table, features, **settings):
    data = dataset(table)
    return prepare(data, content_of(features), Settings(model="paper", **settings))[0], data


def literal_p_like(classes, features, fits, user):
    """For every item, from each class rating in turn."""
    weights = np.full(len(classes), fits.rest_weight[0], float)
    weights[fits.weights.columns] = fits.weights.values
    weights[user] = 1
    points, labels = features[classes.columns], np.eye(2)[classes.values.astype(int)]
    return [probabilities(x, points, labels, weights[classes.owners], fits.bandwidths[0])[1] for x in features]


@pytest.mark.parametrize("users", [40, crowd.ALL_LISTED_UP_TO + 100])
@pytest.mark.parametrize("sharing", ["learned", "prior", "own", "pooled"])
def test_predictions_are_the_equation_at_the_stored_parameters(sharing, users):
    table, features = opposed_tastes(users, items=60)
    features[:10] = features[10:20]
    model, data = paper(table, features, sharing=sharing)
    person = data.people(np.array([5]))
    fits = model.fit(person)
    expected = literal_p_like(cut_extremes(data.ratings, data.user_keys, data.item_keys, 0.1, 0), features, fits, 5)
    np.testing.assert_allclose(model.predict(person, fits, all_items(person)), expected, atol=1e-4)
    assert len(fits.weights.columns) == (min(users - 1, crowd.MOST_LISTED) if sharing == "learned" else 0)
    if sharing in ("own", "pooled"):
        assert fits.rest_weight[0] == (sharing == "pooled")


def test_two_valued_ratings_are_all_kept_whatever_the_balance():
    table, features = opposed_tastes(20)
    table = np.where(np.isnan(table), np.nan, table > 2)
    table[3, table[3] == 0] = 1
    model, data = paper(table, features, extremes=0.5)
    for user in (0, 3):
        person = data.people(np.array([user]))
        fits = model.fit(person)
        expected = literal_p_like(data.ratings, features, fits, user)
        np.testing.assert_allclose(model.predict(person, fits, all_items(person)), expected, atol=1e-4)


def veiled_tastes(users):
    """The features show only part of what drives the ratings, so other users have something to add."""
    table, features = opposed_tastes(users, items=150)
    features[:, 0] = 0.3 * features[:, 0] + np.random.default_rng(1).normal(size=len(features))
    return table, features


@pytest.mark.parametrize("users", [80, crowd.ALL_LISTED_UP_TO + 200])
def test_weights_rank_ones_own_group_above_the_opposed(users):
    model, data = paper(*veiled_tastes(users))
    weights = model.fit(data.people(np.arange(40))).weights
    ordered = []
    for user in range(40):
        values, alike = weights.values[weights.span(user)], weights.columns[weights.span(user)] % 2 == user % 2
        ordered.append((values[alike, None] > values[~alike]).mean())
    assert np.mean(ordered) > 0.95
    assert min(ordered) > 0.5


def test_learned_weights_beat_none_and_all_on_held_out_ratings():
    table, features = veiled_tastes(80)
    data = dataset(table)
    classes = cut_extremes(data.ratings, data.user_keys, data.item_keys, 0.1, 0)
    hidden = np.random.default_rng(0).random(len(classes.values)) < 0.5
    data, test = replace(data, ratings=classes.keep(~hidden)), classes.keep(hidden)
    accuracy = {}
    for sharing in ("learned", "own", "pooled"):
        model, _ = prepare(data, content_of(features), Settings(model="paper", sharing=sharing, extremes=0.5))
        p_like = model.predict(everyone(data), model.fit(everyone(data)), test)
        accuracy[sharing] = 1 - np.abs(p_like - test.values).mean()
    assert accuracy["learned"] > max(accuracy["own"], accuracy["pooled"]) + 0.02


def test_lists_are_the_best_of_the_whole_catalogue():
    table, features = opposed_tastes(30, items=500, density=0.2)
    model, data = paper(table, features)
    person = data.people(np.array([2]))
    fits, unseen = model.fit(person), np.flatnonzero(np.isnan(table[2]))
    scores = [np.prod(list(model.explain(person, fits, item).score_factors.values())) for item in unseen]
    listed = model.rank(person, fits, 10, None, person.histories).scores
    np.testing.assert_allclose(listed.values, np.sort(scores)[::-1][:10], rtol=1e-5)


def test_a_large_catalogue_hands_rare_items_to_the_nearest_common_one(monkeypatch):
    monkeypatch.setattr(space, "MOST_POINTS", 2)
    features = np.array([[0], [10], [1], [8], [50]], np.float32)
    classes = Rows.from_lengths(np.array([4, 2]), np.array([0, 1, 2, 3, 0, 1]), np.ones(6), 5)
    points, point_of = space.merge_items(features, classes)
    assert len(points) == 2
    assert list(points[point_of, 0]) == [0, 10, 0, 10, 0, 10]


def test_clicks_are_refused_with_the_remedy():
    clicks = replace(dataset(np.ones((3, 3))), feedback="clicks")
    with pytest.raises(InputError, match="--model hybrid"):
        Paper.steps(clicks, Settings(model="paper"), False)


def test_a_heavy_user_is_scored_on_a_sample_but_predicted_from_everything():
    table, features = opposed_tastes(3, items=2000, density=1)
    data = dataset(table)
    model, results = prepare(data, content_of(features), Settings(model="paper"))
    classifiers = crowd.Classifiers(Context(data, content_of(features), Settings(), results.__getitem__))
    person = data.people(np.array([0]))
    target = classifiers.target(classifiers.classified(person), 0, np.array([1]))
    assert (len(target.points), len(target.scored)) == (400, crowd.MOST_SCORED)
    assert model.fit(person).accuracy[0] > 0.9
