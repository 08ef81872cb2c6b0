"""Ingest and append, against real stores."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main
from dwpz.data.ids import keys_of
from dwpz.data.merge import appended
from dwpz.data.synth.planted import planted
from dwpz.errors import InputError
from dwpz.store.snapshots import add_forgotten, latest_snapshot, load_snapshot
from dwpz.store.store import Store
from tests.data.helpers import built, columns_of, plain, ratings_of, written

HEAD, TIMED = "user,item,rating\n", "user,item,rating,timestamp\n"


def latest(location):
    store = Store.open(location)
    return load_snapshot(store, latest_snapshot(store))


def nights(folder, first, *later):
    snapshot = built(folder, first)
    for content in later:
        snapshot = appended(snapshot, built(folder, content, joining=snapshot))
    return snapshot


def test_appending_in_pieces_equals_ingesting_whole(tmp_path):
    data = planted(40, 50, 600)
    whole = dwpz.ingest(data.ratings, data.items, store=tmp_path / "whole")
    early, late = data.ratings.sort("timestamp")[:100], data.ratings.sort("timestamp")[80:]
    dwpz.ingest(early, data.items[:30], store=tmp_path / "pieces", append=True)
    pieces = dwpz.ingest(late, data.items[30:], store=tmp_path / "pieces", append=True)
    again = dwpz.ingest(late, data.items[30:], store=tmp_path / "pieces", append=True)
    assert whole.snapshot == pieces.snapshot == again.snapshot
    assert (pieces.changed, again.changed, again.users, again.items, again.ratings) == (True, False, 40, 50, 600)


def test_a_newer_rating_replaces_an_older_one_and_without_times_the_later_append_wins(tmp_path):
    first, second = TIMED + "a,1,1,200\na,2,1,200\n", TIMED + "a,1,5,300\na,2,5,100\nb,0,3,100\n"
    assert ratings_of(nights(tmp_path, first, second)) == {("a", "1"): 5, ("a", "2"): 1, ("b", "0"): 3}
    assert ratings_of(nights(tmp_path, first, HEAD + "a,1,2\n")) == {("a", "1"): 2, ("a", "2"): 1}
    assert ratings_of(nights(tmp_path, HEAD + "a,1,4\n", HEAD + "a,1,2\n")) == {("a", "1"): 2}


def test_clicks_add_up_but_no_file_counts_twice(tmp_path):
    monday, tuesday = "user,item\na,1\na,1\nb,2\n", "user,item\na,1\nc,2\n"
    both = nights(tmp_path, monday, tuesday)
    assert ratings_of(both) == {("a", "1"): 3, ("b", "2"): 1, ("c", "2"): 1}
    assert plain(nights(tmp_path, monday, tuesday, "item;user\n2;c\n1;a\n", monday)) == plain(both)


def test_exports_of_timed_clicks_may_overlap_or_arrive_late(tmp_path):
    def export(*times):
        return "user,item,time\n" + "".join(f"a,1,{time}\nu{time},2,{time}\n" for time in times)

    merged = nights(tmp_path, export(2, 3), export(3, 4), export(1), export(1, 2, 3, 4, 5), export(3, 4))
    assert ratings_of(merged) == ratings_of(built(tmp_path, export(1, 2, 3, 4, 5)))


def test_a_night_may_bring_only_items_and_their_columns_keep_their_kinds(tmp_path):
    old = built(tmp_path, HEAD + "a,1,4\n", "item,title,zip\n1,Up,100\n", kinds={"zip": "category"})
    merged = appended(old, built(tmp_path, HEAD, "item,title,zip,size\n1,,200,\n2,Big,300,5\n", joining=old))
    assert ratings_of(merged) == {("a", "1"): 4}
    assert columns_of(merged) == {
        "size": ("number", ["nan", 5]),
        "title": ("text", ["Up", "Big"]),
        "zip": ("category", ["200", "300"]),
    }


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda ratings: ratings.drop("rating"), "holds ratings, but the new rows are clicks"),
        (lambda ratings: ratings.with_columns(pl.col("rating") * 20), "another scale"),
        (lambda ratings: ratings.with_columns(pl.col("user") + ".0"), "user ids are written differently"),
        (lambda ratings: ratings[:1].with_columns(rating=-1), "--unrated -1"),
        (lambda ratings: ratings.with_columns(rating=pl.lit("five")), "'five'"),
    ],
)
def test_an_append_that_does_not_fit_leaves_the_store_unchanged(spoil, message, tmp_path):
    ratings = planted(40, 60, 1200).ratings
    before = dwpz.ingest(ratings, store=tmp_path).snapshot
    with pytest.raises(InputError, match=message):
        dwpz.ingest(spoil(ratings), store=tmp_path, append=True)
    assert latest_snapshot(Store.open(tmp_path)) == before


@pytest.mark.parametrize("append", [False, True])
def test_forgotten_users_are_dropped_from_every_ingest(append, tmp_path):
    ratings = planted(10, 20, 80).ratings
    dwpz.ingest(ratings, store=tmp_path)
    add_forgotten(Store.open(tmp_path), keys_of(["3"]).tolist())
    dwpz.ingest(ratings, store=tmp_path, append=append)
    kept, snapshot = ratings.filter(pl.col("user") != "3").sort("user", "item"), latest(tmp_path)
    assert ratings_of(snapshot) == {(user, item): rating for user, item, rating, _ in kept.rows()}
    np.testing.assert_array_equal(snapshot.times, kept["timestamp"] * 1000)


def test_the_commands_say_what_they_took_each_column_for(tmp_path):
    run = CliRunner().invoke
    assert run(main, ["synth", str(tmp_path), "--users", "20", "--items", "40", "--ratings", "200"]).exit_code == 0
    files = [str(tmp_path / "ratings.csv"), "--items", str(tmp_path / "items.csv"), "--store", str(tmp_path / "store")]
    result = run(main, ["ingest", *files, "--column", "budget=ignore"])
    assert (result.exit_code, result.stdout) == (0, "")
    for words in (
        "time = timestamp",
        "genres (list)",
        "budget (not used)",
        "200 ratings from 1 to 5, 20 users, 40 items",
    ):
        assert words in result.stderr


def test_bad_input_makes_no_store_and_no_traceback(tmp_path):
    path = written(tmp_path, "r.csv", HEAD + "a,1,\x1b[2Jfive\n")
    result = CliRunner().invoke(main, ["ingest", str(path), "--store", str(tmp_path / "store")])
    assert result.exit_code == 2
    assert "r.csv, row 2" in result.stderr
    assert "\x1b" not in result.stderr
    assert not (tmp_path / "store").exists()
