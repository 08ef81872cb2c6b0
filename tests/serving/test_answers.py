"""predict, weights, explain and similar."""

import json
import math
import multiprocessing
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.serving.lists.recipients import recipients_of


def pairs_of(users, items):
    return pl.DataFrame({"user": users, "item": items})


def test_predictions_keep_the_order_and_the_repeats_of_the_input(fitted_store, every_score):
    asked = every_score.sample(3000, with_replacement=True, seed=0)
    table = dwpz.predict(fitted_store, asked.select("user", "item"))
    assert_frame_equal(table.select("user", "item"), asked.select("user", "item"))
    np.testing.assert_allclose(table["p_like"], asked["p_like"], atol=1e-5)


def test_unknown_users_and_items_are_marked(loaded, run, caplog, users):
    user, item = users[0], run.items.ids[-1]
    table = loaded.predict(pairs_of(["who", user, user, "whom", "who"], [item, "what", item, item, "what"]))
    assert table["basis"].to_list() == ["crowd", "unknown item", "user", "crowd", "unknown item"]
    assert table["p_like"].is_null().to_list() == [False, True, False, False, True]
    crowds = loaded.recommend("anyone", allow=[item])["p_like"].item()
    assert table["p_like"][0] == table["p_like"][3] == pytest.approx(crowds, abs=1e-5)
    assert "'what'" in caplog.text and "'whom'" in caplog.text
    assert loaded.predict(pairs_of([user], ["what"]))["p_like"].to_list() == [None]


def test_purchases_have_a_score_but_no_chance_of_a_like(shop):
    table = dwpz.predict(shop, pairs_of(["007", "7", "NA", "07"], ["i1"] * 4))
    assert table["p_like"].is_null().all()
    assert table["basis"].to_list() == ["user", "user", "user", "crowd"]
    listed = dwpz.recommend(shop, ["007", "07"], top=3)
    np.testing.assert_allclose(dwpz.predict(shop, listed.select("user", "item"))["score"], listed["score"], rtol=1e-3)
    reasons = dwpz.explain(shop, "007", "i3")
    assert reasons.p_like is None and reasons.own
    json.dumps(reasons.to_dict(), allow_nan=False)
    assert "\x1b" not in str(reasons) and "[red]Thing" in str(reasons)


def test_weights_are_the_stored_ones_from_either_side(loaded, run):
    everyone = loaded.weights()
    expected = set()
    for block in run.blocks:
        fits, names = run.fits(block), run.members(block).ids
        for user, source, weight in zip(fits.weights.owners, fits.weights.columns, fits.weights.values, strict=True):
            expected.add((names[user], run.sources.ids[source], weight, fits.rest_weight[user]))
    assert set(everyone.drop("run").rows()) == expected
    user, source = everyone.row(-1)[:2]
    assert_frame_equal(loaded.weights(user), everyone.filter(user=user))
    assert loaded.weights(user)["weight"].is_sorted(descending=True)
    assert_frame_equal(loaded.weights(top=2), everyone.group_by("user", maintain_order=True).head(2))
    heaviest = everyone.filter(source=source)["weight"].sort(descending=True)[:3]
    assert loaded.weights(source=source, top=3)["weight"].to_list() == heaviest.to_list()


def test_too_many_weights_are_refused_until_top_brings_them_down(loaded, monkeypatch, users):
    monkeypatch.setattr("dwpz.io.limits.ANSWER_ROWS", len(users))
    with pytest.raises(dwpz.DwpzError, match="Lower top"):
        loaded.weights()
    assert loaded.weights(top=1)["user"].is_unique().all()


def total(reasons):
    named = [entry.part for entry in (*reasons.own, *reasons.others)]
    return math.fsum([reasons.prior, *named, reasons.own_rest, reasons.others_rest])


@pytest.mark.parametrize("place", [0, 7, 59])
def test_an_explanation_adds_up_and_agrees_with_the_list(loaded, run, ratings, place, users):
    user = users[place]
    listed = loaded.recommend(user, top=60).row(place, named=True)
    reasons = loaded.explain(user, listed["item"], top=1000)
    assert np.float32(total(reasons)) == loaded.predict(pairs_of([user], [listed["item"]]))["p_like"].item()
    assert total(loaded.explain(user, listed["item"], top=1)) == pytest.approx(reasons.p_like, abs=1e-12)
    assert (reasons.standing.rank, reasons.rival.rank) == (place + 1, 1 if place else 2)
    assert reasons.standing.score == pytest.approx(listed["score"], rel=1e-3)
    assert f"number {place + 1} in their list" in str(reasons)

    [(_, who)], item = recipients_of(run, run.find_user(user)), run.find_item(listed["item"])
    assert reasons.others_rest == pytest.approx(run.model.explain(*who.fitted(run), item).like.rest, abs=1e-5)
    assert {(own.item, own.rating) for own in reasons.own} <= set(ratings.filter(user=user).drop("user").rows())
    raters = dict(ratings.filter(item=listed["item"]).drop("item").rows())
    assert reasons.others_count == len(raters)
    assert [other.rating for other in reasons.others] == [raters.get(other.user) for other in reasons.others]


def test_seen_items_and_strangers_are_explained(loaded, ratings):
    user, item, rating = ratings.row(0)
    seen, crowds = loaded.explain(user, item), loaded.explain("stranger", item)
    assert (seen.left_out, seen.rating, seen.standing.rank) == (True, rating, None)
    assert "already rated" in str(seen)
    assert (crowds.basis, crowds.own) == ("crowd", ())
    assert np.float32(total(crowds)) == loaded.predict(pairs_of(["stranger"], [item]))["p_like"].item()
    with pytest.raises(dwpz.DwpzError, match="no item 'what'"):
        loaded.explain(user, "what")


def test_similar_items_are_the_nearest_under_the_kernel(loaded, run):
    items = run.items.ids.tolist()
    similar = run.model.similar(np.array([4]), len(items), None)
    kernel = dict(zip(run.items.ids[similar.columns].tolist(), similar.values.tolist(), strict=True))
    table = loaded.similar(items[4], top=5, deny=items[::3])
    others = {item for item in kernel if kernel[item] > 0} - {items[4], *items[::3]}
    assert others
    assert set(table["similar"]) <= others
    assert [kernel[item] for item in table["similar"]] == sorted(map(kernel.get, others), reverse=True)[:5]


def test_a_forgotten_user_is_neither_served_nor_named(fitted_store, copy_of, ratings):
    store = copy_of(fitted_store)
    loaded = dwpz.load(store)
    user, item = loaded.recommend(top=1).select("user", "item").row(0)
    gone = loaded.explain(user, item).others[0].user
    dwpz.forget(store, [gone])

    assert loaded.recommend()["user"].n_unique() == ratings["user"].n_unique() - 1
    weights = loaded.weights()
    assert gone not in {*weights["user"], *weights["source"], *dwpz.recommend(store)["user"]}
    reasons = loaded.explain(user, item, top=1000)
    assert gone not in [other.user for other in reasons.others]
    assert total(reasons) == pytest.approx(reasons.p_like, abs=1e-12)
    chances = loaded.predict(pairs_of([gone, "stranger"], [item, item]))
    assert chances.drop("user").n_unique() == 1
    for ask in (loaded.recommend, loaded.weights, lambda name: loaded.explain(name, item)):
        with pytest.raises(dwpz.DwpzError, match="erased"):
            ask(gone)


def test_a_loaded_run_outlives_its_files(fitted_store, copy_of, ratings):
    store = copy_of(fitted_store)
    user, item, _ = ratings.row(0)
    before = dwpz.recommend(store, user, top=30, where="year>0"), dwpz.explain(store, user, item)
    loaded = dwpz.load(store)
    for folder in ("runs", "snapshots", "parts"):
        shutil.rmtree(store / folder)
    assert_frame_equal(loaded.recommend(user, top=30, where="year>0"), before[0])
    assert loaded.explain(user, item) == before[1]


def test_a_loaded_run_serves_no_stored_user_once_its_store_has_gone(paper_store, copy_of):
    store = copy_of(paper_store)
    loaded = dwpz.load(store)
    assert len(loaded.recommend("1"))
    dwpz.forget(store, "1")
    shutil.rmtree(store)
    for ask in loaded.recommend, loaded.weights, lambda: loaded.recommend("1"), lambda: loaded.explain("2", "3"):
        with pytest.raises(dwpz.DwpzError, match="has gone"):
            ask()
    shutil.copytree(paper_store, store)  # a backup from before
    assert len(loaded.recommend("2"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_loaded_run_answers_after_a_fork(served, market):
    history = market.events.head(5)

    def answers():
        tables = [
            served.recommend("1", top=30, where="stock=true", deny=["3", "x", "y"], titles=True, columns="released"),
            served.recommend(history=["3", "4"], max_per="category=1", because=True),
            served.recommend(top=2),
            served.similar("3", together=True),
            served.audience("3"),
            served.weights("1"),
        ]
        return [table.rows() for table in tables], served.explain("1", "3")

    def child():
        assert answers() == expected
        with pytest.raises(dwpz.DwpzError, match="forked"):
            served.recommend(history=history)

    expected, process = answers(), multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


def test_a_grouped_table_has_classes_and_weights_but_no_lists(tmp_path):
    x = np.random.default_rng(0).normal(size=90)
    table = pl.DataFrame({"site": ["a", "b", "c"] * 30, "x": x, "label": np.where(x > 0, "up", "down")})
    dwpz.ingest(table, set_column="site", label_column="label", store=tmp_path / "store")
    dwpz.fit(tmp_path / "store")
    loaded = dwpz.load(tmp_path / "store")
    low, high = loaded.predict(pl.DataFrame({"site": ["a", "a"], "x": [-1.5, 1.5]}))["p_up"]
    assert low < 0.5 < high
    assert set(loaded.weights("a")["source"]) == {"b", "c"}
    for ask in (loaded.recommend, lambda: loaded.similar("1")):
        with pytest.raises(dwpz.DwpzError, match=r"does not apply.*grouped table"):
            ask()
