"""Whole nights against real stores. Sound nights are the latest events of made-up logs."""

import shutil

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.synth.planted import planted
from dwpz.data.synth.shop import planted_shop
from dwpz.errors import GateError
from dwpz.pipeline.cluster.session import open_session
from dwpz.pipeline.gate.checks import Gate
from dwpz.store.runs import Run
from dwpz.store.snapshots import latest_snapshot
from dwpz.store.store import Store
from tests.pipeline.helpers import served

NIGHTS = 12


class World:
    """A log as a first export and twelve nights, each of 1.5% of it."""

    def __init__(self, events, items):
        events, size = events.sort("timestamp", "user", "item"), len(events) * 3 // 200
        self.first, self.items = events[: -NIGHTS * size], items
        self.nights = list(events[-NIGHTS * size :].iter_slices(size))

    def drawn(self, events, *columns, seed=0):
        random, values = np.random.default_rng(seed), [self.first[name].unique().sort() for name in columns]
        return events.with_columns(each.gather(random.integers(len(each), size=len(events))) for each in values)


_shop, _films = planted_shop(400, 200, 20_000, seed=1), planted(users=300, items=200, ratings=15_000, seed=1)
SHOP, FILMS = World(_shop.events.drop("basket"), _shop.items), World(_films.ratings, _films.items)


@pytest.fixture
def store_for(made_once, copy_of):
    def copy(world):
        def make(path):
            dwpz.ingest(world.first, world.items, store=path)
            dwpz.fit(path)

        return copy_of(made_once(f"gate-{'shop' if world is SHOP else 'films'}", make))

    return copy


def judge(store, max_shrink=0.2, max_drop=0.03):
    """The checks that come before a fit."""
    run = Run.published(Store.open(store))
    with open_session() as session:
        Gate(run.store, run, max_shrink, max_drop, force=False).check_data(session, latest_snapshot(run.store))


def night(store, events, **options):
    dwpz.ingest(events, store=store, append=True)
    return dwpz.fit(store, incremental=True, **options)


def states(store):
    return [each["state"] for each in dwpz.status(store)["nights"]]


def _blank(items, *columns):
    return items.with_columns(pl.lit(None, pl.String).alias(name) for name in columns)


BAD_APPENDS = {
    "random items": (SHOP, lambda rows: SHOP.drawn(rows, "item")),
    "random rows": (SHOP, lambda rows: SHOP.drawn(rows, "user", "item")),
    "users shuffled": (SHOP, lambda rows: rows.with_columns(pl.col("user").shuffle(0))),
    "random ratings": (FILMS, lambda rows: FILMS.drawn(rows, "rating")),
    "random rated rows": (FILMS, lambda rows: FILMS.drawn(rows, "user", "item", "rating")),
    "reversed": (FILMS, lambda rows: rows.with_columns(rating=6 - pl.col("rating"))),
    "all five": (FILMS, lambda rows: rows.with_columns(rating=5)),
    "constant for each user": (FILMS, lambda rows: rows.with_columns(pl.col("rating").first().over("user"))),
}


@pytest.mark.parametrize("fault", BAD_APPENDS)
def test_small_bad_nights_are_refused_within_three(store_for, fault):
    world, spoil = BAD_APPENDS[fault]
    store = store_for(world)
    with pytest.raises(GateError, match="does not look like the old"):
        [night(store, spoil(rows)) for rows in world.nights[:3]]


def test_a_night_of_ids_that_the_item_table_lacks_is_refused_however_many_they_are(store_for):
    store = store_for(SHOP)
    for rows in *SHOP.nights[:3], SHOP.nights[3].with_columns(item="x" + pl.col("item")):
        dwpz.ingest(rows, store=store, append=True)
    with pytest.raises(GateError, match="known items"):
        judge(store)


BAD_EXPORTS = {
    "random items": (SHOP, lambda rows, items: (SHOP.drawn(rows, "item"), items), "changed or dropped"),
    "new ids": (SHOP, lambda rows, items: (rows.with_columns(user="c" + pl.col("user")), items), "100% of the"),
    "times shuffled": (SHOP, lambda rows, items: (rows.with_columns(pl.col("timestamp").shuffle(0)), items), "changed"),
    "cut short": (FILMS, lambda rows, items: (rows.head(9840), items), "9,840 ratings, 20% fewer than the 12,300"),
    "reversed": (FILMS, lambda rows, items: (rows.with_columns(rating=6 - pl.col("rating")), items), "changed"),
    "constant": (FILMS, lambda rows, items: (rows.with_columns(pl.max("rating").over("user")), items), "changed"),
    "a tenth reversed": (
        FILMS,
        lambda rows, items: (pl.concat([rows[1200:], rows[:1200].with_columns(rating=6 - pl.col("rating"))]), items),
        "does not look like",
    ),
    "items left out": (SHOP, lambda rows, items: (rows, None), "lost 100% of its content"),
    "items cut short": (SHOP, lambda rows, items: (rows, items.head(140)), "lost 3.% of its content"),
    "only titles": (SHOP, lambda rows, items: (rows, items.select("item", "title")), "item table"),
    "a column blank": (SHOP, lambda rows, items: (rows, _blank(items, "category")), "'category'"),
    "titles misplaced": (
        SHOP,
        lambda rows, items: (rows, items.with_columns(pl.col("title").shuffle(0))),
        "other items",
    ),
}


@pytest.mark.parametrize("fault", BAD_EXPORTS)
def test_a_bad_export_is_refused_before_fitting(store_for, fault):
    world, spoil, message = BAD_EXPORTS[fault]
    store = store_for(world)
    before = served(store).plan.run
    dwpz.ingest(*spoil(world.first, world.items), store=store, replace=True)
    with pytest.raises(GateError, match=message):
        dwpz.fit(store)
    assert [run["run"] for run in dwpz.status(store)["runs"]] == [before]


def _later(rows):
    return rows.with_columns(timestamp=pl.lit(SHOP.first["timestamp"].max()) + pl.duration(hours=1))


SOUND_APPENDS = {
    "repeat purchases": (SHOP, lambda: _later(SHOP.first.sample(fraction=0.01, seed=0))),
    "a promotion": (SHOP, lambda: _later(SHOP.first.unique("user").with_columns(item=pl.lit("77")))),
    "a launch": (SHOP, lambda: _later(SHOP.first.unique("user").with_columns(item=pl.lit("new")))),
    "one robot": (SHOP, lambda: SHOP.drawn(pl.concat(SHOP.nights), "item").with_columns(user=pl.lit("1"))),
    "newcomers": (FILMS, lambda: pl.concat(FILMS.nights).with_columns(user="new" + pl.col("user"))),
    "five odd rows": (FILMS, lambda: FILMS.drawn(FILMS.nights[0].head(5), "item", "rating")),
}


@pytest.mark.parametrize("kind", SOUND_APPENDS)
def test_unusual_but_sound_nights_pass(store_for, kind):
    world, make = SOUND_APPENDS[kind]
    store = store_for(world)
    assert dwpz.ingest(make(), store=store, append=True).new
    judge(store)


def test_a_rolling_window_new_prices_and_an_empty_flag_pass(tmp_path):
    store, items = tmp_path / "store", SHOP.items.with_columns(promo=pl.when(pl.col("price") < 3).then(pl.lit("sale")))
    dwpz.ingest(SHOP.first, items, store=store)
    dwpz.fit(store)
    window = pl.concat([SHOP.first[len(SHOP.first) // 4 :], *SHOP.nights[:6]])
    dwpz.ingest(window, _blank(items, "promo").with_columns(pl.col("price") * 1.1), store=store, replace=True)
    judge(store)


@pytest.mark.parametrize("world", [SHOP, FILMS], ids=["shop", "films"])
def test_sound_nights_pass_and_their_figures_outlive_gc(store_for, world):
    store = store_for(world)
    lists = dwpz.recommend(store, top=10)
    for rows in world.nights[:2]:
        night(store, rows)
    assert len(dwpz.gc(store, keep=1).kept) == 1
    live = dwpz.status(store)["live"]
    assert [(each["arrived"], each["rewritten"], each["doubts"]) for each in live[1:]] == [
        (len(world.nights[0]), 0, [])
    ] * 2

    pair = ["user", "item"]
    new = world.nights[0].unique(pair).join(world.first, pair, "anti").join(world.first, "user", "semi")
    new = new.filter(pl.col("rating") >= served(store).plan.settings.like_at) if world is FILMS else new
    assert live[1]["metrics"]["live_hit_rate"] == pytest.approx(len(new.join(lists, pair)) / len(new))
    assert ("live_auc" in live[1]["metrics"]) == (world is FILMS)


def test_nights_too_small_to_judge_add_up_and_the_last_good_run_is_kept(store_for):
    store = store_for(FILMS)
    with pytest.raises(GateError, match=r"over the last \d+ nights"):
        for number, rows in enumerate(FILMS.nights):
            night(store, FILMS.drawn(rows.head(40), "user", "item", "rating", seed=number))
            dwpz.gc(store, keep=1)
    found = dwpz.status(store)
    good = [each["run"] for each in found["live"] if not each["doubts"]][-1]
    assert good != found["served"]
    assert dwpz.rollback(store, to=good, with_data=True) == good
    assert night(store, FILMS.nights[-1]).plan.run == dwpz.status(store)["served"]


def test_a_bad_night_is_neither_hidden_by_a_sound_one_nor_takes_it_along(store_for):
    store = store_for(SHOP)
    dwpz.ingest(SHOP.drawn(pl.concat(SHOP.nights[:2]), "item"), store=store, append=True)
    sound = pl.concat(SHOP.nights[2:])
    assert night(store, sound).counts["ratings"] == len(SHOP.first) + len(sound)
    assert states(store) == ["published", "refused", "published"]
    dwpz.admit(store, 2)
    assert dwpz.fit(store, incremental=True).counts["ratings"] == len(SHOP.first) + NIGHTS * len(SHOP.nights[0])


def test_a_whole_export_mends_a_bad_one_before_it(store_for):
    store = store_for(FILMS)
    dwpz.ingest(FILMS.first.head(3000), FILMS.items, store=store, replace=True)
    dwpz.ingest(pl.concat([FILMS.first, FILMS.nights[0]]), FILMS.items, store=store, replace=True)
    judge(store)


def test_after_a_forced_night_the_next_is_compared_with_it(store_for):
    store = store_for(FILMS)
    turned = [rows.with_columns(rating=6 - pl.col("rating")) for rows in (FILMS.first, FILMS.nights[0])]
    dwpz.ingest(turned[0], FILMS.items, store=store, replace=True)
    dwpz.fit(store, force=True)
    night(store, turned[1])
    assert [each["forced"] for each in dwpz.status(store)["live"]] == [False, True, False]


def test_the_limits_can_be_lifted(store_for):
    store = store_for(FILMS)
    dwpz.ingest(FILMS.drawn(FILMS.first, "rating"), store=store, replace=True)
    judge(store, max_shrink=1, max_drop=1)


def test_a_worse_holdout_is_refused_when_the_data_was_let_through(store_for):
    """With every pair new to it, the served run has nothing to say."""
    store = store_for(FILMS)
    renamed = FILMS.drawn(FILMS.first, "rating").with_columns(user="u" + pl.col("user"), item="i" + pl.col("item"))
    dwpz.ingest(renamed, store=store, replace=True)
    with pytest.raises(GateError, match="held-out AUC fell"):
        dwpz.fit(store, max_shrink=1)


def test_a_sound_night_is_not_refused_for_damage_that_earlier_ones_did(store_for):
    store = store_for(FILMS)
    noise = FILMS.first.sample(2300, seed=0).with_columns(rating=6 - pl.col("rating"))
    assert night(store, noise, max_drop=1).plan.parent
    dwpz.ingest(FILMS.nights[0], store=store, append=True)
    dwpz.fit(store)
    assert dwpz.status(store)["live"][-1]["doubts"] == ["holdout_auc"]


def test_losing_many_light_users_is_refused_but_forgetting_them_is_not(paper_store, planted_data, copy_of):
    store, ratings = copy_of(paper_store), planted_data.ratings
    light = ratings["user"].value_counts().sort("count", "user")["user"][:30].to_list()
    dwpz.ingest(ratings.filter(~pl.col("user").is_in(light)), planted_data.items, store=store)
    with pytest.raises(GateError, match="90 users, 25% fewer"):
        dwpz.fit(store, model="paper")
    dwpz.forget(store, light)
    assert dwpz.fit(store, model="paper").counts["users"] == 90


def test_a_damaged_served_snapshot_does_not_block_the_fit_after_a_forget(paper_store, copy_of):
    store = copy_of(paper_store)
    dwpz.forget(store, "5")
    shutil.rmtree(store / "snapshots" / served(store).plan.snapshot)
    assert dwpz.fit(store, model="paper").counts["users"] == 119


def test_workers_measure_the_same_figures(store_for, cluster):
    here, there = store_for(FILMS), store_for(FILMS)
    night(here, FILMS.nights[0])
    night(there, FILMS.nights[0], cluster=cluster)
    assert dwpz.status(there)["live"][-1]["metrics"] == pytest.approx(dwpz.status(here)["live"][-1]["metrics"])


def test_a_grouped_table_is_judged_by_its_rewritten_and_its_new_rows(tmp_path):
    random, store = np.random.default_rng(0), tmp_path / "store"
    x, noise = random.normal(size=(2, 900))
    table = pl.DataFrame({"site": random.choice(list("abc"), 900), "x": x, "ill": (x + noise / 2 > 0).astype(int)})
    first, new, turned = table[:700], table[700:], 1 - pl.col("ill")

    def send(rows):
        dwpz.ingest(rows, store=store, set_column="site", label_column="ill")

    send(first)
    dwpz.fit(store)
    for rows, message in [
        (first.with_columns(ill=turned), "100% of the stored data"),
        (pl.concat([first, new.with_columns(pl.col("ill").shuffle(0))]), "live AUC fell"),
    ]:
        send(rows)
        with pytest.raises(GateError, match=message):
            judge(store)
    for rows in [table.with_columns(y=noise), pl.concat([first, new.with_columns(site=pl.lit("d"), ill=turned)])]:
        send(rows)
        judge(store)
