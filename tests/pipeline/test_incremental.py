import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.build import build_snapshot
from dwpz.numerics.rows import Rows
from dwpz.pipeline.fit.incremental import compare
from dwpz.pipeline.gate.noise import noise_share
from tests.pipeline.helpers import served


def ratings_of(rows):
    return pl.DataFrame(rows, schema=["user", "item", "rating"], orient="row")


@pytest.mark.parametrize("seed", range(5))
def test_changes_agree_with_a_comparison_of_dictionaries(seed):
    random = np.random.default_rng(seed)

    def some(count, users, items):
        return {
            (f"u{random.integers(users)}", f"i{random.integers(items)}"): random.integers(1, 6) for _ in range(count)
        }

    old = some(150, 40, 12)
    new = {pair: rating for pair, rating in old.items() if pair[0] != "u3" and random.random() > 0.05} | some(
        15, 50, 13
    )
    before, after = (build_snapshot(ratings_of([(*pair, int(r)) for pair, r in table.items()])) for table in (old, new))
    differing = {pair for pair in old | new if old.get(pair) != new.get(pair)}
    changes = compare(before.data, after.data)
    assert changes.unchanged.tolist() == [all(user != who for who, _ in differing) for user in after.ids.users]
    assert changes.share == pytest.approx(len(differing) / len(old))
    known = before.ids.users.tolist()
    assert changes.users.tolist() == [known.index(user) if user in known else -1 for user in after.ids.users]


@pytest.mark.parametrize(("harm", "expected"), [(np.copy, 0), (np.flip, 0.1), (np.negative, 0.2)])
def test_noise_is_the_share_of_ratings_that_were_made_random(harm, expected):
    random = np.random.default_rng(0)
    values = (random.normal(size=100) + random.normal(size=(500, 1)) / 4 + random.normal(size=(500, 100))).ravel()
    new = random.random(len(values)) < 0.1
    values[new] = harm(values[new])
    ratings = Rows.from_lengths(np.full(500, 100), np.tile(np.arange(100), 500), values, 100)
    assert noise_share(ratings, new) == pytest.approx(expected, abs=0.01)


def test_a_night_keeps_fits_by_id_ranks_afresh_and_stands_alone(fitted_store, planted_data, copy_of):
    store, model = copy_of(fitted_store), served(fitted_store).plan.settings.model
    parent, old_weights = served(store).plan, dwpz.weights(store)
    just_rated = dwpz.recommend(store, "5")["item"][0]
    # "0" sorts before every other id, so all positions move; user 60 leaves.
    fans = ["0", *map(str, range(10, 40))]
    news = ratings_of([("5", just_rated, 5.0), ("0", "3", 1.0), *((fan, "0", 5.0) for fan in fans)])
    stayed = planted_data.ratings.drop("timestamp").filter(pl.col("user") != "60")
    dwpz.ingest(pl.concat([stayed, news], how="vertical_relaxed"), planted_data.items, store=store)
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
        dwpz.ingest(planted_data.ratings, planted_data.items.drop("minutes"), store=store)
    assert dwpz.fit(store, model="paper", seed=int(reason == "another seed"), incremental=True).plan.parent is None
    assert reason in caplog.text
