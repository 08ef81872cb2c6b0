"""Buy again, controls, baskets, complements and audiences, against planted structure."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.models.placements.together import add_pairs, count_pairs
from dwpz.serving.errors import ForgottenUser
from dwpz.serving.online import FreshEvent, Online
from dwpz.serving.options import ListOptions
from dwpz.serving.run import ServedRun
from dwpz.store.runs import Run
from dwpz.store.store import Store

SOME = [str(user) for user in range(1, 30)]
DAY = 86_400


@pytest.fixture(scope="module")
def had(market):
    return set(market.events.select("user", "item").rows())


@pytest.fixture(scope="module")
def ranking(served):
    return served.recommend(SOME, top=1000, columns=["category", "brand"])


def test_buy_again_lists_all_of_a_users_own_items_and_no_other(served, had):
    table = served.recommend(only_repeats=True, top=1000)
    assert set(table.select("user", "item").rows()) == {pair for pair in had if pair[1] != "2"}
    assert table.select((pl.col("score").diff().over("user") <= 0).all()).item()


def test_because_is_an_item_of_the_users_own(served, had):
    table = served.recommend([*SOME, "no events", "stranger"], because=True, titles=True)
    named = table.drop_nulls("because")
    assert len(named) > len(table) / 2 and set(named.select("user", "because").rows()) <= had
    assert named.filter(pl.col("because") != "2")["because_title"].null_count() == 0


@pytest.mark.parametrize("quotas", [{"category": 1}, {"category": 2, "brand": 1}])
def test_quotas_take_the_best_that_fit(served, ranking, quotas):
    table = served.recommend(SOME, max_per=quotas)
    for (user,), rows in ranking.group_by("user"):
        counts, expected = Counter(), []
        for row in rows.iter_rows(named=True):
            if all(counts[name, row[name]] < most for name, most in quotas.items()):
                counts.update((name, row[name]) for name in quotas)
                expected.append(row["item"])
        assert table.filter(user=user)["item"].to_list() == expected[:10]


def test_places_are_kept_for_new_items_and_scores_stay_the_models(served, market, ranking):
    firsts = market.events.group_by("item").agg(pl.col("timestamp").min())
    old = firsts.filter(pl.col("timestamp") <= market.events["timestamp"].max() - pl.duration(days=30))["item"]
    table = served.recommend(SOME, top=5, new_items=2)
    for (user,), rows in ranking.group_by("user"):
        new = rows.filter(~pl.col("item").is_in(old.implode())).head(2)
        expected = pl.concat([new, rows.join(new, "item", "anti").head(3)]).sort("rank")
        assert len(new) == 2 and table.filter(user=user)["item"].to_list() == expected["item"].to_list()
        np.testing.assert_allclose(table.filter(user=user)["score"], expected["score"], rtol=1e-3)


def test_a_plain_list_is_a_basket(served):
    table = served.recommend(history=[5, "9", 7.0, "unknown"])
    assert_frame_equal(table, served.recommend(history=pl.DataFrame({"item": ["7", "9", "5"]})))
    assert not {"5", "7", "9"} & set(table["item"])
    reasons = served.explain(item=table["item"][0], history=["5", "7", "9"])
    assert (reasons.basis, reasons.standing.rank, reasons.own_count) == ("history", 1, 3)


def test_histories_under_stored_ids_get_what_the_batch_gives(served, market, monkeypatch):
    history, stored = market.events.sample(fraction=1, shuffle=True, seed=0), served.recommend().drop("basis")
    stored = stored.filter(pl.col("user") != "no events")
    assert_frame_equal(served.recommend(history=history).drop("basis"), stored)
    # The same again with each one fitted afresh, rather than recognised.
    monkeypatch.setattr("dwpz.serving.lists.histories._same", lambda given, stored: np.zeros(len(given), bool))
    assert_frame_equal(served.recommend(history=history).drop("basis"), stored, rel_tol=1e-4)


def test_a_history_replaces_the_users_stored_events(served, market):
    own = market.events.filter(user="1")
    table = served.recommend(history=own.tail(1), top=1000)
    assert set(own["item"]) - set(table["item"]) - {"2"} == {own["item"][-1]}
    best = table.row(0, named=True)
    for history in own.tail(1).drop("user"), pl.concat([own.tail(1), market.events.filter(user="3")]):
        standing = served.explain(1, best["item"], history=history).standing
        assert standing.score == pytest.approx(best["score"], rel=1e-3)
    with pytest.raises(dwpz.DwpzError, match="Name one of them"):
        served.explain(4, best["item"], history=history)


def test_the_online_core_agrees_with_the_tables(served, market, market_store, copy_of):
    store = copy_of(market_store)
    online = Online(Run.published(Store.open(store)))

    def items(listing):
        return [row["item"] for row in listing.items]

    options = {"top": 25, "where": "stock=true", "deny": ["7"], "max_per": "brand=3", "titles": True}
    assert (
        items(online.recommend(1.0, (), ListOptions(**options))) == served.recommend("1", **options)["item"].to_list()
    )
    stored = served.recommend("3", top=4, because=True).drop("user", "basis", "run", "score").to_dicts()
    quick = online.stored("3", ListOptions(top=4, because=True))
    assert quick == online.recommend(3.0, (), ListOptions(top=4, because=True))
    assert [{name: row[name] for name in stored[0]} for row in quick.items] == stored
    assert all(
        online.stored("3", ListOptions(**more)) is None for more in ({"allow": []}, {"top": 21}, {"new_items": 1})
    )
    basket = online.recommend(None, [FreshEvent("5"), FreshEvent("9"), FreshEvent("what")])
    assert (items(basket), basket.unknown_items) == (served.recommend(history=[5, 9])["item"].to_list(), ["what"])
    assert [row["item"] for row in online.similar("5", together=True)] == list(
        served.similar(5, together=True)["similar"]
    )

    own, best = market.events.filter(user="1").drop("basket"), items(online.recommend("1"))[0]
    later = own.tail(1).with_columns(item=pl.lit(best), timestamp=pl.col("timestamp") + pl.duration(days=1), quantity=1)
    fresh = [
        FreshEvent(item, time / 1000)
        for item, time in pl.concat([own.tail(1), later], how="vertical_relaxed")
        .select("item", pl.col("timestamp").dt.epoch("ms"))
        .rows()
    ]
    expected = served.recommend(history=pl.concat([own, later], how="vertical_relaxed"))["item"].to_list()
    assert items(online.recommend("1", fresh)) == expected and best not in expected
    dwpz.forget(store, "1")
    with pytest.raises(ForgottenUser):
        online.recommend("1")


@pytest.fixture(scope="module")
def grocer(made_once):
    """Each customer keeps to one meal, and buys one of its five mains, its sauce, bananas and something else.

    Cooks of meal 0 shop least often. "main 0 rare" was bought once, with bananas, and "main 0 new" never.
    """
    random, rows = np.random.default_rng(0), [("0", "main 0 rare", 0), ("0", "bananas", 0)]
    for user in range(240):
        meal = user % 8
        for day in random.choice(200, 4 if meal == 0 else 9, replace=False):
            basket = [f"main {meal} {random.integers(5)}", f"sauce {meal}", "bananas", f"other {random.integers(30)}"]
            rows += [(str(user), item, day) for item in np.array(basket)[random.random(4) < [1, 0.5, 0.85, 0.9]]]
    events = pl.DataFrame(rows, ["user", "item", "day"], orient="row")
    events = events.select("user", "item", time=1_700_000_000 + DAY * pl.col("day"))
    items = pl.DataFrame({"item": [*events["item"].unique().sort(), "main 0 new"]})
    items = items.with_columns(category=pl.col("item").str.replace(r"^(main \d) .*", "$1"))

    def make(path):
        dwpz.ingest(events, items=items, store=path)
        dwpz.fit(path)

    return dwpz.load(made_once("grocer", make))


def test_complements_are_the_sauce_and_neither_other_mains_nor_bananas(grocer):
    table = grocer.similar(together=True, top=3)
    mains = table.filter(pl.col("item").str.starts_with("main"))
    assert (
        mains.filter(rank=1).select((pl.col("similar") == "sauce " + pl.col("item").str.slice(5, 1)).sum()).item() == 42
    )
    assert not mains.filter(~pl.col("item").str.contains("new|rare"))["similar"].str.starts_with("main").any()
    assert "bananas" not in table["similar"]
    assert_frame_equal(grocer.similar("sauce 3", together=True, top=3), table.filter(item="sauce 3"))
    assert table["similarity"].is_between(0, 1).all()


def test_pairs_added_over_blocks_are_the_literal_sums(market, market_store):
    run = ServedRun.published(Store.open(market_store))
    pairs = add_pairs([count_pairs(run.context, run.users(block).people) for block in run.blocks])
    expected, latest = np.zeros((len(run.items),) * 2), market.events["timestamp"].max()
    for _, basket in market.events.group_by("basket"):
        items, days = run.items.find(basket["item"].unique()), (latest - basket["timestamp"][0]).total_seconds() / DAY
        expected[np.ix_(items, items)] += (0.02 + 0.5 ** (days / 120)) / np.sqrt(len(items))
    np.fill_diagonal(expected, 0)
    assert len(run.blocks) > 1
    for found in pairs, run.pairs:
        np.testing.assert_allclose(found.together.csr().toarray(), expected, rtol=1e-4)
    np.testing.assert_allclose(pairs.sums, run.pairs.sums)


def test_without_baskets_a_users_whole_history_is_one(shop):
    had = dwpz.events(shop).select("user", "item").unique()
    beside = had.join(had.filter(item="i0"), "user", "semi")["item"]
    counts = Counter(beside.filter(beside != "i0"))
    found = dwpz.similar(shop, "i0", together=True, top=2)["similar"]
    assert [counts[item] for item in found] == [count for _, count in counts.most_common(2)]


def test_a_launch_goes_to_those_who_buy_its_like_rather_than_to_the_busiest(grocer):
    table = grocer.audience("main 0 new", top=25)
    assert table.columns == ["item", "rank", "user", "score", "run"] and table["score"].is_sorted(descending=True)
    assert (table["user"].cast(int) % 8 == 0).sum() >= 23


def test_an_audience_leaves_out_those_who_have_had_the_item_unless_asked(served, had):
    buyers = {user for user, item in had if item == "5"}
    everyone, fresh = served.audience("5", top=1000, repeats=True), served.audience("5", top=1000)
    assert len(everyone) == 201 and set(everyone["user"]) - set(fresh["user"]) == buyers
    barred = served.audience(["7", "5"], top=3, exclude=fresh.head(2).select("user", "item"))
    assert barred.filter(item="5")["user"].to_list() == fresh["user"][2:5].to_list()
    with pytest.raises(dwpz.DwpzError, match="because does not apply"):
        served.audience("5", because=True)


def test_titles_that_share_two_words_are_of_one_kind(tmp_path):
    titles = [*(f"Lunch bag, {colour}" for colour in ("red", "blue", "green")), "Red lunch bag", "Red mug", "Tea bag"]
    items = pl.DataFrame({"item": list("abcdef"), "title": titles})
    events = pl.DataFrame({"user": [str(row // 3) for row in range(30)], "item": list("abcdeabcdf") * 3})
    dwpz.ingest(events, items=items, store=tmp_path)
    dwpz.fit(tmp_path)
    listed = set(dwpz.recommend(tmp_path, "1", repeats=True, max_per="title=2")["item"])
    assert len(listed & set("abcd")) == 2 and listed >= {"e", "f"}
