from collections import Counter

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.ids import keys_of
from dwpz.data.log import KeyRange
from dwpz.models.parzen.recommender.model import Paper
from dwpz.pipeline.fit import inheritance
from dwpz.pipeline.fit.incremental import changed_share, digests_of
from dwpz.store.log import EventLog
from dwpz.store.store import Store
from tests.pipeline.helpers import served


def ratings_of(rows):
    return pl.DataFrame(rows, schema=["user", "item", "rating"], orient="row")


@pytest.mark.parametrize("seed", range(3))
def test_changes_agree_with_a_comparison_of_dictionaries(seed, tmp_path):
    random = np.random.default_rng(seed)

    def some(count, users, items):
        return {
            (f"u{random.integers(users)}", f"i{random.integers(items)}"): random.integers(1, 6) for _ in range(count)
        }

    old = some(150, 40, 12)
    new = {pair: rating for pair, rating in old.items() if pair[0] != "u3" and random.random() > 0.05} | some(
        15, 50, 13
    )
    logs, digests = [], []
    for name, table in {"old": old, "new": new}.items():
        ingested = dwpz.ingest(ratings_of([(*pair, int(r)) for pair, r in table.items()]), store=tmp_path / name)
        logs.append(log := EventLog(Store(tmp_path / name), ingested.snapshot))
        users = log.users(KeyRange())
        digests.append(dict(zip(users.ids.tolist(), digests_of(users.people, log.catalogue.keys), strict=True)))
    differing = {pair for pair in old | new if old.get(pair) != new.get(pair)}
    changed = {user for user, digest in digests[1].items() if digests[0].get(user) != digest}
    assert changed == {user for user, _ in differing} & digests[1].keys()
    assert changed_share(*logs) == pytest.approx(len(differing) / len(old))


def test_a_night_keeps_fits_by_id_ranks_afresh_and_stands_alone(fitted_store, planted_data, copy_of):
    store, model = copy_of(fitted_store), served(fitted_store).plan.settings.model
    parent, old_weights = served(store).plan, dwpz.weights(store)
    just_rated = dwpz.recommend(store, "5")["item"][0]
    # Item "0" sorts before every other, so all positions move. User 60 leaves.
    fans = ["0", *map(str, range(10, 40))]
    news = ratings_of([("5", just_rated, 5.0), ("0", "3", 1.0), *((fan, "0", 5.0) for fan in fans)])
    news = news.with_columns(timestamp=planted_data.ratings["timestamp"].max() + 1)
    stayed = planted_data.ratings.filter(pl.col("user") != "60")
    items = pl.concat([planted_data.items, planted_data.items.head(1).with_columns(item=pl.lit("0"))])
    dwpz.ingest(pl.concat([stayed, news], how="vertical_relaxed"), items, store=store)
    manifest = dwpz.fit(store, model=model, incremental=True)
    assert (manifest.plan.parent, manifest.counts["refitted"]) == (parent.run, 32)

    dwpz.gc(store, keep=1)
    assert not (store / "runs" / parent.run).exists()
    assert dwpz.verify(store).ok
    unchanged = ~pl.col("user").is_in([*fans, "5", "60"])
    kept = old_weights.filter(unchanged, pl.col("source") != "60").drop("run").sort("user", "source")
    assert len(kept) > 100
    assert dwpz.weights(store).filter(unchanged).drop("run").sort("user", "source").equals(kept)
    lists = dwpz.recommend(store, top=20)
    assert just_rated not in lists.filter(user="5")["item"]
    assert "0" in lists.filter(unchanged)["item"]
    assert dwpz.predict(store, news)["p_like"].is_between(0, 1).all()
    assert dwpz.fit(store, model=model, incremental=True) == manifest


def test_in_a_large_log_idle_users_take_turns_to_be_ranked(paper_store, planted_data, copy_of, monkeypatch):
    monkeypatch.setattr(inheritance, "ALL_RANKED_UP_TO", 100)
    store, ranked, rank = copy_of(paper_store), [], Paper.rank
    monkeypatch.setattr(Paper, "rank", lambda model, who, *rest: ranked.extend(who.keys) or rank(model, who, *rest))
    everyone, turns = planted_data.ratings["user"].unique().sort(), Counter()
    for night in range(inheritance.RANKED_EVERY):
        before = dwpz.recommend(store, top=20).drop("run")
        gone, bought = (
            before["item"].value_counts().sort("count", "item")["item"][0],
            before.filter(user="5")["item"][0],
        )
        # A new first item moves every position.
        items = planted_data.items.filter(pl.col("item") != gone)
        items = pl.concat([items, items.head(1).with_columns(item=pl.lit(f"0{night}"))])
        news = ratings_of([("5", bought, 5.0)]).with_columns(timestamp=planted_data.ratings["timestamp"].max() + night)
        dwpz.ingest(news, items, store=store, append=True)
        ranked.clear()
        dwpz.fit(store, model="paper", incremental=True)
        fresh = everyone.filter(np.isin(keys_of(everyone), ranked)).to_list()
        after, idle = dwpz.recommend(store, top=20).drop("run"), ~pl.col("user").is_in(fresh)
        assert {"5", *before.filter(item=gone)["user"]} <= set(fresh)
        assert len(fresh) < 80
        assert after.filter(idle).equals(before.filter(idle))
        assert gone not in after["item"]
        assert bought not in after.filter(user="5")["item"]
        turns.update(fresh)
    assert len(turns) == len(everyone)


def test_drift_adds_up_to_a_full_fit_and_the_threshold_stays(ingested_store, planted_data, copy_of):
    store, ratings = copy_of(ingested_store), planted_data.ratings
    plans = [dwpz.fit(store, model="paper", like_at=5, incremental=True).plan]
    for night in range(3):
        newcomers = ratings.slice(400 * night, 400).with_columns(user=pl.col("user") + f"-{night}")
        dwpz.ingest(newcomers, store=store, append=True)
        plans.append(dwpz.fit(store, model="paper", incremental=True).plan)
    assert [plan.parent for plan in plans] == [None, plans[0].run, plans[1].run, None]
    assert [plan.drift for plan in plans] == pytest.approx([0, 400 / 4800, 400 / 4800 + 400 / 5200, 0])
    assert {plan.settings.like_at for plan in plans} == {5}


@pytest.mark.parametrize("reason", ["another seed", "forgotten", "columns have changed"])
def test_a_parent_that_cannot_be_built_on_means_a_full_fit(paper_store, planted_data, copy_of, caplog, reason):
    caplog.set_level("INFO", "dwpz")
    store = copy_of(paper_store)
    if reason == "forgotten":
        dwpz.forget(store, ["5"])
    elif reason == "columns have changed":
        dwpz.ingest(planted_data.ratings, planted_data.items.with_columns(pages=pl.col("minutes") * 2), store=store)
    assert dwpz.fit(store, model="paper", seed=int(reason == "another seed"), incremental=True).plan.parent is None
    assert reason in caplog.text
