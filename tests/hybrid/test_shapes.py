"""Data of hostile shapes. The smallest data sets are in tests/test_contract.py."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from dwpz.models.inputs import Embedding
from dwpz.models.records import take
from dwpz.numerics.auc import auc_by_row
from dwpz.numerics.rows import Rows
from tests.driver import people_of
from tests.hybrid import helpers
from tests.parzen.worlds import content_of, opposed_tastes, users_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LIKE_AT = 3.25


def fit(table, content):
    fitted = helpers.fit(users_of(table), content, LIKE_AT)
    fits, p_like = fitted.fits, fitted.p_like()
    assert all(np.isfinite(part).all() for part in (fits.bandwidths, fits.weights.values, fits.accuracy, fits.gain))
    assert ((p_like >= 0) & (p_like <= 1)).all()
    return fitted


def auc_on_unrated(fitted, table, features, items=slice(None)):
    """Against the tastes that `opposed_tastes` plants."""
    liked = (np.where(np.arange(len(table)) % 2, -1, 1)[:, None] * features[:, 0] > 0)[:, items]
    unrated = np.isnan(table)[:, items]
    starts = np.append(0, np.cumsum(unrated.sum(axis=1)))
    return np.nanmean(auc_by_row(starts, fitted.p_like()[:, items][unrated], liked[unrated]))


def test_no_content():
    table, features = opposed_tastes()
    assert auc_on_unrated(fit(table, content_of(features[:, :0])), table, features) > 0.9


def test_an_item_that_everybody_rated_alike():
    table, features = opposed_tastes()
    table[:, 0] = 5
    fitted = fit(table, content_of(features))
    assert auc_on_unrated(fitted, table, features) > 0.9
    assert fitted.p_like()[:, 0].mean() > 0.8


def test_one_user_learns_from_content_alone():
    table, features = opposed_tastes(users=1, items=200)
    assert auc_on_unrated(fit(table, content_of(features)), table, features) > 0.9


def test_one_rating_each_gives_no_certainty():
    table, features = opposed_tastes(users=200, items=20, density=1)
    table[np.arange(20) != np.arange(200)[:, None] // 10] = np.nan
    p_like = fit(table, content_of(features)).p_like()
    assert 0.02 < p_like.min() < p_like.max() < 0.98


def test_one_useful_column_among_three_hundred_reaches_new_items():
    table, features = opposed_tastes(users=40, items=300, density=0.2)
    table[:, -40:] = np.nan
    useless = np.random.default_rng(1).normal(size=(300, 297))
    useless[::3, :100], useless[:, -1], useless[:, -2] = np.nan, np.nan, 7
    fitted = fit(table, content_of(np.hstack([features, useless])))
    assert auc_on_unrated(fitted, table, features, slice(-40, None)) > 0.85


@pytest.mark.parametrize("width", [3, 384])
def test_embeddings_reach_new_items(width):
    table, features = opposed_tastes()
    table[:, -20:] = np.nan
    vectors = features @ np.linalg.qr(np.random.default_rng(1).normal(size=(width, 3)))[0].T
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    vectors[:5] = 0
    content = replace(content_of(features[:, :0]), embeddings=(Embedding("vector", vectors),))
    assert auc_on_unrated(fit(table, content), table, features, slice(-20, None)) > 0.9


def test_a_user_with_a_hundred_thousand_ratings_takes_linear_memory():
    random, items = np.random.default_rng(0), 100_500
    ratings, feature = helpers.random_rows(random, [100_000, *[20] * 30], items), random.normal(size=(items, 1))
    ratings = ratings.with_values(np.rint(3 + feature[ratings.columns, 0]).clip(1, 5))
    heavy = np.array([0])
    tracemalloc.start()
    try:
        fitted = helpers.fit(people_of(ratings), content_of(feature))
        fits = take(fitted.fits, heavy)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1e9
    unseen = np.setdiff1d(np.arange(items), ratings.columns[ratings.span(0)])
    asked = Rows.from_lengths(np.array([len(unseen)]), unseen, 0 * unseen, items)
    p_like = fitted.model.predict(fitted.people.take(heavy), fits, asked)
    assert auc_by_row(asked.starts, p_like, feature[unseen, 0] > 0.5)[0] > 0.95
