from dataclasses import replace

import numpy as np
import pytest

from dwpz.errors import InputError
from dwpz.models.inputs import Settings
from dwpz.models.parzen.recommender import space
from dwpz.models.parzen.recommender.classes import cut_extremes
from dwpz.models.parzen.recommender.classifiers import UserClassifiers
from dwpz.models.parzen.recommender.config import PaperConfig
from dwpz.models.parzen.recommender.model import Paper
from dwpz.numerics.rows import Rows
from tests.driver import all_items, keys, people_of, prepare, summary_of
from tests.parzen.literal import probabilities
from tests.parzen.worlds import content_of, opposed_tastes, users_of

CONFIG = PaperConfig()


def prepared(table, features, config=CONFIG, **settings):
    return prepare(users_of(table), content_of(features), Settings(model="paper", **settings), config=config)


def paper(table, features, **settings):
    found = prepared(table, features, **settings)
    return found.model, found.people


def literal_p_like(classes, features, fits, user):
    """For every item, from each class rating in turn."""
    weights = np.full(len(classes), fits.rest_weight[0], float)
    weights[fits.weights.columns] = fits.weights.values
    weights[user] = 1
    points, labels = features[classes.columns], np.eye(2)[classes.values.astype(int)]
    return [probabilities(x, points, labels, weights[classes.owners], fits.bandwidths[0])[1] for x in features]


@pytest.mark.parametrize("users", [40, CONFIG.all_listed_up_to + 100])
@pytest.mark.parametrize("sharing", ["learned", "prior", "own", "pooled"])
def test_predictions_are_the_equation_at_the_stored_parameters(sharing, users):
    table, features = opposed_tastes(users, items=60)
    features[:10] = features[10:20]
    found = prepared(table, features, sharing=sharing)
    model, data = found.model, found.people
    person = data.take(np.array([5]))
    fits = model.fit(person)
    expected = literal_p_like(
        cut_extremes(data.histories, data.keys, found.context.item_keys, 0.1, 0), features, fits, 5
    )
    np.testing.assert_allclose(model.predict(person, fits, all_items(person)), expected, atol=1e-4)
    assert len(fits.weights.columns) == (min(users - 1, CONFIG.most_listed) if sharing == "learned" else 0)
    if sharing in ("own", "pooled"):
        assert fits.rest_weight[0] == (sharing == "pooled")


def test_two_valued_ratings_are_all_kept_whatever_the_balance():
    table, features = opposed_tastes(20)
    table = np.where(np.isnan(table), np.nan, table > 2)
    table[3, table[3] == 0] = 1
    model, data = paper(table, features, extremes=0.5)
    for user in (0, 3):
        person = data.take(np.array([user]))
        fits = model.fit(person)
        expected = literal_p_like(data.histories, features, fits, user)
        np.testing.assert_allclose(model.predict(person, fits, all_items(person)), expected, atol=1e-4)


def veiled_tastes(users):
    """The features show only part of what drives the ratings, so other users have something to add."""
    table, features = opposed_tastes(users, items=150)
    features[:, 0] = 0.3 * features[:, 0] + np.random.default_rng(1).normal(size=len(features))
    return table, features


@pytest.mark.parametrize("users", [80, CONFIG.all_listed_up_to + 200])
def test_weights_rank_ones_own_group_above_the_opposed(users):
    table, features = veiled_tastes(users)
    user_keys, item_keys = (
        np.random.default_rng(salt).integers(2**63, size=count).astype(np.uint64)
        for salt, count in enumerate(table.shape, start=1)
    )
    data = replace(users_of(table), keys=user_keys)
    found = prepare(data, content_of(features), Settings(model="paper"), item_keys=item_keys)
    weights = found.model.fit(found.people.take(np.arange(40))).weights
    ordered = []
    for user in range(40):
        values, alike = weights.values[weights.span(user)], weights.columns[weights.span(user)] % 2 == user % 2
        ordered.append((values[alike, None] > values[~alike]).mean())
    assert np.mean(ordered) > 0.95
    assert min(ordered) > 0.5


def test_learned_weights_beat_none_and_all_on_held_out_ratings():
    table, features = veiled_tastes(80)
    data = users_of(table)
    classes = cut_extremes(data.histories, data.keys, keys(table.shape[1], 2), 0.1, 0)
    hidden = np.random.default_rng(0).random(len(classes.values)) < 0.5
    data, test = people_of(classes.keep(~hidden)), classes.keep(hidden)
    accuracy = {}
    for sharing in ("learned", "own", "pooled"):
        found = prepare(data, content_of(features), Settings(model="paper", sharing=sharing, extremes=0.5))
        p_like = found.model.predict(found.people, found.fits, test)
        accuracy[sharing] = 1 - np.abs(p_like - test.values).mean()
    assert accuracy["learned"] > max(accuracy["own"], accuracy["pooled"]) + 0.02


def test_lists_are_the_best_of_the_whole_catalogue():
    table, features = opposed_tastes(30, items=500, density=0.2)
    model, data = paper(table, features)
    person = data.take(np.array([2]))
    fits, unseen = model.fit(person), np.flatnonzero(np.isnan(table[2]))
    scores = [np.prod(list(model.explain(person, fits, item).score_factors.values())) for item in unseen]
    listed = model.rank(person, fits, 10, None, person.histories).scores
    np.testing.assert_allclose(listed.values, np.sort(scores)[::-1][:10], rtol=1e-5)


def test_a_large_catalogue_hands_rare_items_to_the_nearest_common_one():
    features = np.array([[0], [10], [1], [8], [50]], np.float32)
    classes = Rows.from_lengths(np.array([4, 2]), np.array([0, 1, 2, 3, 0, 1]), np.ones(6), 5)
    points, point_of = space.merge_items(features, classes, most_points=2)
    assert len(points) == 2
    assert list(points[point_of, 0]) == [0, 10, 0, 10, 0, 10]


def test_events_without_ratings_are_refused_with_the_remedy():
    summary = summary_of(replace(users_of(np.ones((3, 3))), feedback="implicit"))
    with pytest.raises(InputError, match="--model hybrid"):
        Paper.steps(summary, Settings(model="paper"), CONFIG, False)


def test_similar_items_are_the_nearest_allowed_ones_under_the_shared_kernel():
    table, features = opposed_tastes(20)
    found, allowed = prepared(table, features), np.arange(len(features)) % 3 > 0
    similar, points = (
        found.model.similar(np.array([0, 1]), 5, allowed),
        features / found.results["parameters"].bandwidths,
    )
    for item in (0, 1):
        kernel = np.exp(-0.5 * ((points - points[item]) ** 2).sum(axis=1)) * allowed * (np.arange(len(points)) != item)
        np.testing.assert_array_equal(similar.columns[similar.span(item)], np.argsort(-kernel)[:5])
        np.testing.assert_allclose(similar.values[similar.span(item)], np.sort(kernel)[::-1][:5], rtol=1e-5)


def test_beyond_the_panel_sources_are_its_members_and_popularity_is_everyones():
    table, features = opposed_tastes(60)
    found = prepared(table, features, PaperConfig(panel_events=1000))
    assert found.fits.weights.width == len(found.context.panel) < 20
    np.testing.assert_allclose(found.results["popularity"].shares, (np.isfinite(table).sum(axis=0) + 1) / 62)
    served = Paper(replace(found.context, load_panel=None))
    lists = served.rank(found.people, served.fit(found.people), 10, None, found.people.histories)
    np.testing.assert_array_equal(lists.scores.columns, found.lists().scores.columns)


def test_a_heavy_user_is_scored_on_a_sample_but_predicted_from_everything():
    table, features = opposed_tastes(3, items=2000, density=1)
    found = prepared(table, features)
    model, data, classifiers = found.model, found.people, UserClassifiers(found.context)
    person = data.take(np.array([0]))
    target = classifiers.target(classifiers.classified(person), 0, np.array([1]))
    assert (len(target.points), len(target.scored)) == (400, CONFIG.most_left_out)
    assert model.fit(person).accuracy[0] > 0.9
