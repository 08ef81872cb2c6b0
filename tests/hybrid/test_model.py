"""Rating scales, strangers, changed histories, other sizes and incremental fits."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from dwpz.data.synth.planted import planted
from dwpz.models.events import Events
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.rating.config import ContentConfig, FactorizationConfig, KernelConfig, RatingConfig
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.models.hybrid.rating.model import RatingModel
from dwpz.models.hybrid.rating.validation import hidden_ratings
from dwpz.numerics.rows import Rows
from tests.driver import all_items, people_of, prepare
from tests.hybrid.helpers import Outcome, World, fit, ordinary, ordinary_world
from tests.parzen.worlds import newcomers, opposed_tastes, users_of

STARS, THUMBS = (1, 2, 3, 4, 5), (0, 0, 0, 1, 1)


@cache
def on_scale(values):
    """The same opinions, with these values for one to five stars. Four is a like."""
    data = planted(users=80, items=300, ratings=2400)
    world = World.of(data.ratings, data.items)
    return (
        world.with_values(np.take(values, world.ratings.values.astype(int) - 1))
        .tested("warm", like_at=values[3])
        .p_like
    )


@pytest.mark.parametrize(
    ("values", "usual"),
    [
        ((1, 4, 6, 7, 10), STARS),
        ((-10, -2.5, -0.1, 0, 10), STARS),
        ((0.1, 0.3, 0.5, 0.7, 1e6), STARS),
        ((-1, -1, -1, 1, 1), THUMBS),
    ],
    ids=str,
)
def test_only_the_order_of_a_scales_values_matters(values, usual):
    np.testing.assert_allclose(on_scale(values), on_scale(usual), atol=1e-5)


def test_thumbs_alone_predict_likes():
    world = ordinary_world()
    assert world.with_values(world.ratings.values >= 4).tested("warm", like_at=1).auc > 0.78


def test_an_empty_history_gets_the_crowds_answer():
    fitted = ordinary().fitted
    ratings, model = fitted.people.histories, fitted.model
    strangers = newcomers(np.full((2, ratings.width), np.nan))
    first, second = model.predict(strangers, model.fit(strangers), all_items(strangers)).reshape(2, -1)
    np.testing.assert_array_equal(first, second)

    counts = np.bincount(ratings.columns, minlength=ratings.width)
    known = counts >= 40
    like_rates = np.bincount(ratings.columns, ratings.values >= 4, ratings.width)[known] / counts[known]
    assert np.corrcoef(first[known], like_rates)[0, 1] > 0.8
    assert first[known].mean() == pytest.approx(like_rates.mean(), abs=0.05)


def test_someone_with_no_ratings_gets_the_taste_of_people_with_their_attributes():
    table, features = opposed_tastes(users=200, density=0.1)
    table[-2:] = np.nan
    parity = Rows.from_lengths(np.ones(200, int), np.arange(200) % 2, np.ones(200), 2)
    even, odd = fit(replace(users_of(table), attributes=parity), like_at=3.25).p_like()[-2:]
    assert np.corrcoef(even - odd, features[:, 0])[0, 1] > 0.7


def test_a_stored_user_whose_history_has_changed_is_not_their_own_neighbour():
    fitted = ordinary().fitted
    person = fitted.people.take(np.array([7]))
    person = replace(person, events=person.events.keep(np.arange(len(person.events.items)) > 0))
    fits = fitted.model.fit(person)
    assert 7 not in fits.weights.columns
    assert 7 not in fitted.model.explain(person, fits, int(person.histories.columns[0])).sources
    assert 7 in fitted.model.fit(replace(person, panel_rows=np.array([-1]))).weights.columns


def test_serving_reads_none_of_the_panels_events():
    def refuse():
        raise AssertionError("the panel was read")

    found = ordinary()
    model = RatingModel(replace(found.fitted.context, load_panel=refuse))
    people = found.fitted.people
    np.testing.assert_array_equal(model.predict(people, model.fit(people), found.test), found.p_like)


def test_every_size_is_a_setting_of_its_own():
    config = RatingConfig(
        FactorizationConfig(rank=37, audience_rank=9), ContentConfig(folds=2), KernelConfig(neighbours=45)
    )
    found = ordinary_world().tested("warm", config=HybridConfig(rating=config))
    assert found.fitted.results["rating-factors"].factorization.items.mean.shape == (1500, 37)
    assert found.fitted.fits.weights.lengths.max() == 45
    assert found.auc > ordinary().auc - 0.01


def test_validation_hides_the_latest_ratings_and_takes_no_order_from_ties():
    times = np.array([5, 1, 9, 3, 3, 3, 7, 8, 2, 4, 6.0])
    items = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1])  # item 1 is rated again
    people = people_of(Events.from_entries(np.zeros(11, int), items, (1, 1500), values=4, times=times))
    histories = RatingHistories.of(replace(people, panel_rows=np.array([0])))
    np.testing.assert_array_equal(histories.ages(), [4, 3, 0, 7, 7, 7, 2, 1, 9, 5])
    assert list(np.flatnonzero(hidden_ratings(ordinary().fitted.context, histories))) == [2, 7]


@pytest.mark.parametrize("panel_events", [10**6, 9000])
def test_an_incremental_fit_learns_new_items_without_validating_again(panel_events):
    world, config = ordinary_world(), HybridConfig(panel_events=panel_events)
    test, new = world.hidden("warm"), world.hidden("cold")
    before = fit(world.people(test | new), world.content, config=config)
    people = world.people(test)
    rows = np.arange(np.count_nonzero(people.events.starts[1:] <= panel_events))
    after = fit(people, world.content, config=config, parent=before.as_parent(panel_rows=rows))
    assert not [name for name in after.results if "validation" in name]
    stale, fresh, full = (
        Outcome(one, world.ratings.keep(test & new)).log_loss
        for one in (before, after, fit(people, world.content, config=config))
    )
    assert fresh < stale - 0.7 * (stale - full) < stale


def test_reductions_give_the_same_model_for_any_number_of_partitions():
    found, config = ordinary().fitted, HybridConfig(panel_events=5000)
    two, five = (
        prepare(found.people, None, found.context.settings, config=config, kind=RatingModel, partitions=count)
        .results["rating-factors"]
        .factorization.items.mean
        for count in (2, 5)
    )
    np.testing.assert_allclose(two, five, atol=1e-3)
