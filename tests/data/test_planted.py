import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict

import dwpz
from dwpz.data.synth import activity
from dwpz.data.synth.planted import planted
from dwpz.data.synth.shop import planted_shop
from dwpz.errors import InputError


@pytest.fixture(scope="module")
def data():
    return planted(800, 400, 40_000)


@pytest.mark.parametrize("size", [(1, 1, 1), (5, 4, 20), (50, 3, 50), (3, 500, 900), (200, 300, 6000)])
def test_sizes_are_exact_and_no_pair_repeats(size, monkeypatch):
    monkeypatch.setattr(activity, "_BLOCK_EVENTS", 500)
    made = planted(*size)
    assert (made.ratings["user"].n_unique(), len(made.items), made.ratings.n_unique(["user", "item"])) == size
    assert len(made.ratings) == size[2]


def test_activity_and_popularity_have_long_tails(data):
    for column in "user", "item":
        counts = data.ratings[column].value_counts()["count"].sort(descending=True)
        assert counts[: len(counts) // 10].sum() > 0.25 * counts.sum()


def test_opposed_groups_disagree_and_content_predicts_taste(data):
    assert dict(data.groups.select("group", "opposed").unique().rows()) == {0: 1, 1: 0, 2: None, 3: None}
    means = data.ratings.join(data.groups, on="user").group_by("item", "group").agg(pl.mean("rating"), pl.len())
    both = (
        means.filter(pl.col("len") >= 5)
        .pivot("group", index="item", values="rating")
        .drop_nulls(["0", "1"])
        .sort("item")
    )
    assert both.select(pl.corr("0", "1")).item() < -0.4
    texts = both.join(data.items, on="item", maintain_order="left")
    words = np.hstack([TfidfVectorizer().fit_transform(texts[name]).toarray() for name in ("genres", "synopsis")])
    assert np.corrcoef(cross_val_predict(RidgeCV(), words, both["0"].to_numpy()), both["0"])[0, 1] > 0.4


def test_people_keep_meeting_the_genres_that_they_have_met(data):
    met = data.ratings.join(data.items, on="item").select(
        "user", "timestamp", is_drama=pl.col("genres").str.starts_with("Drama")
    )
    halves = met.group_by("user").agg(
        pl.col("is_drama").filter(pl.col("timestamp") % 2 == half).mean().alias(str(half)) for half in (0, 1)
    )
    assert halves.select(pl.corr("0", "1")).item() > 0.3


def test_synth_repeats_itself_and_spares_real_data(tmp_path):
    for _ in range(2):
        dwpz.synth(tmp_path, 30, 20, 200, seed=1)
    expected = planted(30, 20, 200, seed=1).ratings
    assert pl.read_csv(tmp_path / "ratings.csv", schema=expected.schema).equals(expected)
    assert not planted(30, 20, 200, seed=2).ratings.equals(expected)
    (tmp_path / "groups.csv").unlink()
    with pytest.raises(InputError, match="--overwrite"):
        dwpz.synth(tmp_path)
    with pytest.raises(InputError, match="Cannot plant"):
        planted(2, 2, 5)


def test_ratings_have_sequences_and_trends(data):
    def share_of_steps_that_others_take_too(ratings):
        steps = ratings.sort("user", "timestamp").select("item", next=pl.col("item").shift(-1).over("user"))
        return steps.drop_nulls().is_duplicated().mean()

    def spread(ratings):
        return ratings.group_by("item").agg((pl.col("timestamp") - pl.col("timestamp").median()).abs().median())

    shuffled = data.ratings.with_columns(pl.col("timestamp").shuffle(0))
    assert share_of_steps_that_others_take_too(data.ratings) > 0.1 + share_of_steps_that_others_take_too(shuffled)
    assert spread(data.ratings)["timestamp"].median() < 0.7 * spread(shuffled)["timestamp"].median()


@pytest.mark.parametrize("size", [(1, 1, 1), (5, 3, 400), (50, 7, 50), (200, 301, 6000)])
def test_a_shop_has_exact_sizes_and_each_basket_is_one_moment_of_one_user(size, monkeypatch):
    monkeypatch.setattr(activity, "_BLOCK_EVENTS", 500)
    shop = planted_shop(*size)
    events = shop.events
    assert (events["user"].n_unique(), shop.items["title"].n_unique(), events.n_unique(["basket", "item"])) == size
    assert len(events) == size[2] and events.n_unique(["basket", "user", "timestamp"]) == events.n_unique("basket")


def test_a_shop_holds_the_patterns_that_it_states():
    shop = planted_shop(400, 400, 40_000)
    events = shop.events.join(shop.patterns, on="item").sort("user", "timestamp")
    events = events.with_columns(
        day=pl.col("timestamp").dt.ordinal_day(), visit=pl.col("timestamp").dt.date().rank("dense").over("user")
    )

    def share_found(rows, **keys):
        return len(rows.select(**keys).join(events, on=list(keys), how="semi")) / len(rows)

    assert share_found(events.drop_nulls("bought_with"), basket="basket", item="bought_with") > 0.7
    assert (
        share_found(events.drop_nulls("followed_by"), user="user", visit=pl.col("visit") + 1, item="followed_by") > 0.6
    )
    assert events.select((pl.col("day") - pl.col("peak_day")).abs().median()).item() < 15
    gaps = events.drop_nulls("cycle_days").with_columns(gap=pl.col("day").diff().over("user", "item"))
    usual = gaps.group_by("item").agg(pl.median("gap"), pl.first("cycle_days"), pl.len()).filter(pl.col("len") > 50)
    assert usual.select(pl.corr("gap", "cycle_days")).item() > 0.6


def test_a_parquet_folder_holds_the_same_events_and_no_older_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(activity, "_BLOCK_EVENTS", 500)
    for events in 3000, 1200:
        dwpz.synth(tmp_path, 30, 20, events, shop=True, parquet=True)
    assert pl.read_parquet(tmp_path / "events").equals(planted_shop(30, 20, 1200).events)
    with pytest.raises(InputError, match=r"items\.csv exists already"):
        dwpz.synth(tmp_path)
