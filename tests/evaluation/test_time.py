"""The time protocol, against a cut of the raw log that is made and scored without dwpz."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main
from dwpz.data.synth.shop import planted_shop
from dwpz.errors import InputError

SHOP = planted_shop(200, 120, 8000, seed=2)
CUTOFF, PAIR = datetime(2024, 10, 1), ["user", "item"]
TIME = pl.col("timestamp")
# Ten customers first come after the cut-off.
EVENTS = SHOP.events.filter((pl.col("user").cast(int) > 10) | (TIME > CUTOFF))
BEFORE = EVENTS.filter(TIME <= CUTOFF)


def wanted(repeats):
    later = EVENTS.filter(TIME > CUTOFF, CUTOFF + timedelta(days=28) >= TIME).unique(PAIR)
    later = later if repeats else later.join(BEFORE, PAIR, "anti")
    return {user: set(rows["item"]) for (user,), rows in later.group_by("user")}


def scores(lists, repeats):
    """NDCG and recall of {user: items}."""
    gains, found = 1 / np.log2(np.arange(2, 12)), []
    for user, items in wanted(repeats).items():
        hits = np.array([item in items for item in lists.get(user, [])[:10]], float)
        found.append((hits @ gains[: len(hits)] / gains[: len(items)].sum(), hits.sum() / len(items)))
    return pytest.approx(tuple(np.mean(found, axis=0)), abs=1e-6)


def figures(system):
    return system["ndcg"], system["recall"]


def ingested(path, events=EVENTS):
    dwpz.ingest(events, SHOP.items, store=path)
    return path


@pytest.mark.parametrize("repeats", [False, True])
def test_figures_are_those_of_a_fit_on_a_cut_of_the_raw_log(repeats, tmp_path):
    dwpz.fit(ingested(tmp_path / "cut", BEFORE), repeats=repeats)
    ours = dwpz.recommend(tmp_path / "cut", user=sorted(wanted(repeats)), top=10)
    ours.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "lists.csv")
    options = ["--cutoff", "2024-10-01", "--horizon", "28", "--lists", tmp_path / "lists.csv", *["--repeats"] * repeats]
    result = json.loads(
        CliRunner().invoke(main, ["evaluate", str(ingested(tmp_path / "all")), "--json", *options]).stdout
    )

    expected = scores({user: rows["item"].to_list() for (user,), rows in ours.group_by("user")}, repeats)
    assert figures(result["lists"]) == expected
    assert figures(result["learned"]) == expected
    about, newcomers = result["about"], wanted(repeats).keys() - set(BEFORE["user"])
    assert (about["users"], about["hidden"]) == (len(wanted(repeats)), sum(map(len, wanted(repeats).values())))
    assert about["newcomers"] == len(newcomers) > 0
    assert ("own_most_bought" in result) == repeats
    if repeats:
        check_baselines(result)


def check_baselines(result):
    def buyers(events):
        return dict(events.unique(PAIR)["item"].value_counts().iter_rows())

    recent, ever = buyers(BEFORE.filter(CUTOFF - timedelta(days=28) < TIME)), buyers(BEFORE)
    best = sorted(ever, key=lambda item: (-recent.get(item, 0), -ever[item]))
    assert figures(result["recent_best_sellers"]) == scores(dict.fromkeys(wanted(True), best), True)
    bought = dict(BEFORE.group_by(PAIR).len().select(pl.concat_str(PAIR, separator=" "), "len").iter_rows())
    own = {user: sorted(best, key=lambda item: -bought.get(f"{user} {item}", 0)) for user in wanted(True)}
    # Items that tie on every count are ordered by a draw.
    assert figures(result["own_most_bought"]) == pytest.approx(scores(own, True).expected, abs=0.003)


def test_nothing_after_the_horizon_leaks_not_even_a_return(tmp_path):
    late = CUTOFF + timedelta(days=40)
    returns = BEFORE.unique(PAIR).head(800).with_columns(timestamp=late, quantity=-pl.col("quantity"))
    with_future = pl.concat([EVENTS, returns.cast(EVENTS.schema)])
    results = [
        dwpz.evaluate(ingested(tmp_path / name, events), cutoff=CUTOFF, horizon=28)
        for name, events in [("short", EVENTS.filter(late > TIME)), ("long", with_future)]
    ]
    assert results[0] | {"about": None} == results[1] | {"about": None}


def test_time_is_the_default_where_there_are_dates_and_bands_say_whom_they_count(planted_data, paper_store, copy_of):
    store = copy_of(paper_store)
    result = dwpz.evaluate(store, like_at=5)
    later = planted_data.ratings.filter(planted_data.ratings["timestamp"].quantile(0.8, "lower") < TIME)
    assert (result["about"]["protocol"], result["about"]["hidden"]) == ("time", len(later))
    defined = sum(band["defined_for"]["ndcg"] for band in result["learned"]["by_history"])
    assert defined == later.filter(rating=5)["user"].n_unique() < result["about"]["users"]


def test_positions_hide_each_users_last_step(tmp_path):
    steps = BEFORE.unique(PAIR).select(*PAIR, position=TIME.rank("ordinal").over("user"))
    dwpz.ingest(steps, store=tmp_path / "store", time_column="position")
    about = dwpz.evaluate(tmp_path / "store", "time")["about"]
    assert about["users"] == about["hidden"] == len(steps.filter(position=2))
    with pytest.raises(InputError, match="positions"):
        dwpz.evaluate(tmp_path / "store", cutoff="2024-01-01")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": "1/10/2024"}, "must be a date"),
        ({"cutoff": "2030-01-01"}, "no events after the cut-off: the log runs from 2024"),
        ({"horizon": 400}, "no events before"),
        ({"horizon": 0}, "above 0"),
        ({"like_at": 4}, "needs ratings"),
        ({"lists": pl.DataFrame({"user": ["1"], "item": ["sku-1"]})}, "names no item of this store"),
    ],
)
def test_options_that_do_not_suit_the_log_are_refused(options, message, made_once):
    with pytest.raises(InputError, match=message):
        dwpz.evaluate(made_once("shop-by-time", ingested), **options)
