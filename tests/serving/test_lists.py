"""Lists agree with filtering and sorting every score."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.serving.run import ServedRun
from dwpz.store.store import Store


def assert_best_of(table, qualifying, top, recall=1.0):
    best = qualifying.sort("user", "score", descending=[False, True]).group_by("user", maintain_order=True).head(top)
    assert table["user"].to_list() == best["user"].to_list()
    scored = table.join(qualifying, on=["user", "item"])
    assert len(scored) == len(table)
    np.testing.assert_allclose(scored["score"], scored["score_right"], rtol=1e-3)
    missed = best.join(table, on=["user", "item"], how="anti")
    assert len(missed) <= (1 - recall) * len(best)
    assert table.select((pl.col("score").diff().over("user") <= 0).all()).item()
    assert not table.select("user", "item").is_duplicated().any()
    assert table.select((pl.col("rank") == pl.int_range(1, pl.len() + 1).over("user")).all()).item()


@pytest.fixture
def recall(run):
    """`hybrid` scores a bounded list of candidates, which may miss an item."""
    return 0.97 if run.plan.settings.model == "hybrid" else 1.0


@pytest.fixture
def unseen(every_score, ratings):
    return every_score.join(ratings, on=["user", "item"], how="anti")


@pytest.mark.parametrize("top", [3, 45, 10**12])
def test_lists_of_any_length_are_the_best_unseen_items(fitted_store, unseen, recall, top):
    table = dwpz.recommend(fitted_store, top=top)
    assert table.columns == ["user", "rank", "item", "score", "p_like", "basis", "run"]
    assert_best_of(table, unseen, min(top, 1000), recall)


@pytest.mark.parametrize("allowed_count", [140, 60, 6, 0])
def test_filters_apply_before_selecting(loaded, run, unseen, recall, allowed_count):
    items = np.random.default_rng(allowed_count).permutation(run.items.ids.tolist()).tolist()
    allow, deny = items[:allowed_count], items[:2]
    exclude = loaded.recommend(top=14).sample(fraction=0.5, seed=0).select("user", "item")
    table = loaded.recommend(allow=[*allow, "no such item"], deny=deny, exclude=exclude)
    qualifying = unseen.filter(pl.col("item").is_in(allow[2:])).join(exclude, on=["user", "item"], how="anti")
    assert_best_of(table, qualifying, 10, recall)


def test_longer_and_filtered_lists_are_the_models_own_ranking(tmp_path):
    data = planted(users=200, items=1500, ratings=10_000)  # too many items for all to be scored
    dwpz.ingest(data.ratings, data.items, store=tmp_path)
    dwpz.fit(tmp_path)
    run, loaded = ServedRun.published(Store.open(tmp_path)), dwpz.load(tmp_path)
    users, fits = run.users(0), run.fits(0)
    odd = run.items.ids.astype(int) % 7 == 1
    for top, allowed in (200, None), (20, odd):
        table = loaded.recommend(users.ids, top=top, allow=None if allowed is None else run.items.ids[odd])
        ranked = run.model.rank(users.people, fits, top, allowed, users.people.barred(False)).scores
        assert table["item"].to_list() == run.items.ids[ranked.columns].tolist()
        np.testing.assert_array_equal(table["score"], ranked.values)


def test_filters_come_from_files_and_attributes(loaded, planted_data, unseen, recall, tmp_path):
    items = planted_data.items.select(pl.col("item").cast(pl.String), pl.col("genres").str.split("|"))
    genre = items["genres"][0][0]
    wanted = items.filter(pl.col("genres").list.contains(genre))["item"].to_list()
    (tmp_path / "deny.txt").write_text("\n".join(wanted[:2]) + "\n")
    table = loaded.recommend(where=f"genres={genre}", deny=tmp_path / "deny.txt")
    assert_best_of(table, unseen.filter(pl.col("item").is_in(wanted[2:])), 10, recall)


def test_a_title_is_found_with_or_without_its_year(loaded, run, users):
    title = run.items.titles[3]
    for written in title, title.rpartition(" (")[0]:
        found = loaded.recommend(users[0], where=f"title={written}", repeats=True)
        assert run.items.ids[3] in found["item"]


def test_a_run_fitted_with_repeats_can_leave_them_out(paper_store, copy_of, ratings):
    store = copy_of(paper_store)
    dwpz.fit(store, model="paper", repeats=True)
    every_score = dwpz.recommend(store, top=1000)
    assert len(every_score.join(ratings, on=["user", "item"])) == len(ratings)
    assert_best_of(dwpz.recommend(store, repeats=False), every_score.join(ratings, on=["user", "item"], how="anti"), 10)


def test_a_long_answer_is_streamed_to_its_file_and_holds_the_same_rows(loaded, run, tmp_path, monkeypatch):
    deny = run.items.ids[::2].tolist()
    whole = loaded.recommend(deny=deny)
    assert whole["user"].is_sorted() and whole["run"].unique().to_list() == [loaded.run]
    monkeypatch.setattr("dwpz.serving.outputs.HELD_ROWS", 10)
    monkeypatch.setattr("dwpz.io.export._ROWS_HELD", 300)
    monkeypatch.setattr("dwpz.serving.lists.parts._ROWS_AT_ONCE", 200)
    for suffix, read in ("parquet", pl.read_parquet), ("csv", lambda path: pl.read_csv(path, schema=whole.schema)):
        assert loaded.recommend(deny=deny, output=tmp_path / f"lists.{suffix}") is None
        assert_frame_equal(read(tmp_path / f"lists.{suffix}").sort("user", "rank"), whole)


def test_one_users_answers_read_one_block(fitted_store, copy_of, run):
    store, user = copy_of(fitted_store), run.members(0).ids[0]
    expected = dwpz.recommend(store, user, top=30), dwpz.weights(store, user)
    for block in run.blocks[1:]:
        shutil.rmtree(store / run.path(f"blocks/{block}"))
    assert_frame_equal(dwpz.recommend(store, user, top=30), expected[0])
    assert_frame_equal(dwpz.weights(store, user), expected[1])
    assert dwpz.explain(store, user, expected[0]["item"][0]).standing.rank == 1


def test_an_id_is_found_in_any_type_and_comes_back_as_stored(loaded):
    expected = loaded.recommend("17", deny=["5", "6"])
    for user in 17, 17.0, "17.0", " 17 ", np.float32(17), [17, "17"], pl.Series([17.0]):
        assert_frame_equal(loaded.recommend(user, deny=[5.0, "6.0"]), expected)
    assert_frame_equal(loaded.similar(5.0), loaded.similar("5"))
    assert loaded.predict(pl.DataFrame({"user": [17.0], "item": ["5.0"]}))["basis"].item() == "user"


def test_users_come_in_the_order_asked_and_a_stranger_gets_the_crowds_list(loaded, users):
    last, first = users[-1], users[0]
    table = loaded.recommend([last, "stranger", first], top=2)
    assert table["user"].to_list() == [last, last, "stranger", "stranger", first, first]
    assert table["basis"].to_list() == ["user", "user", "crowd", "crowd", "user", "user"]
    assert_frame_equal(table.tail(2), loaded.recommend(top=2).head(2))
    np.testing.assert_allclose(table["p_like"], loaded.predict(table.select("user", "item"))["p_like"], atol=1e-5)


def test_a_stored_users_history_agrees_with_the_batch(loaded, ratings, users):
    for user in users[::40]:
        history = ratings.filter(user=user).drop("user").reverse()
        folded, stored = loaded.recommend(history=history), loaded.recommend(user)
        assert_frame_equal(folded.drop("user", "basis"), stored.drop("user", "basis"))
        assert set(folded["basis"]) == {"history"}


def test_a_newcomer_gets_the_taste_of_their_history(loaded, ratings):
    user = ratings["user"].value_counts().sort("count", "user")["user"][-10]
    history = ratings.filter(user=user).drop("user")[1:]
    opposite = history.with_columns(rating=ratings["rating"].min() + ratings["rating"].max() - pl.col("rating"))
    chances = []
    for table in (loaded.recommend(history=given, top=1000) for given in (history, opposite)):
        assert len(table) == 150 - len(history)
        assert not set(table["item"]) & set(history["item"])
        theirs = loaded.predict(table.select("item", user=pl.lit(user)))["p_like"]
        chances.append(np.corrcoef(table["p_like"], theirs)[0, 1])
    assert chances[0] > max(0.5, chances[1] + 0.2)


def test_several_histories_are_served_as_each_would_be_alone(loaded, ratings, users):
    first, second = users[:2]
    histories = pl.concat([ratings.filter(user=first)[1:], ratings.filter(user=second)])
    histories = histories.with_columns(user="new " + pl.col("user"))
    together = loaded.recommend(history=histories)
    for (name,), history in histories.group_by("user"):
        alone = loaded.recommend(history=history.drop("user"))
        assert together.filter(user=name)["item"].to_list() == alone["item"].to_list()


def test_bought_items_come_back_only_when_asked_for(shop):
    bought = {"i0", "i1", "i2", "i5", "i9"}
    fresh, again = (dwpz.recommend(shop, "007", top=40, repeats=repeats) for repeats in (None, True))
    assert set(again["item"]) - set(fresh["item"]) == bought
    assert fresh["p_like"].is_null().all()
    assert fresh["score"].is_finite().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "at least 1"),
        ({"user": "1", "history": "history.csv"}, "not both"),
        ({"scale": (1, 10)}, "history"),
        ({"allow": "missing.csv"}, "missing.csv"),
        ({"max_per": "genres"}, "brand=2"),
        ({"max_per": "colour=2"}, "no column 'colour'"),
        ({"min_p_like": 80}, "from 0 to 1"),
        ({"new_items": 11}, "do not fit"),
        ({"only_repeats": True, "repeats": False}, "one of the two"),
        ({"because": "yes"}, "true or false"),
        ({"history": ["no such item"]}, "no item of the store"),
        ({"output": "sqlite:///lists.db"}, "--table"),
    ],
)
def test_bad_options_are_refused(paper_store, options, message):
    with pytest.raises(dwpz.DwpzError, match=message):
        dwpz.recommend(paper_store, **options)


def test_an_answer_too_large_for_memory_is_refused(paper_store, monkeypatch):
    monkeypatch.setattr("dwpz.io.limits.ANSWER_ROWS", 1199)
    with pytest.raises(dwpz.DwpzError, match="1,200 rows or more"):
        dwpz.recommend(paper_store)
    assert len(dwpz.recommend(paper_store, top=9)) == 1080


def test_a_least_chance_of_a_like_is_applied_before_selecting(loaded, unseen, recall):
    least = unseen["p_like"].quantile(0.8) - 2e-5
    assert_best_of(loaded.recommend(min_p_like=least), unseen.filter(pl.col("p_like") >= least), 10, recall)


def test_a_run_without_its_model_still_serves_lists_and_weights(hybrid_store, copy_of):
    store = Store.open(copy_of(hybrid_store))
    run = ServedRun.published(store)
    store.write(run.path("plan"), replace(run.plan, version=0))
    store.remove(run.path("shared"))
    old = dwpz.load(store.location)
    assert_frame_equal(old.recommend(), dwpz.recommend(hybrid_store))
    assert_frame_equal(old.weights("1"), dwpz.weights(hybrid_store, "1"))
    for ask in lambda: old.recommend(top=50), lambda: old.similar("1", together=True), lambda: old.audience("1"):
        with pytest.raises(dwpz.DwpzError, match="dwpz fit"):
            ask()
