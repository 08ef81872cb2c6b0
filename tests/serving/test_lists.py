"""Lists agree with filtering and sorting every score."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.data.queries.filters import Filters
from dwpz.data.synth.planted import planted
from dwpz.serving.lists import block_table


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
    items = np.random.default_rng(allowed_count).permutation(run.ids.items.tolist()).tolist()
    allow, deny = items[:allowed_count], items[:2]
    exclude = loaded.recommend(top=14).sample(fraction=0.5, seed=0).select("user", "item")
    table = loaded.recommend(allow=[*allow, "no such item"], deny=deny, exclude=exclude)
    qualifying = unseen.filter(pl.col("item").is_in(allow[2:])).join(exclude, on=["user", "item"], how="anti")
    assert_best_of(table, qualifying, 10, recall)


def test_longer_and_filtered_lists_begin_with_the_usual_one(tmp_path):
    data = planted(users=200, items=1500, ratings=10_000)  # too many items for all to be scored
    dwpz.ingest(data.ratings, data.items, store=tmp_path)
    dwpz.fit(tmp_path)
    loaded = dwpz.load(tmp_path)
    for history in None, data.ratings.sample(fraction=0.5, seed=0):
        usual, longer = (loaded.recommend(history=history, top=top) for top in (20, 200))
        assert_frame_equal(longer.filter(pl.col("rank") <= 20), usual)
        assert len(longer) == 10 * len(usual) == len(longer.unique(["user", "item"]))
        steps = longer.select(pl.col("score").diff().over("user"))["score"]
        assert steps.max() == 0  # none rises, and some item that was passed over is held level

        odd = pl.col("item").cast(pl.Int64) % 2 == 1
        filtered = loaded.recommend(history=history, top=20, allow=longer.filter(odd)["item"].unique().to_list())
        expected = usual.filter(odd).with_columns(
            rank=pl.int_range(1, pl.len() + 1, dtype=usual["rank"].dtype).over("user")
        )
        assert expected.join(filtered, on=["user", "rank", "item", "score"], how="anti").is_empty()


def test_filters_come_from_files_and_attributes(loaded, planted_data, unseen, recall, tmp_path):
    items = planted_data.items.select(pl.col("item").cast(pl.String), pl.col("genres").str.split("|"))
    genre = items["genres"][0][0]
    wanted = items.filter(pl.col("genres").list.contains(genre))["item"].to_list()
    (tmp_path / "deny.txt").write_text("\n".join(wanted[:2]) + "\n")
    table = loaded.recommend(where=f"genres={genre}", deny=tmp_path / "deny.txt")
    assert_best_of(table, unseen.filter(pl.col("item").is_in(wanted[2:])), 10, recall)


def test_a_title_is_found_with_or_without_its_year(loaded, run):
    title = run.ids.titles[3]
    for written in title, title.rpartition(" (")[0]:
        found = loaded.recommend(run.ids.users[0], where=f"title={written}", repeats=True)
        assert run.ids.items[3] in found["item"]


def test_a_deny_list_that_would_be_misread_is_refused(loaded, run, tmp_path):
    items = run.ids.items[:5].tolist()
    for ending, message in (".0", "written differently"), (",out of stock", "several cells on a line"):
        (tmp_path / "deny.txt").write_text("".join(f"{item}{ending}\n" for item in items))
        with pytest.raises(dwpz.DwpzError, match=message):
            loaded.recommend(deny=tmp_path / "deny.txt")
    with pytest.raises(dwpz.DwpzError, match="user ids are written differently"):
        loaded.recommend(exclude=pl.DataFrame({"user": [f"0{user}" for user in run.ids.users[:5]], "item": items}))


def test_a_run_fitted_with_repeats_can_leave_them_out(paper_store, copy_of, ratings):
    store = copy_of(paper_store)
    dwpz.fit(store, model="paper", repeats=True)
    every_score = dwpz.recommend(store, top=1000)
    assert len(every_score.join(ratings, on=["user", "item"])) == len(ratings)
    assert_best_of(dwpz.recommend(store, repeats=False), every_score.join(ratings, on=["user", "item"], how="anti"), 10)


def test_blocks_make_up_the_whole_export(loaded, run):
    deny = run.ids.items[::2].tolist()
    rules = Filters(deny=deny).resolve(run.ids, ())
    parts = pl.concat([block_table(run, block, 10, rules) for block in run.blocks])
    assert_frame_equal(parts, loaded.recommend(deny=deny))
    assert parts["run"].unique().to_list() == [loaded.run]


def test_users_come_in_the_order_asked_and_a_stranger_gets_the_crowds_list(loaded, run):
    last, first = run.ids.users[-1], run.ids.users[0]
    table = loaded.recommend([last, "stranger", first], top=2)
    assert table["user"].to_list() == [last, last, "stranger", "stranger", first, first]
    assert table["basis"].to_list() == ["user", "user", "crowd", "crowd", "user", "user"]
    assert_frame_equal(table.tail(2), loaded.recommend(top=2).head(2))
    np.testing.assert_allclose(table["p_like"], loaded.predict(table.select("user", "item"))["p_like"], atol=1e-5)


def test_a_stored_users_history_agrees_with_the_batch(loaded, run, ratings):
    for user in run.ids.users[::40]:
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


def test_several_histories_are_served_as_each_would_be_alone(loaded, run, ratings):
    first, second = run.ids.users[:2]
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
    ],
)
def test_bad_options_are_refused(paper_store, options, message):
    with pytest.raises(dwpz.DwpzError, match=message):
        dwpz.recommend(paper_store, **options)


def test_an_answer_too_large_for_memory_is_refused(paper_store, monkeypatch):
    monkeypatch.setattr("dwpz.io.limits.ANSWER_ROWS", 1199)
    with pytest.raises(dwpz.DwpzError, match="1,200 rows"):
        dwpz.recommend(paper_store)
    assert len(dwpz.recommend(paper_store, top=9)) == 1080
