import re
import shutil

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.synth.shop import planted_shop
from dwpz.errors import InputError, StoreError
from dwpz.reporting import sample, sharing
from dwpz.reporting.tastes import taste_groups
from tests.pipeline.helpers import served
from tests.reporting.pages import Page

HOSTILE = "<script>alert(1)</script>\u202e"
SECTIONS = {"accuracy", "features", "gains", "weights", "catalogue", "data", "change", "timings"}


@pytest.fixture(scope="module")
def marked_store(made_once, planted_data):
    """User ids are easy to search for, and every title and a column's name are markup."""

    def make(path):
        ratings = planted_data.ratings.with_columns(user="person-" + pl.col("user") + "<i>")
        items = planted_data.items.with_columns(title=HOSTILE + pl.col("item")).rename({"genres": "<img src=x>"})
        dwpz.ingest(ratings, items=items, store=path)
        dwpz.fit(path)

    return made_once("marked", make)


def test_a_page_has_every_section_and_loads_nothing(fitted_store, copy_of):
    page = Page(copy_of(fitted_store))
    assert page.sections.keys() >= SECTIONS
    assert "dwpz evaluate" in page.sections["accuracy"]
    assert not page.attributes & {"src", "href"}
    assert not re.search(r"url\(|@import|\bnan\b|\bNone\b", page.source)


def test_the_inner_holdout_stands_in_until_there_is_an_evaluation(hybrid_store, copy_of):
    store = copy_of(hybrid_store)
    page = Page(store)
    assert f"{served(store).manifest.metrics['holdout_auc']:.3f}" in page.sections["accuracy"]
    assert "calibration" in page.sections
    evaluation = dwpz.evaluate(store, "few")
    accuracy = Page(store).sections["accuracy"]
    assert "dwpz evaluate" not in accuracy
    assert all(f"{evaluation[system]['auc']:.3f}" in accuracy for system in ("learned", "own", "pooled", "popularity"))


def test_another_models_evaluation_is_not_shown(hybrid_store, copy_of):
    store = copy_of(hybrid_store)
    dwpz.evaluate(store, "few", model="paper")
    assert "Everything pooled" not in Page(store).sections["accuracy"]


def test_users_text_stays_text(marked_store, copy_of):
    page = Page(copy_of(marked_store), users=["person-1<i>"])
    assert not page.tags & {"script", "img"}
    assert "<script>alert(1)</script>" in page.sections["catalogue"]
    assert "<img src=x>" in page.sections["data"]
    assert "person-1<i>" in page.sections["examples"]
    assert "\u202e" not in page.source


def test_ids_appear_only_when_asked_for(marked_store, copy_of):
    store = copy_of(marked_store)
    assert "person-" not in Page(store).source
    page = Page(store, examples=2, users="person-7<i>")
    assert len(set(re.findall(r"person-\d+", page.source))) == 3
    for title in dwpz.recommend(store, user="person-7<i>", top=5)["item"]:
        assert f"\\u202e{title}" in page.sections["examples"]


def test_the_forgotten_never_appear(marked_store, copy_of):
    store = copy_of(marked_store)
    dwpz.forget(store, [f"person-{number}<i>" for number in range(4, 121)])
    assert set(re.findall(r"person-\d+", Page(store, examples=50).source)) == {"person-1", "person-2", "person-3"}
    with pytest.raises(InputError, match="erased"):
        Page(store, users=["person-4<i>"])


def test_the_map_finds_planted_tastes_and_the_weights_follow_them(paper_store, planted_data):
    run = served(paper_store)
    drawn = sample.sample_of(run)
    found = pl.DataFrame({"user": drawn.ids.tolist(), "found": taste_groups(drawn.people)})
    found = found.filter(pl.col("found") >= 0)
    cells = found.join(planted_data.groups, "user").group_by("found", "group").len()
    assert cells.group_by("found").agg(pl.max("len"))["len"].sum() > 0.5 * len(found)

    groups = taste_groups(drawn.people)
    weights = np.where(np.eye(120), 0, drawn.fits.rest_weight[:, None])
    weights[drawn.fits.weights.owners, drawn.fits.weights.columns] = drawn.fits.weights.values
    sources = (groups >= 0) & ~np.eye(120, dtype=bool)
    shares, even = (each / each.sum(axis=1, keepdims=True) for each in (weights * sources, sources))
    for row, line in enumerate(sharing.taste_map(run, drawn)):
        for column, cell in enumerate(line.cells):
            block = np.ix_(groups == row, groups == column)
            assert cell.value == pytest.approx(shares[block].sum() / even[block].sum(), rel=1e-4)


def test_a_large_run_is_drawn_from_some_of_its_blocks(paper_store, copy_of, monkeypatch):
    monkeypatch.setattr(sample, "MOST_USERS", 60)
    [drawn] = re.findall(r"drawn from (\d+) of the users", Page(copy_of(paper_store)).source)
    assert 30 < int(drawn) < 90


def test_change_since_the_last_run(paper_store, planted_data, copy_of):
    store = copy_of(paper_store)
    before = dwpz.recommend(store, top=10)
    dwpz.ingest(planted_data.ratings.head(2).with_columns(user=pl.lit("0")), store=store, append=True)
    dwpz.fit(store, model="paper", seed=1, force=True)
    after = dwpz.recommend(store, top=10).filter(pl.col("user") != "0")
    change = Page(store).sections["change"]
    assert f"{len(after.join(before, ['user', 'item'])) / len(after):.0%} of the items" in change
    assert "4,8004,802+2" in change


def test_an_incremental_run_has_no_auc_to_compare(hybrid_store, planted_data, copy_of):
    store = copy_of(hybrid_store)
    dwpz.ingest(planted_data.ratings.head(1).with_columns(user=pl.lit("0")), store=store, append=True)
    assert dwpz.fit(store, incremental=True).plan.parent
    assert "AUC" not in Page(store).sections["change"]
    dwpz.fit(store, force=True)
    assert "AUC" not in Page(store).sections["change"]
    dwpz.fit(store, seed=1, force=True)
    assert "AUC" in Page(store).sections["change"]


def test_a_shops_page_leads_with_time_and_plots_its_nights(tmp_path):
    shop, store = planted_shop(200, 100, 6000), tmp_path / "store"
    events = shop.events.sort("timestamp")
    for rows in (events[:5600], events[5600:5800], events[5800:]):
        dwpz.ingest(rows, shop.items, store=store, append=True)
        dwpz.fit(store, incremental=True)
    result = dwpz.evaluate(store, horizon=28, repeats=True)
    page = Page(store, examples=1)
    assert f"{result['learned']['precision']:.0%} of the items in a user's top 10" in page.sections[""]
    assert "The 28 days after 2024-12" in page.sections[""]
    assert "nothing but a user's own history" in page.sections["accuracy"]
    assert not re.search(r"click|\bnan\b|\bNone\b", page.source)
    for night in dwpz.status(store)["live"][1:]:
        assert f"{night['metrics']['live_hit_rate']:.3f}, on 200 new events" in page.sections["nights"]


def test_a_damaged_earlier_run_costs_only_the_comparison(paper_store, copy_of, caplog):
    store = copy_of(paper_store)
    earlier = dwpz.status(store)["served"]
    dwpz.fit(store, model="paper", seed=1, force=True)
    (store / f"runs/{earlier}/blocks/0/zarr.json").unlink()
    assert "no earlier run" in Page(store).sections["change"]
    assert f"run {earlier}, which is damaged" in caplog.text


def test_verify_names_a_damaged_evaluation_that_stops_the_report(paper_store, copy_of):
    store = copy_of(paper_store)
    dwpz.evaluate(store, "few")
    assert dwpz.verify(store).ok
    [saved] = store.glob("evaluations/*/*/zarr.json")
    saved.write_text(saved.read_text().replace("0.", "1.", 1))
    with pytest.raises(StoreError, match="dwpz verify"):
        Page(store)
    [problem] = dwpz.verify(store).problems
    assert store / problem.path == saved
    shutil.rmtree(store / "evaluations")  # the remedy
    assert "dwpz evaluate" in Page(store).sections["accuracy"]


def test_a_user_may_be_named_by_a_number(paper_store, copy_of):
    assert "User 7" in Page(copy_of(paper_store), users=7).sections["examples"]


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "rating"]])
def test_a_tiny_store_has_a_page(columns, tmp_path):
    ratings = pl.DataFrame({"user": list("aabbc"), "item": list("xyyzx"), "rating": [1, 5, 2, 4, 5]})
    dwpz.ingest(ratings.select(columns), store=tmp_path / "store")
    dwpz.fit(tmp_path / "store")
    page = Page(tmp_path / "store", examples=5)
    assert "too few" in page.sections["weights"]
    assert not re.search(r"\bnan\b", page.source)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("ratings.csv", {}, "end in .html"), ("a.html", {"examples": 51}, "0 to 50"), ("a.html", {"users": ["x"]}, "'x'")],
)
def test_a_refused_report_overwrites_nothing(name, options, message, paper_store, tmp_path):
    (tmp_path / name).write_text("kept")
    with pytest.raises(InputError, match=message):
        dwpz.report(paper_store, tmp_path / name, **options)
    assert (tmp_path / name).read_text() == "kept"
