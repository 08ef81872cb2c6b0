"""What an ingest or an append leaves in a real store."""

import json

import polars as pl
import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main
from dwpz.data.log import KeyRange
from dwpz.data.synth.planted import planted
from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.scan.batches import EVENT_COLUMNS
from dwpz.io.schema.events import EventSchema, EventType
from dwpz.pipeline.cluster.session import open_session
from dwpz.pipeline.ingest.frames import write_log
from dwpz.store.pointer import move_pointer
from tests.store.helpers import NOON, latest_log, listed, seen_by_models, table


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def clicks(*times):
    return table("user item timestamp", *(f"ann x {NOON + time}" for time in times))


def append(folder, *nights, **options):
    return [dwpz.ingest(night, store=folder, append=True, **options) for night in nights][-1]


@pytest.mark.parametrize(
    ("first", "second", "new", "total"),
    [
        ((10, 30), (20, 30), 1, 3),
        ((10, 20, 30), (10, 20), 0, 3),
        ((40,), (10, 20, 30, 40), 3, 4),
        ((10, 10), (10, 10, 10, 20), 2, 4),
        ((10, 10, 10), (10,), 0, 3),
    ],
)
def test_overlaps_late_events_and_backfills_end_in_the_true_log(tmp_path, first, second, new, total):
    done = append(tmp_path, clicks(*first), clicks(*second))
    assert (done.new, done.had, done.ratings, done.changed) == (new, len(second) - new, total, new > 0)
    assert len(dwpz.events(tmp_path)) == len(seen_by_models(latest_log(tmp_path))["ann"]) == total


def test_a_resent_file_changes_nothing_in_any_order_of_rows(tmp_path):
    data = planted(40, 50, 600)
    first = dwpz.ingest(data.ratings, data.items, store=tmp_path / "a")
    for append in False, True:
        again = dwpz.ingest(data.ratings.reverse(), data.items, store=tmp_path / "a", append=append)
        assert (again.snapshot, again.changed, again.night, again.new, again.had) == (
            first.snapshot,
            False,
            None,
            0,
            600,
        )
    assert dwpz.ingest(data.ratings.reverse(), data.items.reverse(), store=tmp_path / "b").snapshot == first.snapshot


def test_a_newer_rating_wins_and_without_times_the_later_night_does(tmp_path):
    def rated(folder):
        log = latest_log(folder)
        return log.users(KeyRange()).people.histories.values.tolist()

    header = "user item rating timestamp"
    append(tmp_path / "timed", table(header, f"a 1 1 {NOON + 2}", f"a 2 1 {NOON + 2}", f"a 3 4 {NOON}"))
    done = append(tmp_path / "timed", table(header, f"a 1 5 {NOON + 3}", f"a 2 5 {NOON + 1}", f"a 3 2 {NOON}"))
    assert (rated(tmp_path / "timed"), done.new, done.corrected, done.ratings) == ([5, 1, 2], 2, 1, 5)
    for rating in 4, 2, 4:
        done = append(tmp_path / "timeless", table("user item rating", f"a 1 {rating}", "a 2 3"))
        assert (rated(tmp_path / "timeless"), done.ratings, done.changed) == ([rating, 3], 2, True)


@pytest.mark.parametrize("day", ["", " 2024-03-01"])
@pytest.mark.parametrize(("overlap", "counts"), [("skip", (2, 2)), ("add", (3, 4))])
def test_an_ambiguous_overlap_stops_once(tmp_path, day, overlap, counts):
    def night(*pairs):
        return table("user item" + " date" * bool(day), *(pair + day for pair in pairs))

    monday, tuesday = night("a 1", "a 1", "b 2"), night("a 1", "c 2")
    before = append(tmp_path, monday, night("d 1"), monday).snapshot
    with pytest.raises(InputError, match=r"1 of the 2 rows .* --overlap skip .* --overlap add"):
        append(tmp_path, tuesday)
    assert latest_log(tmp_path).id == before
    append(tmp_path, tuesday, overlap=overlap)
    assert not append(tmp_path, monday).changed and not append(tmp_path, tuesday).changed
    assert listed(tmp_path, "user")["a",] == counts[0]
    append(tmp_path, night("a 1", "e 2"))
    assert listed(tmp_path, "user")["a",] == counts[1]


def test_an_event_id_settles_identity(tmp_path):
    header = "event_id user item date quantity"
    first = append(tmp_path, table(header, "e1 a x 2024-03-01 1", "e1 a x 2024-03-01 1", "e2 a y 2024-03-01 1"))
    assert (first.new, first.had) == (2, 1)
    done = append(tmp_path, table(header, "e1 a x 2024-03-01 1", "e3 a x 2024-03-01 1", "e2 a y 2024-06-09 5"))
    assert (done.new, done.had, done.corrected, done.ratings) == (1, 1, 1, 3)
    assert listed(tmp_path, "item", "count") == {("x", 1): 2, ("y", 5): 1}


def test_a_total_stands_for_the_events_up_to_its_time(store):
    schema = EventSchema("implicit", "time", event_types=(EventType("total"),))
    totals = pl.DataFrame([("ann", "x", NOON + 30, 3, "total", None, None)], EVENT_COLUMNS, orient="row")
    with open_session() as session:
        move_pointer(store, snapshot=write_log(store, [totals], 1, schema, None, session), nights=1)
    done = append(store, clicks(20, 30, 40))
    assert (done.new, done.had, dwpz.events(store)["count"].sum()) == (1, 2, 4)
    assert append(store, clicks(10, 20, 30, 40)).ratings == 4
    assert seen_by_models(latest_log(store), "times")["ann"] == [("x", NOON + time) for time in (10, 20, 30, 40)]


@pytest.mark.parametrize("mode", ["append", "replace"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda ratings: ratings.drop("rating"), "rating"),
        (lambda ratings: ratings.with_columns(pl.col("rating") * 20), "scale"),
        (lambda ratings: ratings.with_columns(user="00" + pl.col("user")), "user ids are written differently"),
        (lambda ratings: ratings.with_columns(item="00" + pl.col("item")), "item ids are written differently"),
        (lambda ratings: ratings.with_columns(rating=pl.lit("five")), "'five'"),
    ],
)
def test_a_night_that_does_not_fit_leaves_the_store_unchanged(
    spoil, message, mode, ingested_store, planted_data, copy_of
):
    folder = copy_of(ingested_store)
    with pytest.raises(InputError, match=message):
        dwpz.ingest(spoil(planted_data.ratings), store=folder, **{mode: True})
    assert latest_log(folder).id == latest_log(ingested_store).id


def test_dropping_much_of_a_log_needs_replace(tmp_path):
    ratings = planted(40, 50, 600).ratings
    before = dwpz.ingest(ratings, store=tmp_path).snapshot
    for other in ratings[:100], ratings.with_columns(user="new" + pl.col("user")):
        with pytest.raises(InputError, match=r"would drop [56]00 of the 600 .* --append .* --replace"):
            dwpz.ingest(other, store=tmp_path)
    assert latest_log(tmp_path).id == before
    assert dwpz.ingest(ratings[:550].with_columns(rating=6 - pl.col("rating")), store=tmp_path).ratings == 550
    rewritten = 1 - (ratings[:550]["rating"] == 3).sum() / 600
    assert dwpz.status(tmp_path)["nights"][-1]["rewritten"] == pytest.approx(rewritten)
    assert dwpz.ingest(ratings[:100], store=tmp_path, replace=True).ratings == 100


def test_the_limit_on_one_user_holds_across_nights(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RATINGS_PER_USER", 3)
    with pytest.raises(InputError, match="User 'ann' has 4 events"):
        append(tmp_path, clicks(1, 2), clicks(3, 4))
    assert len(dwpz.events(tmp_path)) == 2


def test_the_commands_say_what_they_read_and_show_what_is_stored(tmp_path):
    assert cli("synth", tmp_path, "--users", 20, "--items", 40, "--ratings", 200).exit_code == 0
    files = [tmp_path / "ratings.csv", "--items", tmp_path / "items.csv", "--store", tmp_path / "store"]
    result = cli("ingest", *files, "--column", "budget=ignore")
    assert (result.exit_code, result.stdout) == (0, "")
    for words in (
        "time = timestamp",
        "genres (list)",
        "budget (not used)",
        "200 ratings from 1 to 5, 20 users, 40 items",
    ):
        assert words in result.stderr
    assert json.loads(cli("ingest", *files, "--append", "--json").stdout)["had"] == 200

    shop = "user,item,time,count,event,basket\n007,x,2024-03-01T09:30:00,2,purchase,b1\n"
    shop += "007,x,2024-03-02T10:00:00.250,-1,purchase,\n"
    (tmp_path / "shop.csv").write_text(shop + "7,y,2024-03-01T08:00:00,1,wiggle,b2\n")
    assert cli("ingest", tmp_path / "shop.csv", "--store", tmp_path / "shop", "--event", "wiggle=0.5").exit_code == 0
    assert cli("events", tmp_path / "shop", "--user", "007").stdout == shop
    assert cli("events", tmp_path / "shop", "--user", "nobody").exit_code == 2
    assert cli("events", tmp_path / "shop", "-o", tmp_path / "out.parquet").exit_code == 0
    assert pl.read_parquet(tmp_path / "out.parquet").equals(dwpz.events(tmp_path / "shop"))


def test_bad_input_makes_no_store_and_no_traceback(tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\na,1,\x1b[2Jfive\n")
    result = cli("ingest", tmp_path / "r.csv", "--store", tmp_path / "store")
    assert result.exit_code == 2
    assert "r.csv, row 2" in result.stderr
    assert "\x1b" not in result.stderr
    assert not (tmp_path / "store").exists()


def test_an_order_that_is_cancelled_later_is_no_purchase(tmp_path):
    def orders(*statuses):
        items = ["mug", "tin", "pot"]
        return pl.DataFrame({"user": "ann", "item": items, "time": 1_700_000_000, "Order Status": statuses})

    def bought():
        totals = dwpz.events(tmp_path).group_by("item").agg(pl.col("count").sum())
        return sorted(totals.filter(pl.col("count") != 0).rows())

    dwpz.ingest(orders("paid", "paid", "Cancelled"), store=tmp_path)
    assert bought() == [("mug", 1), ("tin", 1)]
    dwpz.ingest(orders("shipped", "refunded", "Cancelled"), store=tmp_path, append=True)
    assert bought() == [("mug", 1)]
    dwpz.ingest(orders("shipped", "refunded", "Cancelled"), store=tmp_path, replace=True, event_column="none")
    assert len(bought()) == 3


def test_a_quiet_night_may_hold_only_guests_but_a_busy_one_has_lost_its_users(tmp_path):
    def guests(rows):
        return pl.DataFrame({"user": pl.Series([None] * rows, dtype=pl.String), "item": "mug"})

    dwpz.ingest(pl.DataFrame({"user": ["ann"], "item": ["mug"]}), store=tmp_path)
    assert not dwpz.ingest(guests(3), store=tmp_path, append=True).changed
    with pytest.raises(InputError, match="no user in column"):
        dwpz.ingest(guests(60), store=tmp_path, append=True)
