"""Rating scales, clicks, new items and strangers."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.build import build_snapshot
from dwpz.data.synth.planted import planted
from dwpz.models.inputs import Settings
from dwpz.numerics.rows import Rows
from dwpz.pipeline.evaluate.baselines import score_baselines
from tests.hybrid.helpers import Fitted, fit_snapshot, fit_trial, means, ordinary, ordinary_data, tally_of
from tests.parzen.worlds import all_items, content_of, dataset, newcomers

STARS, THUMBS = (1, 2, 3, 4, 5), (0, 0, 0, 1, 1)


@cache
def on_scale(values):
    """The same opinions, with these values for one to five stars. Four is a like."""
    data = planted(users=80, items=300, ratings=2400)
    snapshot = build_snapshot(data.ratings, data.items)
    stars = snapshot.data.ratings
    rescaled = replace(snapshot.data, ratings=stars.with_values(np.take(values, stars.values.astype(int) - 1)))
    return fit_snapshot(replace(snapshot, data=rescaled), Settings(like_at=values[3])).lists()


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
    found, expected = on_scale(values), on_scale(usual)
    np.testing.assert_array_equal(found.scores.columns, expected.scores.columns)
    np.testing.assert_allclose(found.p_like, expected.p_like, atol=1e-5)


def test_thumbs_alone_predict_likes():
    ratings = ordinary_data().ratings.with_columns(rating=(pl.col("rating") >= 4).cast(pl.Int8))
    found = means(tally_of(*fit_trial(build_snapshot(ratings, ordinary_data().items), "warm")))
    assert found["auc"] > 0.78


@cache
def on_clicks():
    return fit_trial(build_snapshot(ordinary_data().ratings.select("user", "item"), ordinary_data().items), "warm")


def test_clicks_give_better_lists_than_popularity_and_no_chance_of_a_like():
    trial, fitted = on_clicks()
    ours, popular = means(tally_of(trial, fitted)), means(score_baselines(trial)["popularity"])
    assert ours["ndcg"] > 1.3 * popular["ndcg"]
    assert np.isnan(fitted.lists().p_like).all()
    assert np.isnan(fitted.p_like()).all()


AISLE = 30


@cache
def two_aisles():
    """Each shopper keeps to one aisle. Returns their clicks, 1 or NaN."""
    random = np.random.default_rng(0)
    aisle = np.arange(200)[:, None] % 2 == np.arange(2 * AISLE) // AISLE
    return np.where(aisle & (random.random(aisle.shape) < 0.3), 1.0, np.nan)


def test_repeated_clicks_count_as_strength():
    data = replace(dataset(two_aisles()), feedback="clicks")
    model = Fitted.of(data, content_of(np.zeros((2 * AISLE, 0))), Settings()).model
    clicks = np.full((2, 2 * AISLE), np.nan)
    clicks[:, :4], clicks[:, -4:] = [[20], [1]], [[1], [20]]
    people = newcomers(clicks)
    lists = model.rank(people, model.fit(people), 10, None, people.histories).scores
    in_first_aisle = (lists.columns.reshape(2, 10) < AISLE).mean(axis=1)
    assert in_first_aisle[0] >= 0.9
    assert in_first_aisle[1] <= 0.1


def test_with_repeats_the_item_bought_most_often_comes_first(tmp_path):
    users, items = np.nonzero(two_aisles() == 1)
    bought = pl.DataFrame({"user": users, "item": items}).cast(pl.String)
    favourites = bought.unique("user", keep="last")
    dwpz.ingest(pl.concat([bought, *[favourites] * 9]), store=tmp_path)
    dwpz.fit(tmp_path, repeats=True)
    first = dwpz.recommend(tmp_path, top=1)
    assert len(first.join(favourites, on=["user", "item"])) > 0.9 * len(favourites)
    assert dwpz.recommend(tmp_path, repeats=False).join(bought, on=["user", "item"]).is_empty()


def test_a_new_sequel_reaches_the_lists_of_those_who_follow_its_series():
    random = np.random.default_rng(0)
    followed = np.array([random.choice(150, 6, replace=False) for _ in range(300)])
    rows = [(user, f"{series}-{part}") for user, some in enumerate(followed) for series in some for part in range(3)]
    ratings = pl.DataFrame(rows, ["user", "item"], orient="row").with_columns(rating=random.integers(2, 6, len(rows)))
    parts = [(series, part) for series in range(150) for part in range(4 if series < 10 else 3)]
    items = pl.DataFrame({"item": [f"{s}-{p}" for s, p in parts], "title": [f"Saga{s}x episode {p}" for s, p in parts]})
    snapshot = build_snapshot(ratings, items)
    lists = fit_snapshot(snapshot, Settings(like_at=4)).lists().scores
    listed = set(
        zip(snapshot.ids.users[lists.owners].tolist(), snapshot.ids.items[lists.columns].tolist(), strict=True)
    )
    shown = np.array([[(str(user), f"{series}-3") in listed for series in range(10)] for user in range(300)])
    follows = (followed[:, :, None] == np.arange(10)).any(axis=1)
    assert shown[follows].mean() > 0.9
    assert shown[~follows].mean() < 0.1


def test_an_empty_history_gets_the_crowds_answer():
    fitted = ordinary()[1]
    ratings, model = fitted.context.data.ratings, fitted.model
    strangers = newcomers(np.full((2, ratings.width), np.nan))
    fits = model.fit(strangers)
    first, second = model.predict(strangers, fits, all_items(strangers)).reshape(2, -1)
    np.testing.assert_array_equal(first, second)

    counts = np.bincount(ratings.columns, minlength=ratings.width)
    likes = np.bincount(ratings.columns, ratings.values >= fitted.context.settings.like_at, ratings.width)
    known = counts >= 40
    like_rates = likes[known] / counts[known]
    assert np.corrcoef(first[known], like_rates)[0, 1] > 0.8
    assert first[known].mean() == pytest.approx(like_rates.mean(), abs=0.05)
    listed = model.rank(strangers, fits, 10, None, Rows.empty(2, ratings.width)).scores.columns
    assert known[listed].all()
    assert (likes[listed] / counts[listed]).mean() > like_rates.mean()
