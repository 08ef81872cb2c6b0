"""dwpz.Recommender, against the same data fitted in a store."""

import gc
import pickle
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.sparse import coo_array

import dwpz
from dwpz.errors import InputError, StoreError
from dwpz.estimators.id_types import IdType
from dwpz.io.ids import id_text
from dwpz.store.store import Store


@pytest.fixture(scope="module")
def frames(planted_data):
    """As pandas reads a log that has guests: float users, and integer items."""
    ratings = planted_data.ratings.cast({"user": pl.Float64, "item": pl.Int32}).to_pandas()
    return ratings, planted_data.items.cast({"item": pl.Int32}).to_pandas()


@pytest.fixture(scope="module")
def fitted(frames):
    return dwpz.Recommender().fit(*frames)


def test_it_gives_the_batch_jobs_lists_in_a_frame_that_merges(fitted, frames, hybrid_store):
    ratings, items = frames
    lists = fitted.recommend(ratings["user"].unique(), because=True)
    assert lists.dtypes[["user", "item"]].equals(ratings.dtypes[["user", "item"]])
    assert len(lists.merge(items, on="item")) == 1200 and lists.merge(ratings, on=["user", "item"]).empty
    reasons = lists.dropna(subset="because").merge(ratings, left_on=["user", "because"], right_on=["user", "item"])
    assert len(reasons) == lists["because"].count() > 0
    expected = dwpz.recommend(hybrid_store).select("user", "item", "rank", "score", "p_like", "basis")
    found = pl.from_pandas(lists[expected.columns]).cast({"user": int}).cast({"user": str, "item": str})
    assert_frame_equal(found, expected, check_row_order=False, check_dtypes=False, check_exact=True)


def test_the_other_answers_have_the_callers_ids_too(fitted, frames):
    pairs = frames[0][["user", "item"]][:5]
    assert fitted.predict(pairs)[["user", "item"]].equals(pairs)
    assert fitted.similar(2).dtypes[["item", "similar"]].tolist() == [np.int32, np.int32]
    assert fitted.audience(2, top=5)["user"].isin(frames[0]["user"]).all()
    assert fitted.weights().dtypes[["user", "source"]].tolist() == [float, float]
    assert fitted.recommend(history=[2, 4])["item"].dtype == np.int32
    assert fitted.recommend(frames[0]["user"][:1]).equals(fitted.recommend(frames[0]["user"][0]))
    assert frames[1]["title"][1] in str(fitted.explain(1.0, 2))


def test_it_is_saved_as_a_store_and_pickles(fitted, hybrid_store, tmp_path):
    fitted.save(tmp_path / "store")
    assert dwpz.verify(tmp_path / "store").ok
    assert dwpz.recommend(tmp_path / "store", "7").equals(dwpz.recommend(hybrid_store, "7"))
    with pytest.raises(InputError, match="already holds data"):
        fitted.save(tmp_path / "store")
    assert pickle.loads(pickle.dumps(fitted)).recommend(7, top=30).equals(fitted.recommend(7, top=30))


def test_a_matrix_gives_positions_and_its_memory_is_freed(planted_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    user, item = (planted_data.ratings[name].cast(int).to_numpy() - 1 for name in ("user", "item"))
    matrix = coo_array((np.ones(len(user)), (user, item))).tocsr()
    fitted = dwpz.Recommender().fit(matrix)
    lists = fitted.recommend(np.arange(3))
    assert lists["user"].to_list() == [0] * 10 + [1] * 10 + [2] * 10
    assert not matrix[lists["user"].to_numpy(), lists["item"].to_numpy()].any()
    assert fitted.evaluate()["learned"]["ndcg"] > 0 and not list(tmp_path.iterdir())
    location = fitted.fit(matrix[:40])._memory.location
    del fitted
    dwpz.Recommender().fit(matrix[:20])  # the process keeps the last model that it made
    gc.collect()
    with pytest.raises(StoreError, match="is gone"):
        Store(location)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["007", "7", "NA"]),
        pd.Series(["17.0", " 8 "], dtype=object),
        pd.Series([3, 1], dtype="category"),
        pd.Series([2**63 + 1, 1], dtype="uint64"),
        pd.Series([5, None], dtype="Int64"),
        pd.Series([UUID(int=1), UUID(int=2)]),
        pl.Series([Decimal("17.00")]),
        pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])),
        pl.Series(["b", "a", "b"], dtype=pl.Categorical),
        pl.Series([1.0, None], dtype=pl.Float32),
    ],
    ids=lambda column: str(column.dtype),
)
def test_ids_come_back_as_given(column):
    texts = pl.Series([None if pd.isna(value) else id_text(value) for value in column])
    assert IdType.of(column).restored(texts).equals(column)


def test_an_id_that_the_type_cannot_hold_makes_the_column_text():
    for column in pl.Series([1, 2]), pd.Series([1, 2]):
        assert IdType.of(column).restored(pl.Series(["2", "9"])).to_list() == [2, 9]
        for stranger in "007", "visitor":
            assert IdType.of(column).restored(pl.Series(["2", stranger])).to_list() == ["2", stranger]


def test_a_wrong_call_says_what_to_call(frames):
    with pytest.raises(InputError, match=r"Recommender\(\).fit\(events"):
        dwpz.fit(frames[0])
    with pytest.raises(InputError, match=r"Recommender\(\).fit\(events"):
        dwpz.Recommender(frames[0])
    with pytest.raises(InputError, match="not been fitted"):
        dwpz.Recommender().recommend(1)
