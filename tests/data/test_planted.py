import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict

import dwpz
from dwpz.data.build import build_snapshot
from dwpz.data.features.encoding import learn_and_encode
from dwpz.data.synth import planted as planting
from dwpz.data.synth.planted import planted
from dwpz.errors import InputError


@pytest.fixture(scope="module")
def data():
    return planted(800, 400, 40_000)


@pytest.mark.parametrize("size", [(1, 1, 1), (5, 4, 20), (50, 3, 50), (3, 500, 900), (200, 300, 6000)])
def test_sizes_are_exact_and_no_pair_repeats(size, monkeypatch):
    monkeypatch.setattr(planting, "_BLOCK_RATINGS", 500)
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
    snapshot = build_snapshot(data.ratings, data.items)
    content = learn_and_encode(snapshot.columns, 400, topics=False)[1]
    words = np.hstack([block.weights.csr().toarray() for block in content.terms])
    words = words[np.isin(snapshot.ids.items.tolist(), both["item"].to_list())]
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
